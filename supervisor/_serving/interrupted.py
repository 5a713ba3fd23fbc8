"""Calls that began and did not end: when each is run again or given up, and who may go first."""

from contextlib import suppress
from pathlib import Path

from supervisor._core import methods, policy, resend
from supervisor._core.messages import Call, Mode
from supervisor._core.values import Values
from supervisor._os import clock
from supervisor._os.deadline import Deadline
from supervisor._serving import moves
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.inbox import Inbox
from supervisor._serving.job import Declined, GiveWay, Job, NoRoom
from supervisor._serving.journal import Journal
from supervisor._serving.parking import Parking
from supervisor._serving.repeats import Repeats
from supervisor._store import overruns
from supervisor._store.pending import Intent, Pending
from supervisor.errors import DiskError, SupervisorError, Unanswered

_LOOK_FOR_ROOM = 4 * policy.TICK


class _Call:
    def __init__(self, pending: Pending, request: bytes | None, cause: GiveWay | NoRoom | None):
        self.pending, self.request, self.cause = pending, request, cause  # No cause: a death.
        self.job: Job | None = None  # If its caller still waits.
        self.waited = Deadline()


class Interrupted:
    def __init__(
        self,
        journal: Journal,
        inbox: Inbox,
        values: Values,
        keys: CallKeys,
        directory: Path,
        timeout: float,
    ) -> None:
        self.calls: list[_Call] = []  # The newest is finished first.
        self._journal, self._inbox, self._values = journal, inbox, values
        self._keys, self._directory, self._timeout = keys, directory, timeout

    def load(self, repeats: Repeats) -> None:
        """Those that an earlier process left."""
        journal = self._journal
        for pending in journal.pending_file.take_over():
            intent = pending.intent
            is_stale = intent.log_id not in ("", journal.log.cursor.log_id)  # A member had none.
            if is_stale or repeats.find("call", intent.id, intent.seq):
                journal.end(pending, has_record=True)
            else:
                self.calls.append(_Call(pending, self._stored_request(intent), None))

    def add(self, job: Job, cause: GiveWay | NoRoom) -> None:
        assert job.pending is not None
        job.pending.put_off += 1
        self._inbox.has_put_off = True
        self.calls.append(
            call := _Call(job.pending, job.request if job.has_arguments else None, cause)
        )
        if isinstance(cause, GiveWay) and job.batch is None:
            call.job = job

    def next_job(self, parking: Parking) -> Job | None:
        """A call that may go first, the rerun if it is due, or a call that may read meanwhile."""
        newest, inbox = self.calls[-1], self._inbox
        inbox.read_ahead()
        if (cause := newest.cause) and (job := inbox.take(self._may_go_first)):
            newest.waited = Deadline()  # It may have others behind it.
            return job
        if self._is_due(newest):
            return self._rerun(newest)
        if isinstance(cause, NoRoom) and (job := parking.next_job() or inbox.take(lambda _: True)):
            job.held_up_by, job.is_interrupted = cause, self._is_interrupted(job.call)
            return job
        return None

    def _may_go_first(self, call: Call) -> bool:
        cause = self.calls[-1].cause
        return cause is not None and cause.is_for(call) and not self._is_interrupted(call)

    def _is_interrupted(self, call: Call) -> bool:
        return any(self._is_same(own.pending.intent, call) for own in self.calls)

    def _is_same(self, intent: Intent, call: Call) -> bool:
        key = intent.key_field
        if call.key is not None and key and key[0] in self._keys.names(call):
            return True
        return call.id == intent.id or (call.method == methods.RETRY and call.args == (intent.id,))

    def _is_due(self, call: _Call) -> bool:
        if not isinstance(call.cause, NoRoom):
            return call.cause is None or call.waited.elapsed() >= 2 * policy.TICK
        # A request is a reason to look at once, unless there has seemed to be room and was none.
        pause = max(
            policy.backoff(call.pending.put_off), 0 if self._inbox.queue else _LOOK_FOR_ROOM
        )
        if call.waited.elapsed() < pause:
            return False
        call.waited = Deadline()
        return call.cause.is_over()

    def _rerun(self, call: _Call) -> Job | None:
        pending, intent = call.pending, call.pending.intent

        def is_resend(other: Call) -> bool:
            return other.task == intent.task and other.mode != Mode.LOOK_UP

        asker = self._inbox.find(is_resend)
        request = call.request
        present = self._keys.present
        if request is None and asker and present(asker.call.method) == present(intent.method):
            request = self._call(intent, asker.call.args, asker.call.kwargs).encode()
        why = self._reason_to_give_up(call, can_run=request is not None)
        if request is None and why is None:
            return None
        job = Job(request or self._call(intent, (), {}).encode())
        job.pending, job.cast_prefix, job.time = pending, intent.cast_prefix, intent.time
        job.has_arguments, job.doom = request is not None, why and Declined(why)
        if intent.attempt and "resume" in (
            letter := self._journal.bookkeeping.letters.get(intent.id, {})
        ):
            job.letter = letter
        if asker := self._inbox.take(is_resend) or call.job:
            job.caller, job.call = asker.caller, job.call._replace(sent_at=asker.call.sent_at)
            job.is_retry = asker.is_retry or asker.call.method == methods.RETRY
        if call.cause is None:
            with suppress(DiskError):
                self._journal.note(pending, pending.count_rerun(clock.now()))
        self.calls.pop()
        self._inbox.has_put_off = bool(self.calls)
        return job

    def _reason_to_give_up(self, call: _Call, can_run: bool) -> SupervisorError | None:
        intent, path = call.pending.intent, self._journal.path
        if intent.task in overruns.read(self._directory, path):
            return resend.overran(intent.method, path)
        if resend.keeps_dying([*call.pending.reruns, clock.now()], self._timeout):
            why = "its server died each time that it was run"
        elif not can_run and (call.cause or call.waited.elapsed() >= self._timeout):
            why = "its arguments could not be stored, and it was not sent again"
        else:
            return None
        return Unanswered(f"{intent.method}() on {path!r} was given up: {why}")

    def _stored_request(self, intent: Intent) -> bytes | None:
        with suppress(TypeError, ValueError):  # There are none, or the code has lost their class.
            args, kwargs = self._values.decode(intent.arguments)
            return self._call(intent, tuple(args), kwargs).encode()
        return None

    def _call(self, intent: Intent, args: tuple[object, ...], kwargs: dict[str, object]) -> Call:
        home = str(self._directory)
        return Call(
            intent.id,
            intent.method,
            args,
            kwargs,
            waiting=tuple(
                (where or home, moves.present_place(where, path)[1])
                for where, path in intent.waiting
            ),
            startup=intent.startup,
            mode=intent.mode,
            key=intent.key,
            sender=intent.sender and moves.present_path(intent.sender),
            attempt=intent.attempt,
            unheard=intent.unheard,
        )
