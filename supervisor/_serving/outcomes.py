"""How a call ends: what is recorded of it, and what its caller is told."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from supervisor._core import codec, ledger
from supervisor._core.codec import Failure
from supervisor._core.entry import Entry
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.values import Values
from supervisor._serving.history import History
from supervisor._serving.inner import DiskFull, GiveWay, InnerCalls, WouldTakeEffect
from supervisor._serving.recorder import Recorder
from supervisor._store import operator_log
from supervisor._store.log import Log
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.errors import DiskError, Diverged, NotYet, Refusal, SupervisorError


class Run:
    """What one run of a call has done. A call that only reads its own server has none."""

    __slots__ = ("call", "doom", "entry", "inner", "is_orphan", "request")

    def __init__(self, call: Call, request: bytes) -> None:
        self.call, self.request = call, request
        self.entry = Entry()
        self.inner: InnerCalls | None = None
        self.doom: BaseException | None = None  # Ends it, even if its method catches this.
        self.is_orphan = False  # Its server runs it again unasked, and nobody may hear of it.

    @property
    def pending(self) -> Pending | None:
        return self.inner.pending if self.inner else None

    @property
    def reached_others(self) -> bool:
        return self.inner is not None and self.inner.pending.steps.took_effect

    def as_given(self) -> Call:
        """The method may have changed its arguments."""
        return Call.decode(self.request)


class Declined(Exception):
    """Wraps an exception that is no `Refusal`, and yet no reason to restart."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Failed(Exception):
    """A call did not return. Once the caller has its reply, undo it, or crash if it was a bug."""

    def __init__(
        self, reply: bytes, bug: BaseException | None = None, may_wait: float | None = None
    ) -> None:
        self.reply, self.bug, self.may_wait = reply, bug, may_wait


class Interrupted(Exception):
    """A call did not end, and must be run again."""

    def __init__(self, pending: Pending, cause: GiveWay | DiskFull) -> None:
        self.pending, self.cause = pending, cause


