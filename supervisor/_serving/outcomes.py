"""How a call ends: what is recorded of it, and what its caller is told. Nothing here does I/O."""

from typing import Any

from supervisor._core import codec, letters, methods
from supervisor._core.codec import Failure
from supervisor._core.draft import Draft
from supervisor._core.messages import Mode, Reply
from supervisor._core.records import Fields, to_json
from supervisor._core.steps import Steps
from supervisor._core.values import Values
from supervisor._os import clock
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.job import Declined, GiveWay, Job, NoRoom, WouldTakeEffect
from supervisor._serving.own_timers import own_timer
from supervisor._store.log import Log
from supervisor.errors import DiskError, NotYet, Refusal, SupervisorError


class Outcome:
    def __init__(self, reply: bytes | None, record: Draft | None = None) -> None:
        """With no reply, the caller goes on waiting."""
        self.reply, self.record = reply, record
        self.bug: BaseException | None = None  # It crashes the server, unless it is retried.
        self.may_wait: float | None = None  # It raised `NotYet`, with these seconds.
        self.put_off: GiveWay | NoRoom | None = None  # It has not ended, and is to be run again.


class Outcomes:
    def __init__(self, path: str, log: Log, values: Values, keys: CallKeys) -> None:
        self._path, self._log, self._values, self._keys = path, log, values, keys

    def returned(self, job: Job, value: Any) -> Outcome:
        call, draft = job.call, job.draft
        if draft is None and job.pending is None and call.mode != Mode.DELIVER:
            return self.value(value, method=call.method)
        draft = draft or Draft()
        if call.mode == Mode.DELIVER:
            value = None  # Nobody wants it.
        elif draft.events:
            value = self._pass_through_log(draft, call.method, value)
        elif draft.has_effect or job.reached_others or job.letter:
            draft.set_reply(self._values, value)
        else:
            return self.value(value, method=call.method)
        if call.key is not None or job.pending is not None:
            self._identify(job, draft)
        return self.value(None if job.is_retry else value, True, draft, call.method)

    def raised(self, job: Job, cause: BaseException) -> Outcome:
        if isinstance(cause, WouldTakeEffect):
            if job.held_up_by is None or job.call.mode == Mode.READ:
                return Outcome(Reply(self._log.cursor.seq, needs_to_write=True).encode())
            return self.no_room(job.held_up_by.paths, took_effect=False)
        if isinstance(cause, NoRoom) and not job.reached_others:
            return self.no_room(cause.paths, took_effect=False, error=cause.__cause__)
        if isinstance(cause, NoRoom | GiveWay):
            outcome = (
                self.no_room(cause.paths, True) if isinstance(cause, NoRoom) else Outcome(None)
            )
            outcome.put_off = cause
            return outcome
        is_bug = not isinstance(cause, Refusal | Declined)
        error = cause.error if isinstance(cause, Declined) else cause
        outcome = self._failed(job, error, isinstance(cause, Refusal), is_bug)
        outcome.bug = error if is_bug else None
        if isinstance(error, NotYet) and outcome.record is None:
            outcome.may_wait = error.seconds
        return outcome

    def value(
        self, value: Any, took_effect: bool = False, record: Draft | None = None, method: str = ""
    ) -> Outcome:
        """Raises `Declined` if the value cannot be sent."""
        seq = self._log.cursor.seq + (record is not None)
        try:
            message = codec.dump_shaped((seq, value, None, took_effect, False, (), ""))  # A Reply.
        except Exception as error:
            problem = f"the reply of {method}() cannot be pickled: {error}"
            raise Declined(TypeError(problem)) from None
        if len(message) > codec.MAX_MESSAGE:
            raise Declined(codec.too_large("the reply", message))
        return Outcome(message, record)

    def error(
        self,
        error: BaseException,
        took_effect: bool = False,
        traceback: str | None = None,
        letter: str = "",
    ) -> Outcome:
        failure = Failure.of(error, traceback)
        return Outcome(
            Reply(self._log.cursor.seq, None, failure, took_effect, letter=letter).encode()
        )

    def no_room(
        self, paths: tuple[str, ...], took_effect: bool, error: BaseException | None = None
    ) -> Outcome:
        if error is None:
            who = " or ".join(map(repr, paths))
            what = (
                "the call is finished once there is" if took_effect else "try again once there is"
            )
            error = DiskError(f"the disk is full for {who}; {what} room")
            error.maybe_applied = took_effect
        waits_for = tuple(dict.fromkeys((*paths, self._path)))
        reply = Reply(self._log.cursor.seq, None, Failure.of(error), took_effect, False, waits_for)
        return Outcome(reply.encode())

    def _failed(self, job: Job, error: BaseException, is_refusal: bool, is_bug: bool) -> Outcome:
        call, has_effect = job.call, job.reached_others or job.letter is not None
        traceback = codec.format_traceback(error) if is_bug else None
        if not (has_effect or call.mode == Mode.DELIVER):
            return self.error(error, False, traceback)
        if has_effect and isinstance(error, SupervisorError):
            error.maybe_applied = True  # What it said was true of its last step alone.
        draft = Draft()
        draft.set_error(self._values, error)
        self._identify(job, draft)
        if call.attempt:
            draft.fields["attempt"] = call.attempt
        has_letter = job.letter is not None and "refused" not in job.letter
        is_heard = call.mode != Mode.DELIVER and not (has_letter and call.unheard)
        is_unfinished = job.retries or (has_effect and not (is_refusal and is_heard))
        if is_unfinished:
            draft.fields.pop("discarded", None)
            draft.fields["letter"] = self._letter(job, error)
            if timer := self._next_try(job, draft.fields["letter"]):
                draft.fields["casts"] = [timer]
        elif has_effect and call.unheard:
            # Its caller hears this, but may pass it on to nobody, and will then be resumed.
            draft.fields["refused"] = self._letter(job, error) | {"refused": True}
        elif not has_effect:
            draft.fields["harmless"] = True  # So its sender keeps the letter, and may send it anew.
        if job.is_retry:
            return self.value(None, True, draft)
        outcome = self.error(error, has_effect, traceback, call.id if is_unfinished else "")
        outcome.record = draft
        return outcome

    def _identify(self, job: Job, draft: Draft) -> None:
        """Enter what a repeat of the call will be known by."""
        key = job.pending.intent.key_field if job.pending else self._keys.field(job.as_given())
        if key is not None:
            draft.fields["key"] = key
        if job.call.mode == Mode.DELIVER and not job.letter:
            draft.fields["from"] = [job.call.sender or "", job.call.sent_at]
        if job.letter:
            draft.fields.update(discarded=job.call.id, attempt=job.call.attempt)
            if "timer" in job.letter:  # In this same record, so that each try counts once.
                draft.fields.setdefault("cancelled", []).append(job.letter["timer"])

    def _next_try(self, job: Job, letter: Fields) -> Fields | None:
        """For a method that has `@retried`: count this try, and give the timer of the next."""
        if not (tries := (job.letter or {}).get("tries", 0)) and job.retries is None:
            return None
        letter["tries"] = tries + 1
        pause = job.retries and job.retries.pause_after(tries + 1)
        if not (pause and "resume" in letter):
            return None
        timer = own_timer(self._path, methods.RETRY, [letter["id"]], clock.now() + pause)
        letter["timer"] = timer["id"]
        return timer

    def _letter(self, job: Job, error: BaseException) -> Fields:
        assert job.pending is not None
        intent, steps, before = job.pending.intent, job.pending.steps, job.letter or {}
        sender = intent.sender or (intent.waiting[-1][1] if intent.waiting else None)
        letter = letters.stored(
            {"to": self._path, **intent._asdict()},
            sender=before.get("from", sender),
            holder=self._path,
            cause=codec.describe(error) + _advice(steps, error),
            time=before.get("time", clock.now()),
        )
        letter["inner"] = before.get("inner", sender is not None and intent.mode != Mode.DELIVER)
        letter["done"] = steps.done()
        letter["resume"] = {
            "steps": steps.save(),
            "key": intent.key_field,
            "cast_prefix": intent.cast_prefix,
            "time": intent.time,
        }
        if len(to_json(letter)) > codec.MAX_MESSAGE * 3 // 4:  # It must fit a record.
            del letter["resume"]
            letter["arguments"] = None
        return letter

    def _pass_through_log(self, draft: Draft, method: str, value: Any) -> Any:
        """Enter the reply of a call that emitted. Returns it as a resend would get it back."""
        try:
            draft.reply, is_tagged, value = self._values.encode(value)
        except TypeError as error:
            raise TypeError(f"{method}() emits, so its reply must be stored: {error}") from None
        if is_tagged:
            draft.tagged.add(draft.reply)
        return value


def _advice(steps: Steps, error: BaseException) -> str:
    """For a call that went on past a failure, which no retry of it can undo."""
    texts = [arg if type(arg) is str else None for arg in error.args]  # `==` could run any code.
    for step in steps.passed_failures():
        if step.took_effect:
            return f". It went on past {step}: finish that first, unless it was made up for"
        if step.answer and step.answer.kind == "error" and step.answer.data["args"] == texts:
            return f". It went on past {step}, so a retry gets the same: finish it by hand"
    return ""
