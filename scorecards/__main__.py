"""The entry point of the `scorecards` command."""

import sys


def main() -> None:
    try:
        from scorecards import cli  # Slow enough for Ctrl-C to land in.

        cli.run()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
