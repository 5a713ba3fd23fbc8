"""A server's mailboxes and its channel: what has come, and what goes back."""

import select
import socket
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf

from supervisor._core import codec
from supervisor._core.messages import Call, Greeting, Waiting
from supervisor._os import ids, polling, system
from supervisor._os.channel import Channel, Signal
from supervisor._os.heartbeat import Heartbeat
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._serving.job import Job
from supervisor._store.log import Log

_HUNG_UP = select.POLLHUP | select.POLLERR | select.POLLNVAL


class Inbox:
    """A request is read only when its turn has come, if that can be helped.

    If the server dies, the kernel tells a caller whose request was still unread, and that caller
    then knows that its call did not take effect.
    """

    def __init__(self, channel: Channel, heartbeat: Heartbeat, log: Log, timeout: float) -> None:
        self.is_stopping = False
        self.has_put_off = False  # A call that has begun waits for its turn.
        self.ready: list[tuple[int, int]] = []  # What the last poll found, and is yet to be read.
        self.queue: deque[Job] = deque()  # Calls that were read ahead of their turn.
        self._channel, self._heartbeat, self._log, self._timeout = channel, heartbeat, log, timeout
        self._mailboxes: dict[int, Mailbox] = {}
        self._watched: set[int] = set()
        self._waiting = Waiting(None)
        self._poll = polling.new()
        self._poll.register(channel.fd, select.POLLIN)

    def poll(self, milliseconds: float | None) -> None:
        """Wait this long, or for ever."""
        if self.ready:  # Those who were passed over keep their places, after the supervisor.
            places = {fd: at for at, (fd, _) in enumerate(self.ready)} | {self._channel.fd: -1}
            self.ready = sorted(self._poll.poll(0), key=lambda event: places.get(event[0], inf))
        else:
            self.ready = self._poll.poll(milliseconds)

    def take(self, wanted: Callable[[Call], bool]) -> Job | None:
        """The first such job in the queue."""
        if job := self.find(wanted):
            self.queue.remove(job)
        return job

    def find(self, wanted: Callable[[Call], bool]) -> Job | None:
        for job in list(self.queue):
            if not self.has_caller(job.caller):
                self.queue.remove(job)
            elif wanted(job.call):
                return job
        return None

    def read_ahead(self) -> None:
        """Put all that has come into the queue."""
        self.poll(0)
        while job := self.read():
            self.queue.append(job)

    def reply(self, mailbox: Mailbox, message: bytes) -> None:
        try:
            if not mailbox.send(message):
                self._poll.modify(mailbox.fd, select.POLLOUT)
        except OSError:
            pass  # The next poll reports it, unless it was dropped already.

    def has_caller(self, mailbox: Mailbox | None) -> bool:
        """A caller sends nothing while it waits, so one whose pipe is readable has gone."""
        if mailbox is None or self._mailboxes.get(mailbox.fd) is not mailbox:
            return False
        return not polling.is_readable(mailbox.fd)

    def report_wait(self, target: str | None, is_stuck: bool = False) -> None:
        """Tell the supervisor that this server has looked in vain for an answer from `target`."""
        before = self._waiting
        if target is None and before.path is None:
            return
        # A caller that is still being sent a long reply does not wait in vain.
        is_new = self._send_rest() or target != before.path
        self._waiting = Waiting(
            target, before.number + is_new, before.looks + 1, is_stuck, self.has_put_off
        )
        self._channel.send(codec.dumps(self._waiting))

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

    def read(self) -> Job | None:
        """The next request that the last poll found."""
        while self.ready and not self.is_stopping:
            fd, flags = self.ready.pop(0)
            if (mailbox := self._mailboxes.get(fd)) is None:
                if fd == self._channel.fd:
                    self._read_channel()
                self.unwatch(fd)
                continue
            try:
                # A call whose caller is gone must not run: its successor may have sent it again.
                if flags & _HUNG_UP:
                    raise EOFError
                if mailbox.unsent:
                    self._flush(mailbox)
                elif (request := mailbox.receive()) is not None:
                    self._heartbeat.beat()  # Unpickling can run any code.
                    return Job(request, mailbox)
            except LOST:
                self._drop(mailbox)
        return None

    def _flush(self, mailbox: Mailbox) -> None:
        if mailbox.flush():
            self._poll.modify(mailbox.fd, select.POLLIN)

    def _send_rest(self) -> bool:
        """Of long replies, as much as their callers take. Returns whether any took some."""
        has_moved = False
        for mailbox in self._mailboxes.values():
            if before := len(mailbox.unsent):
                with suppress(*LOST):
                    if mailbox.drain(0.01):
                        self._poll.modify(mailbox.fd, select.POLLIN)
                has_moved |= len(mailbox.unsent) != before
        return has_moved

    def _drop(self, mailbox: Mailbox) -> None:
        self._poll.unregister(mailbox.fd)
        self._mailboxes.pop(mailbox.fd).close()
        self.ready = [event for event in self.ready if event[0] != mailbox.fd]

    def _read_channel(self) -> None:
        try:
            for signal, mailbox in self._channel.collect_all():
                self.is_stopping |= signal == Signal.STOP
                if mailbox is not None:
                    self._greet(mailbox)
        except EOFError:
            self.is_stopping = True

    def _greet(self, mailbox: Mailbox) -> None:
        self._heartbeat.beat()
        (log := self._log).check_path()
        if len(self._mailboxes) > system.descriptor_limit() * 3 // 4:
            self._drop(next(iter(self._mailboxes.values())))  # Its proxy will ask for another.
        self._mailboxes[mailbox.fd] = mailbox
        self._poll.register(mailbox.fd, select.POLLIN)
        cut = log.last_cut, log.reader.header.cut_at
        greeting = Greeting(ids.pid(), log.cursor.log_id, log.synced_seq, self._timeout, cut)
        with suppress(*LOST):
            mailbox.send(codec.dumps(greeting))
