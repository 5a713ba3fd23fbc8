"""A control channel: the socket between a supervisor and a child, or a program and the root.

Besides messages it carries one-byte signals, and with them mailboxes. A caller makes a pipe and
posts one end to the root. Supervisors pass it down to a server, and then the two talk directly.
"""

import array
import os
import select
import socket
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum

from supervisor._os import polling
from supervisor._os.mailbox import HEADER, NO_SIGPIPE, Mailbox

_AT_ONCE = 64


class Signal(bytes, Enum):
    MAILBOX = b"m"
    NUDGE = b"n"  # Somebody waits for you.
    STOP = b"s"


class NoDescriptor(Exception):
    """A limit of the system kept a request from being taken. Its sender waits, and tries again."""


class Channel(Mailbox):
    __slots__ = ()

    def post(self, signal: Signal, mailbox: Mailbox | None = None) -> None:
        """One byte cannot be torn, so threads may share a channel. A full one raises."""
        if self.unsent:
            raise BlockingIOError
        fds = array.array("i", [mailbox.fd] if mailbox else [])
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, fds)] if fds else []
        self.socket.sendmsg([signal], rights, NO_SIGPIPE)

    def collect(self) -> tuple[bytes, Mailbox | None]:
        """Take what was posted to a channel that is readable.

        A mailbox for which no descriptor is free does not come, and its sender sees it close.
        """
        byte, fds, _, _ = socket.recv_fds(self.socket, 1, 1)
        if not byte:
            raise EOFError
        for fd in fds:
            os.set_inheritable(fd, False)
        return byte, Mailbox(fds[0]) if fds else None

    def collect_all(self) -> Iterator[tuple[bytes, Mailbox | None]]:
        """What has been posted, so that no signal waits a turn for each one before it."""
        with suppress(BlockingIOError):
            for _ in range(_AT_ONCE):
                yield self.collect()

    def await_first_message(self) -> bytes:
        """Block until it has come, and read none of the signals that may follow it."""
        return self._read_exactly(int.from_bytes(self._read_exactly(HEADER)))

    def _read_exactly(self, size: int) -> bytes:
        poll, parts = polling.new(), []
        poll.register(self.fd, select.POLLIN)
        while size and poll.poll():
            parts.append(self.socket.recv(min(size, 1 << 18)))
            if not parts[-1]:
                raise EOFError
            size -= len(parts[-1])
        return b"".join(parts)


def pair() -> tuple[Channel, Channel]:
    one, other = socket.socketpair()
    return Channel(one.detach()), Channel(other.detach())
