"""One call in a server, from its arguments to its record and its reply."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import get_ident
from typing import Any, Protocol

from supervisor._core import codec
from supervisor._core.codec import Failure
from supervisor._core.context import Address, Send
from supervisor._core.entry import Entry, events_of, outcome_of
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.methods import check_arguments, check_method
from supervisor._core.records import Record, from_json
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.inner import DiskFull, GiveWay, InnerCalls, WouldTakeEffect
from supervisor._serving.instance import Instance
from supervisor._store.log import LogUnsafe
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.errors import Deadlock, DiskError, Diverged, Refusal, SupervisorError
from supervisor.server import Server, encode_event


class Surroundings(Protocol):
    """What a call needs from the loop that runs it."""

    def commit(self) -> None: ...
    def report_wait(self, target: str | None) -> None: ...
    def has_startup_call(self) -> bool: ...


class Declined(Exception):
    """Wraps an exception that is no `Refusal`, and yet no reason to restart."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Failed(Exception):
    """A call did not return. Once the caller has its reply, undo it, or crash if it was a bug."""

    def __init__(self, reply: bytes, bug: BaseException | None = None) -> None:
        self.reply, self.bug = reply, bug


class Interrupted(Exception):
    """A call did not end, and must be run again."""

    def __init__(self, pending: Pending, cause: GiveWay | DiskFull) -> None:
        self.pending, self.cause = pending, cause


