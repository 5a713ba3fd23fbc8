"""The loop of a server's process: it chooses the next job, and does what needs no request."""

from typing import TYPE_CHECKING, Any

from supervisor._core import context, policy
from supervisor._core.messages import Assignment, Mode, Reply
from supervisor._core.methods import renamed_methods
from supervisor._core.spec import Settings
from supervisor._core.values import Values
from supervisor._os import clock, forks
from supervisor._os.channel import Channel
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving import forgetting
from supervisor._serving.batches import Batch
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.calls import Calls
from supervisor._serving.courier import Courier
from supervisor._serving.inbox import Inbox
from supervisor._serving.index_entry import IndexEntry
from supervisor._serving.interrupted import Interrupted
from supervisor._serving.job import Job
from supervisor._serving.journal import Journal
from supervisor._serving.outcomes import Outcomes
from supervisor._serving.parking import Parking
from supervisor._serving.repeats import Repeats
from supervisor._serving.replay import Replayer
from supervisor._serving.runtime import Runtime
from supervisor._serving.schedules import Schedules
from supervisor._serving.snapshots import Snapshots
from supervisor._serving.tasks import Tasks
from supervisor._store import paths
from supervisor._store.log import Log
from supervisor._store.pause import Gate
from supervisor._store.pending import PendingFile
from supervisor.server import Server

if TYPE_CHECKING:
    from supervisor._serving.cutter import Cutter

_QUICK = 0.001  # Only a method this quick may run while other callers wait for a shared sync.


