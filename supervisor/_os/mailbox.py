"""Messages over a `multiprocessing.Pipe`, framed here so that half of one blocks nobody."""

import os
import select
import socket

from supervisor._core.codec import MAX_MESSAGE
from supervisor._os import polling

# What a mailbox raises once its other end is gone. Not all of OSError: the TimeoutError that a
# caller's own signal handler raises must get through.
LOST = (EOFError, ConnectionError)

_SMALL, _LARGE = 448, 1 << 16  # To read at once. Python allocates a small buffer much faster.
HEADER = 4  # Bytes before each message, which give its length.
NO_SIGPIPE = int(getattr(socket, "MSG_NOSIGNAL", 0))


class _Socket(socket.socket):
    """Closes when it is dropped, in C: a Python finalizer would swallow a Ctrl-C."""

    __del__ = socket.SocketType.close


class Mailbox:
    """One end of a pipe. A method blocks only if it is given a time, and only for that long."""

    __slots__ = ("__weakref__", "_inbox", "_poll", "fd", "peer", "socket", "unsent")

    def __init__(self, fd: int) -> None:
        self.socket = _Socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fd)
        self.socket.setblocking(False)
        self.fd = fd
        self.peer = 0  # The PID at the other end, where that is known.
        self.unsent: bytes | memoryview = b""
        self._inbox = bytearray()
        self._poll = polling.new()
        self._poll.register(fd, select.POLLIN)

    @property
    def has_read_ahead(self) -> bool:
        """Whether a whole message has come, for which a poll would wait in vain."""
        return len(self._inbox) >= HEADER + int.from_bytes(self._inbox[:HEADER])

    def close(self) -> None:
        self.socket.close()

    def send(self, message: bytes) -> bool:
        """Start sending. False means that the rest awaits `flush`."""
        frame = len(message).to_bytes(HEADER) + message
        self.unsent = bytes(self.unsent) + frame if self.unsent else frame
        return self.flush()

    def flush(self) -> bool:
        try:
            sent = self.socket.send(self.unsent, NO_SIGPIPE)
        except BlockingIOError:
            return False
        self.unsent = b"" if sent == len(self.unsent) else memoryview(self.unsent)[sent:]
        return not self.unsent

    def receive(self) -> bytes | None:
        """The next message, if all of it has arrived."""
        try:
            if not self._inbox:
                data = self.socket.recv(_SMALL)
                message = data[HEADER:]
                if data[:HEADER] == len(message).to_bytes(HEADER):  # As it nearly always is.
                    return message
            elif self.has_read_ahead:
                return self._unframe()
            else:
                data = self.socket.recv(_LARGE)
        except BlockingIOError:
            return None
        if not data:
            raise EOFError
        self._inbox += data
        found = self._unframe()
        return self.receive() if found is None and len(data) == _SMALL else found

    def wait(self, seconds: float) -> bytes | None:
        """Finish sending, then receive. None means that nothing moved for this long."""
        if self.unsent and not self.drain(seconds):
            return None
        message = self._unframe() if self._inbox else None
        while message is None and self._poll.poll(seconds * 1000):
            message = self.receive()
        return message

    def drain(self, seconds: float) -> bool:
        poll = polling.new()
        poll.register(self.fd, select.POLLOUT)
        while self.unsent and poll.poll(seconds * 1000):
            self.flush()
        return not self.unsent

    def send_whole(self, message: bytes) -> None:
        """However long the peer takes to read it."""
        self.send(message)
        while self.unsent:
            self.drain(1.0)

    def _unframe(self) -> bytes | None:
        if len(self._inbox) < HEADER:
            return None
        end = HEADER + int.from_bytes(self._inbox[:HEADER])
        if end > HEADER + MAX_MESSAGE:
            raise ConnectionAbortedError("the peer announced a message past the size limit")
        if len(self._inbox) < end:
            return None
        message = bytes(memoryview(self._inbox)[HEADER:end])
        del self._inbox[:end]
        return message


def pair() -> tuple[Mailbox, Mailbox]:
    """Both ends of a caller's pipe."""
    from multiprocessing.connection import Pipe  # Not for a supervisor: it makes each fork dearer.

    one, other = Pipe()
    with one, other:
        return Mailbox(os.dup(one.fileno())), Mailbox(os.dup(other.fileno()))