class Host:
    def __init__(
        self,
        address: Address,
        instance: Instance,
        pending_file: PendingFile,
        heartbeat: Heartbeat,
        loop: Surroundings,
    ) -> None:
        self.address, self.instance, self.pending_file = address, instance, pending_file
        self.log, self.values, self.runs = instance.log, instance.values, instance.is_hosted
        self.progress = heartbeat.progress
        self.thread = get_ident()
        self._heartbeat, self._loop = heartbeat, loop
        self._methods: dict[str, Callable[..., Any]] = {}
        self._has_started = False
        self._waits_abroad = False  # For another tree, where a ring of waits cannot be seen.
        self._is_applying = False
        self._is_dirty = False  # The state holds events that are in no record.
        # Of the call that is running:
        self._call: Call | None = None
        self._request = b""
        self._entry: Entry | None = None
        self._inner: InnerCalls | None = None
        self._doom: BaseException | None = None  # Ends it, even if its method catches this.

    def start(self, verified: bool) -> None:
        self._methods, self._is_dirty = {}, False
        self.instance.build(verified)
        self._has_started = True

    def undo(self) -> None:
        """Take back the events of a call that did not return."""
        if self._is_dirty:
            self.instance.server.on_stop()
            self.start(verified=True)

    def run(self, call: Call, request: bytes, pending: Pending | None = None) -> bytes:
        """The reply. A record is appended, and perhaps not yet synced. `pending` is for a rerun."""
        self._heartbeat.begin(call.id)
        self._call, self._request = call, request
        self._entry = self._doom = None
        self._inner = self._inner_calls(pending) if pending else None
        try:
            method = self._methods.get(call.method) or self.look_up(call.method)
            try:
                value = method(*call.args, **call.kwargs)
            except TypeError as error:
                if mistake := check_arguments(error, method, call.method, call.args, call.kwargs):
                    raise Declined(mistake) from None
                raise
            finally:
                self._call = None
            if self._entry is None and self._inner is None and self._doom is None:
                return _encode(call, self.log.cursor.seq, value, False)
            return self._succeed(call, value)
        except (LogUnsafe, Interrupted):
            raise
        except BaseException as error:
            self._call = None
            raise self._fail(call, error) from None

    def recall(self, call: Call) -> bytes | None:
        """The reply to a resend of a call that has a record."""
        if (record := self.find_record(call.id, call.since or 0)) is None:
            return None
        try:
            return _encode(call, self.log.cursor.seq, outcome_of(record, self.values), True)
        except Exception as error:
            return self.error_reply(error, took_effect=True)

    def find_record(self, call_id: str, since: int) -> Record | None:
        mark = f'"call":"{call_id}"'.encode()
        for line in self.log.newer_than(since):
            self._heartbeat.beat()
            if mark in line and (record := self.log.decode(line)).call == call_id:
                return record
        return None

    def error_reply(
        self, error: BaseException, took_effect: bool = False, traceback: str | None = None
    ) -> bytes:
        error = error.error if isinstance(error, Declined) else error
        if took_effect and isinstance(error, SupervisorError):
            error.maybe_applied = True  # What it said was true of its last step alone.
        return Reply(self.log.cursor.seq, None, Failure.of(error, traceback), took_effect).encode()

    def give_up(self, pending: Pending, why: SupervisorError) -> None:
        """End a call that will not be run again. Raises `DiskError` if that cannot be recorded."""
        self._inner_calls(pending).settle()
        self._end(pending, why, is_given_up=True)

    def look_up(self, name: str) -> Callable[..., Any]:
        try:
            check_method(self.instance.cls, name, Server)
        except AttributeError as error:
            raise Declined(error) from None
        self._methods[name] = getattr(self.instance.server, name)
        return self._methods[name]

    # What the server's own code calls: see `context.Host`.

    def emit(self, event: Any) -> None:
        entry = self._entry_for("emit()")
        text, is_tagged, event = encode_event(self.values, event)
        entry.events.append(text)
        if is_tagged:
            entry.tagged.add(text)
        self._is_applying = self._is_dirty = True
        try:
            self.instance.server.apply(event)  # As replay will see it.
        except BaseException as error:
            self._doom = error  # The state may be half changed.
            raise
        finally:
            self._is_applying = False

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        if self._is_applying or self.instance.is_replaying:
            raise RuntimeError("apply() must depend on nothing but the state and the event")
        entry = self._entry if self._call and self._entry else Entry()
        for text in entry.events[::-1]:
            event = from_json(text)
            yield time.time(), self.values.decode(event) if text in entry.tagged else event
        for line in self.log.newest_first():
            self._heartbeat.progress()
            record = self.log.decode(line)
            for event in reversed(events_of(record, self.values)):
                yield record.time, event

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        if self._is_applying or self.instance.is_replaying:
            raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")
        outer = self._call
        call = call._replace(
            waiting=(*(outer.waiting if outer else ()), self.address),
            startup=outer.startup if outer else not self._has_started,
        )
        if target in call.waiting:
            ring = " -> ".join(path for _, path in (*call.waiting, target))
            cycle = Deadlock(f"a cycle of calls: {ring}")
            cycle.maybe_applied = False
            raise cycle
        self._loop.commit()  # No other server may hear of state that is not on disk.
        self._waits_abroad = target.directory != self.address.directory
        try:
            return self._step(outer, target, call, send) if outer else send(call, None)
        finally:
            self.note_wait()  # However short the wait: a call may make thousands.
            self._waits_abroad = False
            self._loop.report_wait(None)

    def note_wait(self, target: str | None = None, is_starting: bool = False) -> None:
        if self._has_started and not self._waits_abroad:
            self._heartbeat.progress()
        if target is not None:
            self._loop.report_wait(target)
        if is_starting and self._call and self._inner and self._loop.has_startup_call():
            raise GiveWay

    def _step(self, outer: Call, target: Address, call: Call, send: Send) -> Reply:
        if self._doom:
            raise self._doom
        try:
            if outer.mode == Mode.READ:
                if (reply := send(call._replace(mode=Mode.READ), None)).needs_to_write:
                    raise WouldTakeEffect
                return reply
            self._inner = self._inner or self._inner_calls(Pending(self._intent(outer)))
            return self._inner.call(target, call, send)
        except (Diverged, GiveWay, DiskFull, WouldTakeEffect) as error:
            self._doom = error
            raise

    def _entry_for(self, what: str) -> Entry:
        """The running call is about to take effect."""
        if get_ident() != self.thread:
            raise RuntimeError(f"{what} must be called on the thread that runs the call")
        if self._call is None or self._is_applying:
            raise RuntimeError(f"{what} belongs in a call: not in __init__, apply() or a hook")
        if self._call.mode == Mode.READ:
            self._doom = WouldTakeEffect()
        if self._doom:
            raise self._doom
        if self._entry is None:
            self._entry = Entry()
        return self._entry

    def _intent(self, call: Call) -> Intent:
        given, arguments = Call.decode(self._request), None  # The method may have changed its own.
        with suppress(TypeError):
            arguments = from_json(self.values.encode_exact([given.args, given.kwargs]))
        home, cursor = self.address.directory, self.log.cursor
        waiting = [("" if where == home else where, path) for where, path in call.waiting]
        return Intent(
            call.id, cursor.log_id, cursor.seq, call.method, arguments, waiting, call.startup
        )

    def _inner_calls(self, pending: Pending) -> InnerCalls:
        return InnerCalls(pending, self.pending_file, self.values, self.address.directory)

    def _succeed(self, call: Call, value: Any) -> bytes:
        if self._doom:
            raise self._doom
        entry, inner, seq = self._entry, self._inner, self.log.cursor.seq
        if entry is not None and not self._is_dirty:  # Its only event was refused.
            entry = None
        if inner is not None:
            inner.check_complete()
        if entry is not None:
            value = self._pass_through_log(entry, call, value)
        elif inner is not None and inner.pending.steps.took_effect:
            entry = Entry()
            entry.set_reply(self.values, value)
        message = _encode(call, seq + (entry is not None), value, entry is not None)
        try:
            self._record(call.id, entry, inner.pending if inner else None)
        except DiskError as error:
            if inner and inner.pending.steps.took_effect:
                raise Interrupted(inner.pending, DiskFull()) from None
            raise Declined(error) from None
        self._is_dirty = False
        return message

    def _pass_through_log(self, entry: Entry, call: Call, value: Any) -> Any:
        """Enter the reply of a call that emitted. Returns it as a resend would get it back."""
        if type(value) is int and -1e18 < value < 1e18:
            entry.reply = str(value)
            return value
        try:
            entry.reply, is_tagged, value = self.values.encode(value)
        except TypeError as error:
            raise TypeError(
                f"{call.method}() emits, so its reply must be stored: {error}"
            ) from None
        if is_tagged:
            entry.tagged.add(entry.reply)
        return value

    def _fail(self, call: Call, error: BaseException) -> Failed | Interrupted:
        inner, cause = self._inner, error
        if isinstance(self._doom, Diverged | GiveWay | DiskFull | WouldTakeEffect):
            error = self._doom
        if isinstance(error, WouldTakeEffect):
            return Failed(Reply(self.log.cursor.seq, needs_to_write=True).encode())
        took_effect = diverged = False
        if inner is not None:
            if isinstance(error, GiveWay | DiskFull):
                return Interrupted(inner.pending, error)
            try:
                inner.check_complete()
            except Diverged as omission:
                if error is not self._doom:
                    error = Diverged(f"{omission}. It raised {codec.describe(cause)}")
                diverged = True
            took_effect = inner.pending.steps.took_effect
            diverged |= error is self._doom and isinstance(error, Diverged)
            try:
                self._end(inner.pending, error, is_given_up=diverged)
            except DiskError:
                return Interrupted(inner.pending, DiskFull())
        if diverged or isinstance(error, Refusal | Declined):
            return Failed(self.error_reply(error, took_effect))
        return Failed(self.error_reply(error, took_effect, codec.format_traceback(error)), error)

    def _end(self, pending: Pending, error: BaseException, is_given_up: bool) -> None:
        """Record the error of a call whose inner calls took effect."""
        entry = None
        if pending.steps.took_effect:
            entry, error = Entry(), error.error if isinstance(error, Declined) else error
            if isinstance(error, SupervisorError):
                error.maybe_applied = True
            entry.set_error(self.values, error)
            if is_given_up:
                entry.fields["letter"] = dead_letter(pending.intent, self.address.path, error)
        self._record(pending.intent.id, entry, pending)

    def _record(self, call_id: str, entry: Entry | None, pending: Pending | None) -> None:
        if entry is not None:
            line = entry.line(self.values, self.log.cursor.seq + 1, time.time(), call_id)
            if len(line) > codec.MAX_MESSAGE:
                raise codec.too_large("the call's record", line)
            if entry.tagged or entry.fields:
                self.log.upgrade()
            self.log.append(line)
        if pending is not None:
            self._loop.commit()  # Until its record is on disk, the call must stay pending.
            with suppress(OSError):
                self.pending_file.end(pending, sync=entry is None)


def dead_letter(intent: Intent, target: str, cause: BaseException) -> dict[str, Any]:
    return {
        "id": intent.id,
        "sender": intent.waiting[-1][1] if intent.waiting else None,
        "target": target,
        "method": intent.method,
        "arguments": intent.arguments,
        "cause": codec.describe(cause),
    }


def _encode(call: Call, seq: int, value: Any, took_effect: bool) -> bytes:
    try:
        message = codec.dumps((seq, value, None, took_effect, False))  # A `Reply`.
    except Exception as error:
        problem = f"the reply of {call.method}() cannot be pickled: {error}"
        raise Declined(TypeError(problem)) from None
    if len(message) > codec.MAX_MESSAGE:
        raise codec.too_large("the reply", message)
    return message
