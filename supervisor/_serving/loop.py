"""The loop of a server's process: take calls from mailboxes, sync, reply."""

import os
import select
from contextlib import suppress
from time import monotonic
from typing import Any

from supervisor._core import codec, context
from supervisor._core.codec import Failure
from supervisor._core.messages import Assignment, Call, Greeting, Reply, Waiting
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._os import forks, system
from supervisor._os.channel import Channel, Signal
from supervisor._os.heartbeat import Heartbeat
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._serving.host import Declined, Host
from supervisor._serving.snapshots import Snapshots
from supervisor._store.log import Log, LogUnsafe
from supervisor.errors import DiskError, Refusal, SupervisorError
from supervisor.server import Server

_QUICK = 0.001  # Only a method this quick may run while other callers wait for a shared sync.
_HUNG_UP = select.POLLHUP | select.POLLERR


class ServerLoop:
    # The seam for fault injection, with `handle` and `reply`: see `faulty`.
    log_class = Log
    host_class = Host

    def __init__(
        self, assignment: Assignment, settings: Settings, channel: Channel, heartbeat: Heartbeat
    ) -> None:
        self.assignment, self.settings, self.path = assignment, settings, assignment.path
        self._channel, self._heartbeat = channel, heartbeat
        self._mailboxes: dict[int, Mailbox] = {}
        self._poll = select.poll()
        self._poll.register(channel.fd, select.POLLIN)
        self._held: list[tuple[Mailbox, bytes]] = []  # Replies that wait for the next sync.
        self._quick: dict[str, bool] = {}
        self._waiting_for: str | None = None

    def start(self, cls: type[Server], args: tuple[Any, ...]) -> None:
        assignment = self.assignment
        self.log = self.log_class(assignment.log, assignment.create, self.settings.directory)
        snapshots = Snapshots(self.log, assignment, cls, args, Values(cls))
        address = context.Address(str(self.settings.directory), self.path)
        self.host = context.host = self.host_class(
            address, cls, args, self.log, snapshots, self._heartbeat.beat, self._on_wait
        )
        forks.in_each_fork(self._let_go)
        self.host.start(assignment.verified)

    def serve(self) -> None:
        """Run until asked to stop. An exception is a crash."""
        rest, beat, poll = self._heartbeat.rest, self._heartbeat.beat, self._poll.poll
        while True:
            rest()
            for fd, flags in poll():
                beat()
                mailbox = self._mailboxes.get(fd)
                if mailbox is not None:
                    self._attend(mailbox, flags)
                elif fd == self._channel.fd and not self._read_channel():
                    self._commit()
                    return self.host.server.on_stop()
            if self._held:
                self._commit()
                self.host.save_if_due()

    def handle(self, mailbox: Mailbox, request: bytes) -> None:
        """Run one call. Its reply goes out at once only if nothing before it awaits a sync."""
        try:
            message = self._run(request)
        except LogUnsafe:
            raise
        except BaseException as error:
            self._fail(mailbox, error)
        else:
            if self.log.cursor.seq == self.log.synced_seq:
                self.reply(mailbox, message)
            else:
                self._held.append((mailbox, message))
        self._heartbeat.count_answer()

    def reply(self, mailbox: Mailbox, message: bytes) -> None:
        try:
            if not mailbox.send(message):
                self._poll.modify(mailbox.fd, select.POLLOUT)
        except LOST:
            pass  # The next poll reports it.

    def _run(self, request: bytes) -> bytes:
        try:
            call = Call.decode(request)
        except Exception as error:
            problem = f"{self.path!r} cannot unpickle the arguments: {codec.describe(error)}"
            raise Declined(TypeError(problem)) from None
        name = call.method
        if self._held and not self._quick.get(name):
            self._commit()
        began = monotonic()
        message = self.host.run(call)
        self._quick[name] = monotonic() - began < _QUICK
        return message

    def _commit(self) -> None:
        held, self._held = self._held, []
        if not held:
            return
        try:
            self.log.sync()
        except DiskError as error:
            for mailbox, _ in held:
                self._reply_and_drain(mailbox, Failure.of(error))
            raise LogUnsafe(str(error)) from error
        for mailbox, message in held:
            self.reply(mailbox, message)

    def _fail(self, mailbox: Mailbox, error: BaseException) -> None:
        self._commit()  # Even a refusal tells of the state, which must be on disk first.
        sent = error.error if isinstance(error, Declined) else error
        if isinstance(sent, SupervisorError) and self.host.reached_others:
            sent.maybe_applied = True  # What it said was true of the last step alone.
        if not isinstance(error, Refusal | Declined):
            self._heartbeat.count_answer()
            self._reply_and_drain(mailbox, Failure.of(error, codec.format_traceback(error)))
            raise error
        self.reply(mailbox, Reply(self.log.synced_seq, failure=Failure.of(sent)).encode())
        if self.host.events:
            self.host.server.on_stop()
            self.host.start(verified=True)

    def _reply_and_drain(self, mailbox: Mailbox, failure: Failure) -> None:
        """A last reply before a crash."""
        with suppress(*LOST):
            mailbox.send(Reply(self.log.synced_seq, failure=failure).encode())
            mailbox.drain(0.5)

    def _attend(self, mailbox: Mailbox, flags: int) -> None:
        try:
            # A call whose caller is gone must not run: its successor may have sent it again.
            if flags & _HUNG_UP:
                raise EOFError
            if mailbox.unsent:
                if mailbox.flush():
                    self._poll.modify(mailbox.fd, select.POLLIN)
                return
            request = mailbox.receive()
        except LOST:
            return self._drop(mailbox)
        if request is not None:
            self.handle(mailbox, request)

    def _drop(self, mailbox: Mailbox) -> None:
        self._poll.unregister(mailbox.fd)
        self._mailboxes.pop(mailbox.fd).close()

    def _read_channel(self) -> bool:
        """Greet a new caller, if that is what came. False means stop."""
        signal, mailbox = self._channel.collect()
        if mailbox is not None:
            self.log.check_path()
            if len(self._mailboxes) > system.descriptor_limit() * 3 // 4:
                self._commit()
                self._drop(next(iter(self._mailboxes.values())))  # Its proxy will ask for another.
            self._mailboxes[mailbox.fd] = mailbox
            self._poll.register(mailbox.fd, select.POLLIN)
            timeout = self.assignment.spec.timeout or self.settings.timeout
            greeting = Greeting(os.getpid(), self.log.cursor.log_id, self.log.synced_seq, timeout)
            with suppress(*LOST):
                mailbox.send(codec.dumps(greeting))
        return signal != Signal.STOP

    def _on_wait(self, path: str | None) -> None:
        """Called as a call to another server begins (None), drags on (its path) and ends (None)."""
        self._commit()  # No other server may hear of state that is not on disk.
        if path != self._waiting_for:
            self._waiting_for = path
            self._channel.send(codec.dumps(Waiting(path)))

    def _let_go(self) -> None:
        """In a fork of the server: hold neither its log's lock nor its callers."""
        if context.host is self.host:
            context.host = None
            self.log.close()
            for mailbox in self._channel, *self._mailboxes.values():
                mailbox.close()
