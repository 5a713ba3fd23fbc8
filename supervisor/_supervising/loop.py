"""A supervisor's event loop. Nothing in it blocks, so one stalled peer holds up no other."""

import selectors
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from supervisor._core import codec
from supervisor._os.mailbox import LOST, Mailbox

_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT)


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._signals: set[int] = set()
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        signal.set_wakeup_fd(self._bell.fileno(), warn_on_full_buffer=False)
        for number in _SIGNALS:
            signal.signal(number, lambda caught, _: self._signals.add(caught))
        # The bell only wakes: a child shares it for its first moments, and may ring it too.
        self.watch(self._alarm.fileno(), lambda: self._alarm.recv(4096))

    def turn(self, seconds: float) -> set[int]:
        """Wait up to this long, run the callbacks that are due, and return the signals caught."""
        for key, _ in self._selector.select(seconds):
            key.data()
        caught = self._signals.copy()
        self._signals -= caught
        return caught

    def watch(self, fd: int, callback: Callable[[], object], *, writing: bool = False) -> None:
        self._selector.register(
            fd, selectors.EVENT_WRITE if writing else selectors.EVENT_READ, callback
        )

    def unwatch(self, fd: int) -> None:
        with suppress(KeyError):
            self._selector.unregister(fd)

    def expect(self, pipe: Mailbox, callback: Callable[[bytes], object]) -> None:
        """Pass the pipe's next message to the callback, if one ever comes."""

        def read() -> None:
            try:
                if (message := pipe.receive()) is None:
                    return
            except LOST:
                return self.unwatch(pipe.fd)
            self.unwatch(pipe.fd)
            callback(message)

        self.watch(pipe.fd, read)

    def answer(self, pipe: Mailbox, value: object) -> None:
        """Send the last message on a pipe. An exception is raised by whoever reads it."""

        def write() -> None:
            with suppress(*LOST):
                if not pipe.flush():
                    return
            self.unwatch(pipe.fd)

        with suppress(*LOST):
            if not pipe.send(codec.dumps(value)):
                self.watch(pipe.fd, write, writing=True)


def leave_behind() -> None:
    """In a new child: stop sharing the parent loop's signals."""
    signal.set_wakeup_fd(-1)
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_DFL)
