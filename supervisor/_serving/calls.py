"""The one way through a server: for a call, a cast, a rerun, a resumed call and a parked one."""

from contextlib import suppress
from functools import partial

from supervisor._core import codec, methods
from supervisor._core.messages import PARKED
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.interrupted import Interrupted
from supervisor._serving.job import Declined, Job, NoRoom
from supervisor._serving.journal import Journal
from supervisor._serving.outcomes import Outcome, Outcomes
from supervisor._serving.parking import Parking
from supervisor._serving.repeats import Repeats
from supervisor._serving.runtime import Runtime
from supervisor._store import operator_log
from supervisor.errors import DiskError, TooLarge


class Calls:
    def __init__(
        self,
        repeats: Repeats,
        runtime: Runtime,
        outcomes: Outcomes,
        journal: Journal,
        interrupted: Interrupted,
        parking: Parking,
        heartbeat: Heartbeat,
    ) -> None:
        self._repeats, self._runtime, self._outcomes = repeats, runtime, outcomes
        self._journal, self._interrupted, self._parking = journal, interrupted, parking
        self._heartbeat = heartbeat

    def serve(self, job: Job) -> None:
        """Raises if the method met a bug, once its caller has been told."""
        call, outcome = job.call, None
        # 1. A call that has come before gets what it got then, or resumes its dead letter.
        may_be_repeat = call.since is not None or call.key or call.method == methods.RETRY
        if may_be_repeat and job.pending is None:
            outcome = self._repeats.recall(job)
        # 2. The method runs. Before an inner call the log is synced, and then a note of that call.
        if outcome is None:
            outcome = self._run(job)
        # 3. All that it did here becomes one record.
        if outcome.record is not None:
            outcome = self._record(job, outcome)
        # 4. Its notes go once that record is synced. If it has not ended, they stay.
        if outcome.put_off is not None:
            self._interrupted.add(job, outcome.put_off)
        elif job.pending is not None:
            self._journal.end(job.pending, has_record=outcome.record is not None)
        # 5. Its reply leaves once all records are synced. Calls that come together share that sync.
        self._reply(job, outcome)
        # 6. Events that are in no record must not stay in the state.
        if outcome.bug is not None:
            self._meet_bug(job, outcome.bug)
        if job.draft is not outcome.record and job.draft and job.draft.events:
            self._journal.commit()
            self._runtime.undo()

    def _run(self, job: Job) -> Outcome:
        self._heartbeat.note_method(job.call.method)
        value, error = self._runtime.run(job)
        if error is None:
            try:
                return self._outcomes.returned(job, value)
            except (Declined, TypeError) as unfit:
                error = unfit
        return self._outcomes.raised(job, error)

    def _record(self, job: Job, outcome: Outcome) -> Outcome:
        while outcome.record is not None:
            try:
                self._journal.append(job.call.id, outcome.record)
                break
            except TooLarge as error:
                outcome = self._outcomes.raised(job, Declined(error))
            except DiskError as error:
                has_room = partial(self._journal.log.has_room, self._journal.last_size)
                no_room = NoRoom.here(self._journal.path, has_room)
                no_room.__cause__ = error
                outcome = self._outcomes.raised(job, no_room)
        return outcome

    def _reply(self, job: Job, outcome: Outcome) -> None:
        reply = outcome.reply
        if outcome.may_wait is not None:
            if job.caller is None:
                return  # Its resend will be run afresh.
            if self._parking.park(job, outcome.may_wait):
                reply = None if job.was_parked else PARKED
        job.reply = reply
        if job.batch is not None:
            reply = job.batch.reply_after(reply, self._journal.log.cursor.seq)
        elif job.caller is None and job.pending and reply and not outcome.put_off:
            self._repeats.last_rerun = job.call.task, reply
        self._heartbeat.note_answer()
        if reply is not None and job.caller is not None:
            self._journal.reply(job.caller, reply)

    def _meet_bug(self, job: Job, bug: BaseException) -> None:
        journal = self._journal
        if job.retries:  # That restarts nothing, so no crash will tell where the last try failed.
            if "timer" not in journal.bookkeeping.letters[job.call.id]:
                operator_log.note(f"{journal.path}: {codec.describe_in_full(bug)}")
            return
        journal.commit()
        if job.caller is not None:
            with suppress(OSError):
                job.caller.drain(0.5)
        raise bug
