"""The entry point of `python -m supervisor`."""

import signal
import sys


def main() -> None:
    if sys.argv[1:2] == ["run"]:  # They wait until `run` can act on them, as imports take a while.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGHUP})
    try:
        from supervisor._commands.main import main

        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
