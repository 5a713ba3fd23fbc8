"""The loop of a server's process: finish what was interrupted, take calls, sync, reply."""

import os
from collections import deque
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple
from zlib import crc32

from supervisor._core import codec, context, policy
from supervisor._core.messages import Assignment, Call, Greeting, Mode, Reply, Waiting
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._os import forks
from supervisor._os.channel import Channel
from supervisor._os.heartbeat import SNAPSHOT, Heartbeat
from supervisor._os.mailbox import Mailbox
from supervisor._serving.host import Failed, Host, Interrupted
from supervisor._serving.inbox import Inbox
from supervisor._serving.inner import DiskFull
from supervisor._serving.instance import Instance
from supervisor._serving.recovery import Recovery
from supervisor._serving.snapshots import Snapshots
from supervisor._store import operator_log, overruns
from supervisor._store.log import Log, LogUnsafe
from supervisor._store.pending import Pending, PendingFile
from supervisor.errors import DiskError
from supervisor.server import Server

_QUICK = 0.001  # Only a method this quick may run while other callers wait for a shared sync.


class Received(NamedTuple):
    mailbox: Mailbox
    call: Call
    request: bytes


class ServerLoop:
    # The seam for fault injection, with `handle` and `reply`: see `faulty`.
    log_class = Log
    pending_class = PendingFile
    instance_class = Instance
    host_class = Host

    def __init__(
        self, assignment: Assignment, settings: Settings, channel: Channel, heartbeat: Heartbeat
    ) -> None:
        self.assignment, self.settings, self.path = assignment, settings, assignment.path
        self.timeout = assignment.spec.timeout or settings.timeout
        self.inbox = Inbox(channel, self._greeting)
        self._channel, self._heartbeat = channel, heartbeat
        self._queue: deque[Received] = deque()  # Calls that wait for an interrupted one.
        self._held: list[tuple[Mailbox, bytes]] = []  # Replies that wait for the next sync.
        self._quick: dict[str, bool] = {}
        self._waiting_for: str | None = None

    def start(self, cls: type[Server], args: tuple[Any, ...]) -> None:
        assignment, values = self.assignment, Values(cls)
        self.log = self.log_class(assignment.log, assignment.create, self.settings.directory)
        self.snapshots = Snapshots(self.log, assignment, cls, values)
        beat = self._heartbeat.beat
        instance = self.instance_class(cls, args, self.log, self.snapshots, values, beat)
        pending_file = self.pending_class(f"{assignment.log.rpartition('.')[0]}.pending")
        address = context.Address(str(self.settings.directory), self.path)
        self.host = self.host_class(address, instance, pending_file, self._heartbeat, self)
        context.host = self.host
        forks.in_each_fork(self._let_go)
        self.host.start(assignment.verified)
        self.recovery = Recovery(self.host, self.settings.directory, self.timeout)

    def serve(self) -> None:
        """Run until asked to stop. An exception is a crash."""
        inbox, unfinished, queue = self.inbox, self.recovery.unfinished, self._queue
        self._after_writes()
        while not inbox.is_stopping:
            patience = self._catch_up() if unfinished or queue else None
            if inbox.is_stopping:
                break
            self._heartbeat.rest()
            for mailbox, request in inbox.requests(patience):
                self.handle(mailbox, request)
            if self._held:
                self._after_writes()
        self._heartbeat.begin("")
        self.host.instance.server.on_stop()

    def handle(self, mailbox: Mailbox, request: bytes) -> None:
        if (call := self._decode(mailbox, request)) is None:
            return
        if self.recovery.unfinished or self._queue:
            self._queue.append(Received(mailbox, call, request))
        else:
            self._run(mailbox, call, request)

    def reply(self, mailbox: Mailbox, message: bytes) -> None:
        self.inbox.reply(mailbox, message)

    def commit(self) -> None:
        """Sync, and send the replies that waited for it."""
        if self.log.cursor.seq != self.log.synced_seq:
            try:
                self.log.sync()
            except DiskError as error:
                for mailbox, _ in self._held:
                    _last_reply(mailbox, self.host.error_reply(error))
                raise LogUnsafe(str(error)) from error
        held, self._held = self._held, []
        for mailbox, message in held:
            self.reply(mailbox, message)

    def report_wait(self, target: str | None) -> None:
        if target != self._waiting_for:
            self._waiting_for = target
            self._channel.send(codec.dumps(Waiting(target)))

    def has_startup_call(self) -> bool:
        """Asked from within a call, so whatever has come goes into the queue."""
        for mailbox, request in self.inbox.requests(0):
            if call := self._decode(mailbox, request):
                self._queue.append(Received(mailbox, call, request))
        return any(queued.call.startup for queued in self._queue if self.inbox.has(queued.mailbox))

    def _decode(self, mailbox: Mailbox, request: bytes) -> Call | None:
        self._heartbeat.beat()  # Unpickling can run any code.
        try:
            return Call.decode(request)
        except Exception as error:
            problem = f"{self.path!r} cannot unpickle the arguments: {codec.describe(error)}"
            self._held.append((mailbox, self.host.error_reply(TypeError(problem))))
            return None

    def _run(
        self, mailbox: Mailbox | None, call: Call, request: bytes, pending: Pending | None = None
    ) -> None:
        """A reply goes out at once only if nothing before it awaits a sync."""
        try:
            if pending or call.since is None or (message := self.recovery.recall(call)) is None:
                if self.inbox.is_crowded:
                    message = self._run_in_crowd(call, request, pending)
                else:
                    message = self.host.run(call, request, pending)
        except Failed as failed:
            return self._fail(mailbox, call, failed)
        except Interrupted as interrupted:
            return self._put_off(mailbox, call, request, interrupted)
        self._heartbeat.count_answer()
        if mailbox is None:
            self.recovery.keep_reply(call.id, message)
        elif self.log.cursor.seq == self.log.synced_seq:
            self.reply(mailbox, message)
        else:
            self._held.append((mailbox, message))

    def _run_in_crowd(self, call: Call, request: bytes, pending: Pending | None) -> bytes:
        if self._held and not self._quick.get(call.method):
            self.commit()
        began = monotonic()
        message = self.host.run(call, request, pending)
        self._quick[call.method] = monotonic() - began < _QUICK
        return message

    def _fail(self, mailbox: Mailbox | None, call: Call, failed: Failed) -> None:
        self.commit()  # Even a refusal tells of the state, which must be on disk first.
        self._heartbeat.count_answer()
        message = failed.reply
        if self.recovery.lacks_room and Reply.decode(message).needs_to_write:
            message = self.recovery.no_room_reply(took_effect=False)
        if mailbox is None:
            self.recovery.keep_reply(call.id, message)
        elif failed.bug is None:
            self.reply(mailbox, message)
        else:
            _last_reply(mailbox, message)
        if failed.bug is not None:
            raise failed.bug
        self.host.undo()

    def _put_off(
        self, mailbox: Mailbox | None, call: Call, request: bytes, interrupted: Interrupted
    ) -> None:
        self.commit()
        self.recovery.put_off(interrupted, request)
        if mailbox and isinstance(interrupted.cause, DiskFull):
            self.reply(mailbox, self.recovery.no_room_reply(took_effect=True))
        elif mailbox:
            self._queue.appendleft(Received(mailbox, call, request))
        self.host.undo()

    def _catch_up(self) -> float | None:
        """Run interrupted calls, then those that waited. Returns how long to poll, in ms."""
        while not self.inbox.is_stopping:
            for gone in [queued for queued in self._queue if not self.inbox.has(queued.mailbox)]:
                self._queue.remove(gone)
            if rerun := self.recovery.next_rerun({q.call.id: q.request for q in self._resends()}):
                pending, request = rerun
                caller = next((q for q in self._resends() if q.call.id == pending.intent.id), None)
                if caller:
                    self._queue.remove(caller)
                self._run(caller and caller.mailbox, Call.decode(request), request, pending)
            elif queued := next((q for q in self._queue if self.recovery.lets_in(q.call)), None):
                self._queue.remove(queued)
                self._run(queued.mailbox, self.recovery.admit(queued.call), queued.request)
            else:
                break
            self._after_writes()
        return 1000 * policy.TICK if self.recovery.unfinished else None

    def _resends(self) -> list[Received]:
        return [queued for queued in self._queue if queued.call.mode == Mode.RUN]

    def _after_writes(self) -> None:
        self.commit()
        if self.log.cursor.size >= self.snapshots.due:
            # One that ran out of time is not tried again under this supervisor.
            task = f"{SNAPSHOT}{crc32(self.path.encode()):x}-{os.getppid()}"
            if task in overruns.read(self.settings.directory, self.path):
                operator_log.note(f"no snapshot of {self.path}: snapshot() ran out of time")
                self.snapshots.due = float("inf")
            else:
                self._heartbeat.begin(task)
                self.snapshots.save(self.host.instance.server, None)

    def _greeting(self) -> bytes:
        self._heartbeat.begin("")
        self.log.check_path()
        cursor = self.log.cursor
        return codec.dumps(Greeting(os.getpid(), cursor.log_id, self.log.synced_seq, self.timeout))

    def _let_go(self) -> None:
        """In a fork of the server: hold neither its log's lock nor its callers."""
        if context.host is self.host:
            context.host = None
            self.log.close()
            self.host.pending_file.close()
            self.inbox.close()


def _last_reply(mailbox: Mailbox, message: bytes) -> None:
    """Before a crash."""
    with suppress(OSError):
        mailbox.send(message)
        mailbox.drain(0.5)
