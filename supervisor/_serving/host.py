"""Runs one call on the server object, and is what the server's own code calls meanwhile."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from supervisor._core import methods, policy
from supervisor._core.context import Address, Send
from supervisor._core.entry import Entry, events_of, outcome_of
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.records import from_json
from supervisor._core.spec import Spec
from supervisor._os.deadline import Deadline
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.casts import Casts
from supervisor._serving.history import History
from supervisor._serving.inner import (
    DiskFull,
    GiveWay,
    InnerCalls,
    WouldTakeEffect,
    digest_arguments,
)
from supervisor._serving.instance import Instance
from supervisor._serving.outcomes import Declined, Interrupted, Outcomes, Run, encode_reply
from supervisor._serving.recorder import Recorder
from supervisor._store import paths
from supervisor._store.log import LogUnsafe
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.errors import Deadlock, DiskError, Diverged, KeyReused, UnknownChild
from supervisor.server import Server, encode_event


class Surroundings(Protocol):
    """What a call needs from the loop that runs it."""

    timeout: float

    def commit(self) -> None: ...
    def report_wait(self, target: str | None) -> None: ...
    def has_call(self, wanted: Callable[[Call], bool]) -> bool: ...


class Host:
    def __init__(
        self,
        address: Address,
        spec: Spec,
        instance: Instance,
        recorder: Recorder,
        pending_file: PendingFile,
        heartbeat: Heartbeat,
        loop: Surroundings,
    ) -> None:
        self.address, self.instance, self.pending_file = address, instance, pending_file
        self.log, self.values, self.runs = instance.log, instance.values, instance.is_hosted
        self.history = History(instance, recorder, heartbeat.beat)
        self.outcomes = Outcomes(
            address.path, self.log, self.values, recorder, self.history, pending_file, loop.commit
        )
        self._casts = Casts(address, spec, instance, recorder, self._entry_for)
        self.cast, self.cancel = self._casts.cast, self._casts.cancel
        self.progress, self.thread = heartbeat.progress, threading.get_ident()
        self._heartbeat, self._loop = heartbeat, loop
        self._methods: dict[str, Callable[..., Any]] = {}
        self._background: list[threading.Thread] | None = None  # None until it has started.
        self._waits_abroad = False  # For another tree, where a ring of waits cannot be seen.
        self._is_applying = False
        self._is_dirty = False  # The state holds events that are in no record.
        # Of the call that is running:
        self._call: Call | None = None
        self._request = b""
        self._run: Run | None = None
        self._thread_calls: tuple[Call | None, dict[str, Iterator[int]]] = None, {}

    def start(self, verified: bool) -> None:
        self._methods, self._is_dirty = {}, False
        # An undo starts again, and the threads that calls have started are no background then.
        of_calls = set(threading.enumerate()).difference(self._background or threading.enumerate())
        self.instance.build(verified)
        self._background = [thread for thread in threading.enumerate() if thread not in of_calls]

    def undo(self) -> None:
        """Take back the events of a call that did not return."""
        if self._is_dirty:
            self.instance.server.on_stop()
            self.start(verified=True)

    def run(self, call: Call, request: bytes, rerun: Pending | None = None) -> bytes:
        """The reply. A record is appended, and perhaps not yet synced."""
        self._heartbeat.begin(call.id)
        self._call, self._request, self._run = call, request, None
        try:
            if rerun or call.mode == Mode.DELIVER:
                self._prepare(call, rerun)
            method = self._methods.get(call.method) or self.look_up(call.method)
            try:
                value = method(*call.args, **call.kwargs)
            except TypeError as error:
                mistake = methods.check_arguments(
                    error, method, call.method, call.args, call.kwargs
                )
                if mistake:
                    raise Declined(mistake) from None
                raise
            self._call = None
            if self._run is None:
                return encode_reply(call, self.log.cursor.seq, value, False)
            message = self.outcomes.succeed(self._run, value)
        except (LogUnsafe, Interrupted):
            raise
        except BaseException as error:
            self._call = None
            raise self.outcomes.fail(self._run or Run(call, request), error) from None
        self._is_dirty = False
        return message

    def recall(self, call: Call) -> bytes | None:
        """The reply to a call that has taken effect before."""
        try:
            record = self.history.record_of(call)
        except KeyReused as error:
            return self.outcomes.error_reply(error)
        if record is None:
            return None
        try:
            return encode_reply(call, self.log.cursor.seq, outcome_of(record, self.values), True)
        except Exception as error:
            return self.outcomes.error_reply(error, took_effect=True)

    def inner_calls(self, pending: Pending) -> InnerCalls:
        return InnerCalls(pending, self.pending_file, self.values, self.address.directory)

    def look_up(self, name: str) -> Callable[..., Any]:
        if name in (methods.RETRY, methods.DISCARD):
            return self._casts.retry if name == methods.RETRY else self._casts.discard
        try:
            methods.check_method(self.instance.cls, name, Server)
        except AttributeError as error:
            raise Declined(error) from None
        self._methods[name] = getattr(self.instance.server, name)
        return self._methods[name]

    # What the server's own code calls: see `context.Host`.

    def emit(self, event: Any) -> None:
        entry = self._entry_for("emit()", True)
        text, is_tagged, event = encode_event(self.values, event)
        entry.events.append(text)
        if is_tagged:
            entry.tagged.add(text)
        self._is_applying = self._is_dirty = True
        try:
            self.instance.server.apply(event)  # As replay will see it.
        except BaseException as error:
            self._running().doom = error  # The state may be half changed.
            raise
        finally:
            self._is_applying = False

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        if self._is_applying or self.instance.is_replaying:
            raise RuntimeError("apply() must depend on nothing but the state and the event")
        entry = self._run.entry if self._call and self._run else Entry()
        for text in entry.events[::-1]:
            event = from_json(text)
            yield time.time(), self.values.decode(event) if text in entry.tagged else event
        for line in self.log.newest_first():
            self._heartbeat.progress()
            record = self.log.decode(line)
            for event in reversed(events_of(record, self.values)):
                yield record.time, event

    def is_in_call(self) -> bool:
        return self._call is not None and not self._is_applying

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        if self._is_applying or self.instance.is_replaying:
            raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")
        outer = self._call
        call = call._replace(
            waiting=(*(outer.waiting if outer else ()), self.address[:]),  # A plain tuple is quick.
            startup=outer.startup if outer else self._background is None,
        )
        if target in call.waiting:
            ring = " -> ".join(path for _, path in (*call.waiting, target))
            cycle = Deadlock(f"a cycle of calls: {ring}")
            cycle.maybe_applied = False
            raise cycle
        self._loop.commit()  # No other server may hear of state that is not on disk.
        self._waits_abroad = target.directory != self.address.directory
        try:
            return self._step(self._running(), target, call, send) if outer else send(call, None)
        finally:
            self.note_wait()  # However short the wait: a call may make thousands.
            self._waits_abroad = False
            self._loop.report_wait(None)

    def name_thread_call(self, target: Address, call: Call) -> Call:
        """A thread that a call has started gives its calls the same ids in each rerun."""
        outer, run = self._call, self._run
        if outer is None or threading.current_thread() in (self._background or ()):
            return call
        arguments = digest_arguments(self.values, call.args, call.kwargs)
        what = f"{outer.id} {target.path} {call.method} {arguments}"
        with _counting:
            if self._thread_calls[0] is not outer:
                self._thread_calls = outer, defaultdict(count)
            number = next(self._thread_calls[1][what])
        is_rerun = outer.since is not None or (run and run.is_orphan)
        return call._replace(id=paths.digest(f"{what} {number}"), since=0 if is_rerun else None)

    def note_wait(self, target: str | None = None, starting: Collection[str] = ()) -> None:
        if self._background is not None and not self._waits_abroad:
            self._heartbeat.progress()
        if target is not None:
            self._loop.report_wait(target)
        is_in_step = self._call and self._run and self._run.inner
        if starting and is_in_step and self._loop.has_call(GiveWay(starting).is_for):
            raise GiveWay(starting)

    def _running(self) -> Run:
        if self._run is None:
            assert self._call is not None
            self._run = Run(self._call, self._request)
            self._casts.begin("")
        return self._run

    def _prepare(self, call: Call, rerun: Pending | None) -> None:
        run = self._running()
        if rerun:
            run.inner, run.is_orphan = self.inner_calls(rerun), rerun.is_resumed
            self._casts.begin(rerun.intent.cast_prefix)
        elif call.since is not None:
            # A cast that comes again may be what killed this server, and its sender too. As a
            # pending call, its deaths are counted here.
            run.inner = self.inner_calls(Pending(self._intent(run)))
            with suppress(OSError, DiskError):
                self.pending_file.begin(run.inner.pending)

    def _step(self, run: Run, target: Address, call: Call, send: Send) -> Reply:
        if run.doom:
            raise run.doom
        try:
            if run.call.mode == Mode.READ:
                if (reply := send(call._replace(mode=Mode.READ), None)).needs_to_write:
                    raise WouldTakeEffect
                return reply
            run.inner = run.inner or self.inner_calls(Pending(self._intent(run)))
            return run.inner.call(
                target, call, self._patiently(target, send) if run.is_orphan else send
            )
        except (Diverged, GiveWay, DiskFull, WouldTakeEffect) as error:
            run.doom = error
            raise

    def _patiently(self, target: Address, send: Send) -> Send:
        """A child that was added at run time is unknown until its program has added it again."""

        def send_when_known(call: Call, before_sending: Callable[[int], None] | None) -> Reply:
            for _ in Deadline(self._loop.timeout).tries(policy.TICK):
                with suppress(UnknownChild):
                    reply = send(call, before_sending)
                    if target.path or reply.failure is None:  # Else a look-up has failed.
                        return reply
                self.progress()
            return send(call, before_sending)

        return send_when_known

    def _entry_for(self, what: str, takes_effect: bool) -> Entry:
        if threading.get_ident() != self.thread:
            raise RuntimeError(f"{what} must be called on the thread that runs the call")
        if self._call is None or self._is_applying:
            raise RuntimeError(f"{what} belongs in a call: not in __init__, apply() or a hook")
        run = self._running()
        if takes_effect and run.call.mode == Mode.READ:
            run.doom = WouldTakeEffect()
        if run.doom:
            raise run.doom
        return run.entry

    def _intent(self, run: Run) -> Intent:
        call, arguments = run.as_given(), None
        with suppress(TypeError):
            arguments = self.values.tag([list(call.args), call.kwargs], unshared=True)
        home, cursor = self.address.directory, self.log.cursor
        return Intent(
            call.id,
            cursor.log_id,
            cursor.seq,
            call.method,
            arguments,
            [("" if where == home else where, path) for where, path in call.waiting],
            call.startup,
            self.address.path.rpartition("/")[2],
            call.mode,
            call.key,
            None if call.key is None else self.history.key_field(call),
            self._casts.fix_prefix(),
        )


_counting = threading.Lock()
