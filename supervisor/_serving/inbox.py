"""A server's mailboxes and its channel: what has come, and what goes back."""

import select
import socket
from collections.abc import Callable
from contextlib import suppress

from supervisor._os import system
from supervisor._os.channel import Channel, Signal
from supervisor._os.mailbox import LOST, Mailbox

_HUNG_UP = select.POLLHUP | select.POLLERR | select.POLLNVAL


class Inbox:
    def __init__(self, channel: Channel, greeting: Callable[[], bytes]) -> None:
        self.is_stopping = False
        self.is_crowded = False  # More than one thing came at once.
        self._channel, self._greeting = channel, greeting
        self._mailboxes: dict[int, Mailbox] = {}
        self._watched: set[int] = set()
        self._poll = select.poll()
        self._poll.register(channel.fd, select.POLLIN)

    def read(self, milliseconds: float | None, handle: Callable[[Mailbox, bytes], None]) -> None:
        """Wait this long, or for ever. Each request is handled before the next is read."""
        events = self._poll.poll(milliseconds)
        self.is_crowded = len(events) > 1
        for fd, flags in events:
            if (mailbox := self._mailboxes.get(fd)) is None:
                if fd == self._channel.fd:
                    self._read_channel()
                self.unwatch(fd)
                continue
            request = None
            try:
                # A call whose caller is gone must not run: its successor may have sent it again.
                if flags & _HUNG_UP:
                    raise EOFError
                if not mailbox.unsent:
                    request = mailbox.receive()
                elif mailbox.flush():
                    self._poll.modify(fd, select.POLLIN)
            except LOST:
                self._drop(mailbox)
            if request is not None:
                handle(mailbox, request)

    def reply(self, mailbox: Mailbox, message: bytes) -> None:
        try:
            if not mailbox.send(message):
                self._poll.modify(mailbox.fd, select.POLLOUT)
        except OSError:
            pass  # The next poll reports it, unless it was dropped already.

    def has_caller(self, mailbox: Mailbox) -> bool:
        """A caller sends nothing while it waits, so one whose pipe is readable has gone."""
        return self._mailboxes.get(mailbox.fd) is mailbox and not system.is_readable(mailbox.fd)

    def watch(self, fd: int, events: int) -> None:
        """Have another descriptor end one wait. It is then no longer watched."""
        self._watched.add(fd)
        self._poll.register(fd, events)

    def is_watching(self, fd: int) -> bool:
        return fd in self._watched

    def unwatch(self, fd: int) -> None:
        if fd in self._watched:
            self._watched.remove(fd)
            self._poll.unregister(fd)

    def stop(self) -> None:
        """As if the supervisor had asked. Safe in a signal handler, and ends a wait."""
        self._channel.socket.shutdown(socket.SHUT_RD)

    def close(self) -> None:
        for mailbox in self._channel, *self._mailboxes.values():
            mailbox.close()

    def _drop(self, mailbox: Mailbox) -> None:
        self._poll.unregister(mailbox.fd)
        self._mailboxes.pop(mailbox.fd).close()

    def _read_channel(self) -> None:
        try:
            signal, mailbox = self._channel.collect()
        except BlockingIOError:  # A call that waited has read it since the poll.
            return
        except EOFError:
            signal, mailbox = Signal.STOP, None
        self.is_stopping |= signal == Signal.STOP
        if mailbox is not None:
            greeting = self._greeting()
            if len(self._mailboxes) > system.descriptor_limit() * 3 // 4:
                self._drop(next(iter(self._mailboxes.values())))  # Its proxy will ask for another.
            self._mailboxes[mailbox.fd] = mailbox
            self._poll.register(mailbox.fd, select.POLLIN)
            with suppress(*LOST):
                mailbox.send(greeting)
