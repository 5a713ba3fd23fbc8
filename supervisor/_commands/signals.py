"""The signals that `run` acts on. `__main__` blocks them until they are listened for."""

import os
import signal
from contextlib import suppress

SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


class Signals:
    """Each arrives as a byte on a pipe, even while the main thread is busy outside Python."""

    def __init__(self) -> None:
        self._read, self._write = os.pipe()
        os.set_blocking(self._write, False)
        self.asked_to_stop = False

    def listen(self) -> None:
        signal.set_wakeup_fd(self._write, warn_on_full_buffer=False)
        for number in SIGNALS:
            signal.signal(number, self._note)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def next(self) -> int:
        while (number := os.read(self._read, 1)[0]) not in SIGNALS:
            pass
        return number

    def _note(self, number: int, _: object) -> None:
        self.asked_to_stop |= number != signal.SIGHUP


def fork_under_init() -> None:
    """Return in a fork. This process stays, to pass it signals and to reap every orphan.

    Reaping in the same process would take exit statuses that `subprocess` waits for.
    """
    signal.signal(signal.SIGCHLD, lambda *_: None)  # If ignored, it need not be kept for `sigwait`.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, wanted := {*SIGNALS, signal.SIGCHLD})
    if (child := os.fork()) == 0:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return
    while True:
        if (number := signal.sigwait(wanted)) != signal.SIGCHLD:
            os.kill(child, number)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    os._exit(code if code >= 0 else 128 - code)