class Outcomes:
    def __init__(
        self,
        path: str,
        log: Log,
        values: Values,
        recorder: Recorder,
        history: History,
        pending_file: PendingFile,
        commit: Callable[[], None],
    ) -> None:
        self._path, self._log, self._values, self._commit = path, log, values, commit
        self._recorder, self._history, self._pending_file = recorder, history, pending_file

    def succeed(self, run: Run, value: Any) -> bytes:
        if run.doom:
            raise run.doom
        call, entry = run.call, run.entry
        if run.inner is not None:
            run.inner.check_complete()
        took_effect = True
        if entry.events:
            value = self._pass_through_log(entry, call, value)
        elif call.mode == Mode.DELIVER:
            value = None
        elif took_effect := entry.has_effect or run.reached_others:
            entry.set_reply(self._values, value)
        message = encode_reply(call, self._log.cursor.seq + took_effect, value, took_effect)
        try:
            if took_effect:
                if call.key is not None:
                    entry.fields["key"] = self._history.key_field(run.as_given())
                self._recorder.write(call.id, entry)
        except DiskError as error:
            if run.pending and run.reached_others:
                raise Interrupted(run.pending, DiskFull()) from None
            raise Declined(error) from None
        if run.inner is not None:
            self._end_pending(run.inner.pending, took_effect)
        return message

    def fail(self, run: Run, cause: BaseException) -> Failed | Interrupted:
        error, pending = cause, run.pending
        if isinstance(run.doom, Diverged | GiveWay | DiskFull | WouldTakeEffect):
            error = run.doom
        if isinstance(error, WouldTakeEffect):
            return Failed(Reply(self._log.cursor.seq, needs_to_write=True).encode())
        if pending and isinstance(error, GiveWay | DiskFull):
            return Interrupted(pending, error)
        error, has_diverged = self._check_steps(run, error)
        is_bug = not (has_diverged or isinstance(error, Refusal | Declined))
        lacks_room = isinstance(error, Declined) and isinstance(error.error, DiskError)
        error = error.error if isinstance(error, Declined) else error
        is_recorded = run.reached_others or (run.call.mode == Mode.DELIVER and not lacks_room)
        try:
            if is_recorded:
                is_given_up = has_diverged or (is_bug and run.is_orphan)
                key = None if run.call.key is None else self._history.key_field(run.as_given())
                self._record_error(run.call.id, key, error, pending if is_given_up else None)
        except DiskError as no_room:
            if pending and run.reached_others:
                return Interrupted(pending, DiskFull())
            error, is_recorded, lacks_room = no_room, False, True
        if pending:
            self._end_pending(pending, is_recorded)
        traceback = codec.format_traceback(error) if is_bug else None
        reply = self.error_reply(error, is_recorded, traceback, lacks_room)
        may_wait = error.seconds if isinstance(error, NotYet) and not is_recorded else None
        return Failed(reply, error if is_bug else None, may_wait)

    def give_up(self, pending: Pending, why: SupervisorError) -> None:
        """End a call that will not be run again. Raises `DiskError` if that cannot be recorded."""
        intent = pending.intent
        if is_recorded := pending.steps.took_effect or intent.mode == Mode.DELIVER:
            self._record_error(intent.id, intent.key_field, why, pending)
        self._end_pending(pending, is_recorded)

    def error_reply(
        self,
        error: BaseException,
        took_effect: bool = False,
        traceback: str | None = None,
        lacks_room: bool = False,
    ) -> bytes:
        if took_effect and isinstance(error, SupervisorError):
            error.maybe_applied = True  # What it said was true of its last step alone.
        failure = Failure.of(error, traceback)
        return Reply(self._log.cursor.seq, None, failure, took_effect, False, lacks_room).encode()

    def _check_steps(self, run: Run, error: BaseException) -> tuple[BaseException, bool]:
        """The error that stands, given the inner calls, and whether the run has diverged."""
        if isinstance(run.doom, Diverged):
            return run.doom, True
        try:
            if run.inner:
                run.inner.check_complete()
        except Diverged as omission:
            return Diverged(f"{omission}. It raised {codec.describe(error)}"), True
        if isinstance(error, NotYet) and run.reached_others:
            bug = RuntimeError("NotYet came after an inner call took effect: raise it before")
            bug.__cause__ = error
            return bug, False
        return error, False

    def _pass_through_log(self, entry: Entry, call: Call, value: Any) -> Any:
        """Enter the reply of a call that emitted. Returns it as a resend would get it back."""
        if type(value) is int and -1e18 < value < 1e18:
            entry.reply = str(value)
            return value
        if call.mode == Mode.DELIVER:
            return None  # Nobody wants it.
        try:
            entry.reply, is_tagged, value = self._values.encode(value)
        except TypeError as error:
            problem = f"{call.method}() emits, so its reply must be stored: {error}"
            raise TypeError(problem) from None
        if is_tagged:
            entry.tagged.add(entry.reply)
        return value

    def _record_error(
        self, call_id: str, key: list[str] | None, error: BaseException, given_up: Pending | None
    ) -> None:
        entry = Entry()
        if isinstance(error, SupervisorError):
            error.maybe_applied = True
        entry.set_error(self._values, error)
        if key is not None:
            entry.fields["key"] = key
        if given_up and given_up.intent.mode != Mode.DELIVER:  # A cast's sender keeps its letter.
            entry.fields["letter"] = self._letter(given_up.intent, error)
        self._recorder.write(call_id, entry)
        if letter := entry.fields.get("letter"):
            operator_log.note(
                f"{self._path}: a dead letter, {letter['method']}(): {letter['cause']}"
            )

    def _letter(self, intent: Intent, cause: BaseException) -> ledger.Fields:
        return ledger.letter(
            {"to": self._path, **intent._asdict()},
            sender=intent.waiting[-1][1] if intent.waiting else None,
            holder=self._path,
            cause=codec.describe(cause),
            time=time.time(),
        )

    def _end_pending(self, pending: Pending, has_record: bool) -> None:
        self._commit()  # Until its record is on disk, the call must stay pending.
        with suppress(OSError):
            self._pending_file.end(pending, sync=not has_record)
        if not self._log.is_made:  # A member that was only read leaves no file.
            self._pending_file.remove_if_empty()


def encode_reply(call: Call, seq: int, value: Any, took_effect: bool) -> bytes:
    try:
        message = codec.dumps((seq, value, None, took_effect, False, False))  # A `Reply`.
    except Exception as error:
        problem = f"the reply of {call.method}() cannot be pickled: {error}"
        raise Declined(TypeError(problem)) from None
    if len(message) > codec.MAX_MESSAGE:
        raise codec.too_large("the reply", message)
    return message
