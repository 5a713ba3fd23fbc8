"""The entry point of `python -m supervisor`."""

import _signal  # type: ignore[import-not-found]  # Built in, whereas `signal` takes a while to load.
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:  # They wait until `run` can act on them, as imports take a while.
        held = {_signal.SIGTERM, _signal.SIGINT, _signal.SIGHUP}
        _signal.pthread_sigmask(_signal.SIG_BLOCK, held)
    try:
        from supervisor._commands.main import main

        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
