"""The loop of a server's process: finish what was interrupted, take calls, sync, reply."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple
from zlib import crc32

from supervisor._core import codec, context, policy
from supervisor._core.ledger import Fields
from supervisor._core.messages import PARKED, Assignment, Call, Greeting, Mode, Reply, Waiting
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._os import forks
from supervisor._os.channel import Channel
from supervisor._os.heartbeat import SNAPSHOT, Heartbeat
from supervisor._os.mailbox import Mailbox
from supervisor._serving.courier import Courier
from supervisor._serving.host import Host
from supervisor._serving.inbox import Inbox
from supervisor._serving.inner import DiskFull
from supervisor._serving.instance import Instance
from supervisor._serving.outcomes import Failed, Interrupted
from supervisor._serving.parking import Parking
from supervisor._serving.recorder import Recorder
from supervisor._serving.recovery import Recovery
from supervisor._serving.snapshots import Snapshots
from supervisor._serving.tasks import Tasks
from supervisor._store import operator_log, overruns, paths
from supervisor._store.log import Log, LogUnsafe
from supervisor._store.pause import Gate
from supervisor._store.pending import Pending, PendingFile
from supervisor.errors import DiskError
from supervisor.server import Server

_QUICK = 0.001  # Only a method this quick may run while other callers wait for a shared sync.
_LONGEST_BATCH = 0.005  # Of casts. Then other callers get their turn.


class Received(NamedTuple):
    mailbox: Mailbox
    call: Call
    request: bytes


class ServerLoop:
    # The seam for fault injection, with `handle`: see `faulty`.
    inbox_class = Inbox
    log_class = Log
    pending_class = PendingFile
    instance_class = Instance
    host_class = Host
    courier_class = Courier

    def __init__(
        self, assignment: Assignment, settings: Settings, channel: Channel, heartbeat: Heartbeat
    ) -> None:
        self.assignment, self.settings, self.path = assignment, settings, assignment.path
        self.timeout = assignment.spec.timeout or settings.timeout
        self.inbox = self.inbox_class(channel, self._greeting)
        self._channel, self._heartbeat = channel, heartbeat
        self._queue: deque[Received] = deque()  # Calls that wait for an interrupted one.
        self._held: list[tuple[Mailbox, bytes]] = []  # Replies that wait for the next sync.
        self._quick: dict[str, bool] = {}
        self._waiting_for: str | None = None
        self._courier: Courier | None = None  # Until the first cast.
        self._unparked: Mailbox | None = None  # Its caller knows that the running call was parked.

    def start(self, cls: type[Server], args: tuple[Any, ...]) -> None:
        assignment, settings, values = self.assignment, self.settings, Values(cls)
        spec, heartbeat = assignment.spec, self._heartbeat
        member = spec.name if spec.is_member else None
        log = self.log = self.log_class(
            assignment.log, assignment.create, settings.directory, member
        )
        self.snapshots = Snapshots(log, assignment, cls, values)
        gate = Gate(settings.directory, heartbeat.progress)
        self.recorder = recorder = Recorder(log, values, settings, self.path, spec.is_member, gate)
        instance = self.instance_class(cls, args, log, self.snapshots, values, heartbeat.beat)
        pending_file = self.pending_class(paths.companion(assignment.log, "pending"), gate)
        pending_file.before_writing = recorder.stay_due
        address = context.Address(str(settings.directory), self.path)
        self.host = context.host = self.host_class(
            address, spec, instance, recorder, pending_file, heartbeat, self
        )
        forks.in_each_fork(self._let_go)
        self.host.start(assignment.verified)
        self.recovery = Recovery(self.host, settings.directory, self.timeout)
        self._parking = Parking(lambda: recorder.changes, self.inbox.has_caller)
        recorder.ledger, recorder.on_casts = instance.ledger, self._start_courier
        recorder.correct_index(bool(self.recovery.unfinished))
        if recorder.ledger.outbox:
            self._start_courier([])

    def serve(self) -> None:
        """Run until asked to stop. An exception is a crash."""
        inbox, unfinished, parked = self.inbox, self.recovery.unfinished, self._parking.calls
        handle = self.handle
        self._after_writes()
        while True:  # In Python 3.11, a loop with a condition would never be optimised.
            has_chores = unfinished or parked or self._queue or self._courier
            patience = self._do_chores() if has_chores and not inbox.is_stopping else None
            if inbox.is_stopping:
                break
            self._heartbeat.rest()
            inbox.read(patience, handle)
            if self._held or self.log.cursor.size >= self.snapshots.due:
                self._after_writes()
        self._heartbeat.begin("")
        if self._courier:
            self._courier.stop()
        self.commit()
        self.recorder.correct_index(bool(unfinished))
        self.host.instance.server.on_stop()

    def handle(self, mailbox: Mailbox, request: bytes) -> None:
        if self.recovery.unfinished or self._queue:
            self._enqueue(mailbox, request)
        elif call := self._decode(mailbox, request):
            self._run(mailbox, call, request)
            if self._parking.calls:
                self._run_parked()

    def commit(self) -> None:
        """Sync, and send the replies that waited for it."""
        if self.log.cursor.seq != self.log.synced_seq:
            try:
                self.log.sync()
            except DiskError as error:
                for mailbox, _ in self._held:
                    _last_reply(mailbox, self.host.outcomes.error_reply(error, lacks_room=True))
                raise LogUnsafe(str(error)) from error
        held, self._held = self._held, []
        for mailbox, message in held:
            self.inbox.reply(mailbox, message)

    def report_wait(self, target: str | None) -> None:
        if target != self._waiting_for:
            self._waiting_for = target
            self._channel.send(codec.dumps(Waiting(target)))

    def has_call(self, wanted: Callable[[Call], bool]) -> bool:
        """Asked from within a call, so whatever has come goes into the queue."""
        self.inbox.read(0, self._enqueue)
        return any(wanted(q.call) for q in self._queue if self.inbox.has_caller(q.mailbox))

    def _enqueue(self, mailbox: Mailbox, request: bytes) -> None:
        if call := self._decode(mailbox, request):
            self._queue.append(Received(mailbox, call, request))

    def _decode(self, mailbox: Mailbox, request: bytes) -> Call | None:
        self._heartbeat.beat()  # Unpickling can run any code.
        try:
            return Call.decode(request)
        except Exception as error:
            problem = f"{self.path!r} cannot unpickle the arguments: {codec.describe(error)}"
            self._held.append((mailbox, self.host.outcomes.error_reply(TypeError(problem))))
            return None

    def _run(
        self, mailbox: Mailbox | None, call: Call, request: bytes, pending: Pending | None = None
    ) -> bytes | None:
        """Returns the reply, if the call has ended. It is sent once all before it is synced."""
        try:
            is_new = pending or (call.since is None and call.key is None)
            if call.mode == Mode.BATCH:
                message = self._run_batch(call).encode()
            elif not is_new and (recalled := self.recovery.recall(call)):
                message = recalled
            elif self.inbox.is_crowded:
                message = self._run_in_crowd(call, request, pending)
            else:
                message = self.host.run(call, request, pending)
        except Failed as failed:
            return self._fail(mailbox, call, request, failed)
        except Interrupted as interrupted:
            self._put_off(mailbox, call, request, interrupted)
            return None
        self._heartbeat.note_answer()
        if mailbox is None:
            pass
        elif self.log.cursor.seq == self.log.synced_seq:
            self.inbox.reply(mailbox, message)
        else:
            self._held.append((mailbox, message))
        return message

    def _run_in_crowd(self, call: Call, request: bytes, pending: Pending | None) -> bytes:
        if self._held and not self._quick.get(call.method):
            self.commit()
        began = monotonic()
        message = self.host.run(call, request, pending)
        self._quick[call.method] = monotonic() - began < _QUICK
        return message

    def _fail(
        self, mailbox: Mailbox | None, call: Call, request: bytes, failed: Failed
    ) -> bytes | None:
        self.commit()  # Even a refusal tells of the state, which must be on disk first.
        self._heartbeat.note_answer()
        message = failed.reply
        if self.recovery.lacks_room and Reply.decode(message).needs_to_write:
            message = self.recovery.no_room_reply(took_effect=False)
        waits = failed.may_wait is not None and self._park(mailbox, call, request, failed.may_wait)
        if waits or mailbox is None:
            pass
        elif failed.bug is None:
            self.inbox.reply(mailbox, message)
        else:
            _last_reply(mailbox, message)
        if failed.bug is not None:
            chain = failed.bug.__context__
            try:
                raise failed.bug
            finally:
                failed.bug.__context__ = chain  # Raising it here has put `failed` in its place.
        self.host.undo()
        return None if waits else message

    def _park(self, mailbox: Mailbox | None, call: Call, request: bytes, seconds: float) -> bool:
        if mailbox is None:
            return True  # Its resend will be run afresh.
        if not self._parking.park(mailbox, request, call.sent_at, seconds):
            return False
        if mailbox is not self._unparked:
            self.inbox.reply(mailbox, PARKED)
        return True

    def _run_parked(self) -> None:
        for parked in self._parking.to_run():
            if call := self._decode(parked.mailbox, parked.request):
                self._unparked = parked.mailbox
                self._run(parked.mailbox, call._replace(since=None), parked.request)
                self._unparked = None
            if self.recovery.unfinished:
                break

    def _put_off(
        self, mailbox: Mailbox | None, call: Call, request: bytes, interrupted: Interrupted
    ) -> None:
        self.commit()
        self.recovery.put_off(interrupted, request)
        if mailbox and isinstance(interrupted.cause, DiskFull):
            self.inbox.reply(mailbox, self.recovery.no_room_reply(took_effect=True))
        elif mailbox:
            self._queue.appendleft(Received(mailbox, call, request))
        self.host.undo()

    def _do_chores(self) -> float | None:
        """All that needs no request to set it off. Returns how long to poll, in milliseconds."""
        self._heartbeat.begin("")
        self._catch_up()
        waits = []
        if self._courier:
            deliveries = self._courier.deliveries
            waits.append(self._courier.turn())
            if deliveries != self._courier.deliveries:
                self._heartbeat.progress()  # It is not idle, and must not be put to sleep.
        if self._parking.calls and not self.recovery.unfinished:
            self._run_parked()
            self._heartbeat.progress()
            waits.append(self._parking.patience())
        if self._held:
            self._after_writes()
        if self._queue or self.recovery.unfinished:
            waits.append(policy.TICK if self.recovery.unfinished else 0.0)
        if self._courier and self._courier.has_news:
            waits.append(0.0)
        soonest = min((wait for wait in waits if wait is not None), default=None)
        return None if soonest is None else 1000 * max(0.0, soonest)

    def _start_courier(self, new: list[Fields]) -> None:
        """It finds in the ledger all that has been cast so far."""
        self._courier = self.courier_class(
            self.path,
            self.recorder,
            self.host.values,
            Tasks(self.inbox),
            self._run_cast,
            self.commit,
        )
        self._courier.maybe_sent.difference_update(cast["id"] for cast in new)
        self.recorder.on_casts = self._courier.add

    def _run_cast(self, call: Call) -> Reply | None:
        """One that this server made to itself. It goes after the calls that have been read."""
        if self.recovery.unfinished or self._queue:
            return None
        message = self._run(None, call, call.encode())
        self._after_writes()
        return Reply.decode(message) if message else None

    def _run_batch(self, batch: Call) -> Reply:
        """Its value says how many casts were delivered, and its failure is that of the next."""
        if batch.since is not None:  # One of them may have killed this server, so each comes alone.
            return Reply(self.log.cursor.seq)
        delivered, until = 0, monotonic() + _LONGEST_BATCH
        for request in batch.args:
            if self.recovery.unfinished or self._queue or (delivered and monotonic() > until):
                break
            if self._held:  # No caller waits for a cast, which may be slow.
                self.commit()
            self._heartbeat.beat()
            try:
                call = Call.decode(request)
            except Exception:
                break  # It comes alone, and is then told why.
            try:
                reply = Reply.decode(self.recovery.recall(call) or self.host.run(call, request))
            except Failed as failed:
                failed.reply = Reply.decode(failed.reply)._replace(value=delivered).encode()
                raise
            except Interrupted as interrupted:
                self._put_off(None, call, request, interrupted)
                break
            if reply.failure:
                return reply._replace(value=delivered)
            delivered += 1
            self._run_parked()
        return Reply(self.log.cursor.seq, delivered)

    def _catch_up(self) -> None:
        """Run interrupted calls, then those that waited for them."""
        if not (self._queue or self.recovery.unfinished):
            return
        while not self.inbox.is_stopping:
            for gone in [
                queued for queued in self._queue if not self.inbox.has_caller(queued.mailbox)
            ]:
                self._queue.remove(gone)
            if rerun := self.recovery.next_rerun({q.call.id: q.request for q in self._resends()}):
                pending, request = rerun
                caller = next((q for q in self._resends() if q.call.id == pending.intent.id), None)
                if caller:
                    self._queue.remove(caller)
                reply = self._run(caller and caller.mailbox, Call.decode(request), request, pending)
                if reply and not caller:
                    self.recovery.keep_reply(pending.intent.id, reply)
            elif queued := next((q for q in self._queue if self.recovery.lets_in(q.call)), None):
                self._queue.remove(queued)
                self._run(queued.mailbox, self.recovery.admit(queued.call), queued.request)
            else:
                break
            self._after_writes()

    def _resends(self) -> list[Received]:
        return [queued for queued in self._queue if queued.call.mode != Mode.LOOK_UP]

    def _after_writes(self) -> None:
        self.commit()
        if self.log.cursor.size >= self.snapshots.due:
            # One that ran out of time is not tried again under this supervisor.
            task = f"{SNAPSHOT}{crc32(self.path.encode()):x}-{os.getppid()}"
            if task in overruns.read(self.settings.directory, self.path):
                operator_log.note(f"no snapshot of {self.path}: snapshot() ran out of time")
                self.snapshots.postpone(float("inf"))
            else:
                self.recorder.acknowledge()  # Or only the snapshot would know of these.
                self.commit()
                self._heartbeat.begin(task)
                self.snapshots.save(self.host.instance.server, self.recorder.ledger.save())

    def _greeting(self) -> bytes:
        self._heartbeat.beat()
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
