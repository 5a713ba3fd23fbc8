"""The entry point of the `scorecards` command."""

import gc
import sys


def main() -> None:
    try:
        gc.disable()  # Imports make little garbage, and searching them for it takes time.
        from scorecards import cli  # Slow enough for Ctrl-C to land in.

        gc.freeze()
        gc.enable()
        cli.run()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
