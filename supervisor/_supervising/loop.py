"""A supervisor's event loop. Nothing in it blocks, so one stalled peer holds up no other."""

import selectors
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from supervisor._os import system
from supervisor._os.mailbox import LOST, Mailbox

_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT)


class Loop:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._signals: set[int] = set()
        self._wakeups, self._wakeup_sender = socket.socketpair()
        self._wakeup_sender.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_sender.fileno(), warn_on_full_buffer=False)
        for number in _SIGNALS:
            signal.signal(number, lambda caught, _: self._signals.add(caught))
        # It only wakes: a child shares the socket for its first moments, and may write to it.
        self.watch(self._wakeups.fileno(), lambda: self._wakeups.recv(4096))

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

    def send(self, pipe: Mailbox, message: bytes, then: Callable[[], object]) -> None:
        """Send on a pipe that is not being watched. `then` runs once it is sent, or lost."""

        def write() -> None:
            with suppress(*LOST):
                if not pipe.flush():
                    return
            self.unwatch(pipe.fd)
            then()

        with suppress(*LOST):
            if not pipe.send(message):
                return self.watch(pipe.fd, write, writing=True)
        then()


def leave_behind() -> None:
    """In a new child: stop sharing the parent loop's signals."""
    signal.set_wakeup_fd(-1)
    for number in _SIGNALS:
        system.set_handler(number, system.DEFAULT_ACTION)