class ServerLoop:
    # The seam for fault injection: see `faulty`.
    inbox_class = Inbox
    log_class = Log
    pending_class = PendingFile
    journal_class = Journal
    replayer_class = Replayer
    runtime_class = Runtime
    courier_class = Courier

    def __init__(
        self,
        assignment: Assignment,
        settings: Settings,
        channel: Channel,
        heartbeat: Heartbeat,
        cls: type[Server],
        args: tuple[Any, ...],
    ) -> None:
        """Replays the log, and runs `on_start`."""
        path, spec, directory = assignment.path, assignment.spec, settings.directory
        values, timeout = Values(cls), spec.timeout or settings.timeout
        member = spec.name if spec.is_member else None
        log = self.log = self.log_class(assignment.log, assignment.create, directory, member)
        inbox = self.inbox = self.inbox_class(channel, heartbeat, log, timeout)
        journal = self.journal = self.journal_class(
            path,
            settings,
            values,
            log,
            self.pending_class(paths.companion(assignment.log, "pending")),
            IndexEntry(settings, path) if spec.is_member else None,
            Gate(directory, heartbeat.progress),
            inbox,
        )
        self._snapshots = Snapshots(log, assignment, cls, values, heartbeat, directory)
        replayer = self.replayer_class(cls, args, log, self._snapshots, values, heartbeat.beat)
        keys = CallKeys(replayer, renamed_methods(cls))
        address = context.Address(str(directory), path)
        self.runtime = context.runtime = self.runtime_class(
            address, spec, timeout, replayer, keys, journal, inbox, heartbeat
        )
        outcomes = Outcomes(path, log, values, keys)
        repeats = Repeats(journal, values, keys, outcomes, heartbeat, directory)
        self._interrupted = Interrupted(journal, inbox, values, keys, directory, timeout)
        self._parking = Parking(journal, inbox)
        self._calls = Calls(
            repeats, self.runtime, outcomes, journal, self._interrupted, self._parking, heartbeat
        )
        self._heartbeat = heartbeat
        self._quick: dict[str, bool] = {}
        self._batch: Batch | None = None
        self._courier: Courier | None = None  # Until the first cast.
        self._forgetting: forgetting.Forgetting | None = None  # While there are ids to forget.
        self._directory, self._ids_in_snapshot = directory, 0
        forks.in_each_fork(self._let_go)
        self.runtime.start(assignment.verified)
        journal.bookkeeping = replayer.bookkeeping
        self._interrupted.load(repeats)
        if journal.owes_word:  # The last process died before it could say so.
            journal.settle()
        self._schedules = Schedules(cls, journal)
        self._schedules.bring_up_to_date()
        self._start_courier()
        self._correct_index()
        self._cutter: Cutter | None = None
        if spec.keep is not None:
            from supervisor._serving import cutter  # Not in the root: it would slow every fork.

            limit = spec.timeout or settings.call_timeout
            self._cutter = cutter.Cutter(
                spec.keep, limit, journal, replayer, directory, heartbeat.progress
            )
            self.runtime.compact = self._cutter.ask

    def serve(self) -> None:
        """Run until asked to stop. An exception is a crash."""
        inbox, journal, log = self.inbox, self.journal, self.log
        interrupted, parking, rest = self._interrupted.calls, self._parking, self._heartbeat.rest
        received = journal.bookkeeping.receipts.remembered
        cutter = self._cutter
        while True:  # In Python 3.11, a loop with a condition would never be optimised.
            while (job := self._next_job()) is not None:
                if inbox.ready or journal.held or inbox.queue or job.batch:
                    self._serve_in_crowd(job)
                else:
                    self._calls.serve(job)
                if parking.count and job.call.key and job.reply:
                    parking.wake_repeats(job.call.key)
                if job.is_slow:
                    break
            if log.cursor.seq != log.synced_seq or journal.held:
                journal.commit()
            next_turn = cutter.turn() if cutter else None
            if log.cursor.size >= self._snapshots.due:
                self._save_snapshot()
            if inbox.is_stopping:
                break
            has_chores = self._courier or journal.new_casts or interrupted or parking.count or job
            if not has_chores and (received or self._forgetting):
                has_chores = self._has_ids_to_forget()
            patience = self._do_chores(is_busy=job is not None) if has_chores else None
            if next_turn is not None and (patience is None or patience > 1000 * next_turn):
                patience = 1000 * next_turn
            rest()
            inbox.poll(patience)
        self._heartbeat.begin("")
        if cutter:
            cutter.stop()
        if self._courier:
            self._courier.stop()
        journal.commit()
        self._correct_index()
        self.runtime.replayer.server.on_stop()

    def _next_job(self) -> Job | None:
        """Interrupted calls come first, then parked ones, then the rest of a batch."""
        inbox = self.inbox
        if inbox.is_stopping:
            return None
        if self._interrupted.calls:
            job = self._interrupted.next_job(self._parking)
        elif self._parking.count and (job := self._parking.next_job()):
            return job
        elif self._batch and not self._batch.is_over:
            job = Job(self._batch.next_request(), self._batch.caller)
            job.batch = self._batch
        elif inbox.queue:
            job = inbox.take(lambda _: True) or inbox.read()
        elif inbox.ready:
            job = inbox.read()
        else:
            return None
        return self._open_batch(job) if job and job.call.mode == Mode.BATCH else job

    def _open_batch(self, job: Job) -> Job | None:
        if job.call.since is None and job.held_up_by is None:
            self._batch = Batch(job.call.args, job.caller)
        elif job.caller:
            # Each is to come alone: if it is a resend, one may have killed this server.
            self.journal.reply(job.caller, Reply(self.log.cursor.seq).encode())
        return self._next_job()

    def _serve_in_crowd(self, job: Job) -> None:
        """After a slow job comes a new poll, as a stop may have come or a caller may have gone."""
        method = job.call.method
        if self.journal.held and not self._quick.get(method):
            self.journal.commit()
        began = clock.monotonic()
        self._calls.serve(job)
        job.is_slow = clock.monotonic() - began >= _QUICK
        self._quick[method] = not job.is_slow

    def _do_chores(self, is_busy: bool) -> float | None:
        """Call it when all records are on disk. Returns how long to poll, in milliseconds."""
        self._heartbeat.begin("")
        waits: list[float | None] = [0.0 if is_busy else None]
        self._start_courier()
        if courier := self._courier:
            deliveries, waits_for = courier.deliveries, courier.waits_for
            waits.append(courier.turn())
            if (own := courier.take_own()) and not self._interrupted.calls:
                self._calls.serve(own)
            if deliveries != courier.deliveries:
                self._heartbeat.progress()  # It is not idle, and must not be put to sleep.
            if waits_for != courier.waits_for or self._is_entry_vague():
                self.journal.settle()  # Nobody may wake it for that, once the entry is narrowed.
                self._correct_index()
        if self._has_ids_to_forget():
            waits.append(self._forget_ids())
        if self._interrupted.calls:
            waits.append(policy.TICK)
        elif self._parking.count:
            self._heartbeat.progress()
            waits.append(self._parking.patience())
        soonest = min((wait for wait in waits if wait is not None), default=None)
        return None if soonest is None else 1000 * max(0.0, soonest)

    def _has_ids_to_forget(self) -> bool:
        remembered = self.journal.bookkeeping.receipts.remembered
        return bool(self._forgetting) or len(remembered) >= forgetting.FEW

    def _forget_ids(self) -> float | None:
        if self._forgetting is None:
            beat = self._heartbeat.beat
            self._forgetting = forgetting.Forgetting(self.journal, self._directory, beat)
        if (wait := self._forgetting.turn()) is None:
            self._forgetting = None
            if forgetting.weigh_on(self._ids_in_snapshot, self.log.path):
                self._save_snapshot()
        return wait

    def _start_courier(self) -> None:
        if self._courier is None and self.journal.bookkeeping.outbox:
            values, tasks = self.runtime.replayer.values, Tasks(self.inbox)
            self._courier = self.courier_class(self.journal, values, tasks, self._schedules)

    def _is_entry_vague(self) -> bool:
        """New work makes a member's entry say "due", even if that work waits like the rest."""
        entry, courier = self.journal.index_entry, self._courier
        return bool(entry and courier and courier.waits_for and not entry.written.waits_for)

    def _correct_index(self) -> None:
        if entry := self.journal.index_entry:
            waits_for = self._courier.waits_for if self._courier else frozenset()
            is_busy = bool(self._interrupted.calls) or self.journal.owes_word  # On a full disk.
            entry.correct(self.journal.bookkeeping, is_busy, waits_for)

    def _save_snapshot(self) -> None:
        self.journal.acknowledge()  # Or only the snapshot would know of these.
        self._ids_in_snapshot = len(self.journal.bookkeeping.receipts.remembered)
        self.journal.commit()
        self._snapshots.save(self.runtime.replayer.server, self.journal.bookkeeping.save())

    def _let_go(self) -> None:
        """In a fork of the server: hold neither its log's lock nor its callers."""
        if context.runtime is self.runtime:
            context.runtime = None
            self.log.close()
            self.journal.pending_file.close()
            self.inbox.close()
