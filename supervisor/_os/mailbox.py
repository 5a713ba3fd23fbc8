"""Messages over a `multiprocessing.Pipe`, framed here so that half of one blocks nobody.

A supervisor, and each of its children, has a *door*: a pipe that carries other pipes. A caller
makes a pipe and hands one end through the root's door. Supervisors pass it down to a server, and
from then on the two talk directly.
"""

import array
import os
import select
import socket
from struct import Struct

from supervisor._core.codec import MAX_MESSAGE

PIPE, NUDGE, STOP = b"p", b"n", b"s"  # What comes through a door.
ENDING, RESTARTING = "ending", "restarting"  # What the root may tell a program about itself.
# What a mailbox raises once its other end is gone. Not all of OSError: the TimeoutError that a
# caller's own signal handler raises must get through.
LOST = (EOFError, ConnectionError)

_SMALL, _LARGE = 448, 1 << 16  # To read at once. Python allocates a small buffer much faster.
_LENGTH = Struct("!I")
_NO_SIGPIPE = int(getattr(socket, "MSG_NOSIGNAL", 0))


class Mailbox:
    """One end of a pipe. Only `wait` and `drain` block, and only for the time given."""

    __slots__ = ("__weakref__", "_inbox", "_poll", "fd", "peer", "socket", "unsent")

    def __init__(self, fd: int) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
        self.socket.setblocking(False)
        self.fd = fd
        self.peer = 0  # The PID at the other end, where that is known.
        self.unsent: bytes | memoryview = b""
        self._inbox = bytearray()
        self._poll = select.poll()
        self._poll.register(fd, select.POLLIN)

    def close(self) -> None:
        self.socket.close()

    def __del__(self) -> None:
        if hasattr(self, "socket"):  # Ctrl-C may have come before there was one.
            self.close()

    def send(self, message: bytes) -> bool:
        """Start sending. False means that the rest awaits `flush`."""
        frame = _LENGTH.pack(len(message)) + message
        self.unsent = bytes(self.unsent) + frame if self.unsent else frame
        return self.flush()

    def flush(self) -> bool:
        try:
            sent = self.socket.send(self.unsent, _NO_SIGPIPE)
        except BlockingIOError:
            return False
        self.unsent = b"" if sent == len(self.unsent) else memoryview(self.unsent)[sent:]
        return not self.unsent

    def receive(self) -> bytes | None:
        """The next message, if all of it has arrived."""
        if self._inbox and (message := self._unframe()) is not None:
            return message
        try:
            data = self.socket.recv(_LARGE if self._inbox else _SMALL)
        except BlockingIOError:
            return None
        if not data:
            raise EOFError
        if not self._inbox and len(data) >= 4 and _LENGTH.unpack_from(data)[0] == len(data) - 4:
            return data[4:]
        self._inbox += data
        message = self._unframe()
        return self.receive() if message is None and len(data) == _SMALL else message

    def wait(self, seconds: float) -> bytes | None:
        """Finish sending, then receive. None means that nothing moved for this long."""
        if self.unsent and not self.drain(seconds):
            return None
        message = self._unframe() if self._inbox else None
        while message is None and self._poll.poll(seconds * 1000):
            message = self.receive()
        return message

    def drain(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self.fd, select.POLLOUT)
        while self.unsent and poll.poll(seconds * 1000):
            self.flush()
        return not self.unsent

    def post(self, signal: bytes, pipe: "Mailbox | None" = None) -> None:
        """Send through a door. One byte cannot be torn, so threads may share a door."""
        rights = (
            [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [pipe.fd]))] if pipe else []
        )
        self.socket.sendmsg([signal], rights, _NO_SIGPIPE)

    def collect(self) -> "tuple[bytes, Mailbox | None]":
        """Take what was posted through a door that is readable."""
        signal, fds, _, _ = socket.recv_fds(self.socket, 1, 1)
        if not signal:
            raise EOFError
        if not fds:
            return signal, None
        os.set_inheritable(fds[0], False)
        return signal, Mailbox(fds[0])

    def _unframe(self) -> bytes | None:
        if len(self._inbox) < 4:
            return None
        end = 4 + _LENGTH.unpack_from(self._inbox)[0]
        if end > 4 + MAX_MESSAGE:
            raise ConnectionAbortedError("the peer announced a message past the size limit")
        if len(self._inbox) < end:
            return None
        message = bytes(memoryview(self._inbox)[4:end])
        del self._inbox[:end]
        return message


def pair() -> tuple[Mailbox, Mailbox]:
    """Both ends of a caller's pipe."""
    from multiprocessing.connection import Pipe  # Not for a supervisor: it makes each fork dearer.

    one, other = Pipe()
    with one, other:
        return Mailbox(os.dup(one.fileno())), Mailbox(os.dup(other.fileno()))


def door() -> tuple[Mailbox, Mailbox]:
    """Both ends of a door."""
    one, other = socket.socketpair()
    return Mailbox(one.detach()), Mailbox(other.detach())
