"""Runs one job's method, and is what the server's own code calls meanwhile."""

import _thread
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from supervisor._core import arguments, context, methods, policy
from supervisor._core.context import Address, Send
from supervisor._core.draft import Draft, events_of
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.records import from_json
from supervisor._core.spec import Spec
from supervisor._os import clock
from supervisor._os.deadline import Deadline
from supervisor._os.heartbeat import Heartbeat
from supervisor._serving.call_keys import CallKeys
from supervisor._serving.casts import Casts
from supervisor._serving.inbox import Inbox
from supervisor._serving.inner_calls import InnerCalls
from supervisor._serving.intents import new_pending
from supervisor._serving.job import (
    Declined,
    Dooming,
    GiveWay,
    Interruption,
    Job,
    NoRoom,
    WouldTakeEffect,
)
from supervisor._serving.journal import Journal
from supervisor._serving.replay import Replayer
from supervisor._store.log import LogUnsafe
from supervisor._store.pending import Pending
from supervisor.errors import Deadlock, DiskError, Diverged, NotYet, Refusal, UnknownChild
from supervisor.server import Server, encode_event


class Runtime:
    def __init__(
        self,
        address: Address,
        spec: Spec,
        timeout: float,
        replayer: Replayer,
        keys: CallKeys,
        journal: Journal,
        inbox: Inbox,
        heartbeat: Heartbeat,
    ) -> None:
        self.address, self.replayer, self.journal = address, replayer, journal
        self.runs, self.progress = replayer.is_hosted, heartbeat.progress
        self.thread = threading.get_ident()
        self._values, self._keys, self._timeout = replayer.values, keys, timeout
        self._inbox, self._heartbeat = inbox, heartbeat
        self._casts = Casts(address, spec, replayer, journal)
        self._methods: dict[str, Callable[..., Any]] = {}
        self.compact: Callable[[float], str | None] = lambda since: ""  # Unless it has `keep`.
        self._background: list[threading.Thread] | None = None  # None until it has started.
        self._older_threads: Collection[threading.Thread] = ()  # Than the running call.
        self._waits_abroad = False  # For another tree, where a ring of waits cannot be seen.
        self._is_applying = self._is_in_step = False
        self._job: Job | None = None  # While its method runs.
        self._inner: InnerCalls | None = None
        self._has_thread_calls = False  # Ever. Until then, a call needs no lock.

    def start(self, verified: bool) -> None:
        self._methods = {}
        # An undo starts again, and the threads that calls have started are no background then.
        of_calls = set(threading.enumerate()).difference(self._background or threading.enumerate())
        self.replayer.build(verified)
        self._background = [thread for thread in threading.enumerate() if thread not in of_calls]

    def undo(self) -> None:
        """Take back the events of a call that has no record of them."""
        self.replayer.server.on_stop()
        self.start(verified=True)

    def run(self, job: Job) -> tuple[Any, BaseException | None]:
        """What the method returned, or else what ends the job."""
        call, value = job.call, None
        self._heartbeat.begin(call.task)
        has_threads = self._has_thread_calls or _thread._count()  # `active_count` takes a lock.
        self._older_threads = threading.enumerate() if has_threads else ()
        self._job, self._inner = job, None
        try:
            if job.pending or job.letter or job.doom or call.mode == Mode.DELIVER:
                self._prepare(job)
            method = self._methods.get(call.method) or self.look_up(call.method)
            args, kwargs = call.args, call.kwargs
            if (args or kwargs) and arguments.may_hold_set(job.request):
                args, kwargs = arguments.as_stored(self._values, [args, kwargs])
            try:
                value, error = method(*args, **kwargs), job.doom
            except TypeError as raised:
                mistake = methods.check_arguments(raised, method, call.method, args, kwargs)
                error = Declined(mistake) if mistake else raised
        except LogUnsafe:
            raise
        except BaseException as raised:
            error = raised
        self._job = None
        if self._has_thread_calls:
            with self.journal.lock:  # No thread is still beginning a call for the job after this.
                pass
        if job.doom is not None:
            if isinstance(job.doom, LogUnsafe):
                raise job.doom
            error = job.doom if isinstance(job.doom, Interruption | Declined) else error
        if error is not None and call.mode == Mode.DELIVER:
            self._note_retries(job, error)
        if self._inner is not None:
            error = self._check_steps(job, self._inner, error)
        return value, error

    def look_up(self, name: str) -> Callable[..., Any]:
        if name in (methods.RETRY, methods.DISCARD):
            act = self._casts.retry if name == methods.RETRY else self._casts.discard
            return lambda letter: act(self._job_for(name), letter)
        if name == methods.COMPACT:
            return self.compact
        present = self._keys.present(name)
        try:
            methods.check_method(self.replayer.cls, present, Server)
        except AttributeError as error:
            raise Declined(error) from None
        self._methods[name] = getattr(self.replayer.server, present)
        return self._methods[name]

    def _prepare(self, job: Job) -> None:
        if job.only_reads and (job.letter or job.call.mode == Mode.DELIVER):
            raise WouldTakeEffect
        if job.pending:
            self._inner_calls(job)
        elif job.letter or job.call.since is not None:
            # What comes again may be what killed this server. As a pending call, its deaths count.
            self._inner_calls(job).begin()
        if job.doom:
            raise job.doom

    def _note_retries(self, job: Job, error: BaseException) -> None:
        retries = getattr(self._methods.get(job.call.method), methods.RETRIED, None)
        if retries and retries.covers(error) and not isinstance(error, Declined):
            job.retries = retries
            job.pending = job.pending or self._new_pending(job)  # Its letter is made from that.

    def _check_steps(
        self, job: Job, inner: InnerCalls, error: BaseException | None
    ) -> BaseException | None:
        """The error that stands, given the inner calls."""
        with self.journal.lock:  # No thread of the call is halfway through a note after this.
            self._inner = None
        if isinstance(error, Interruption):
            return error
        if not isinstance(job.doom, Declined):
            try:
                inner.check_complete(error.error if isinstance(error, Declined) else error)
            except Diverged as omission:
                error = Declined(omission)
        is_heard = job.call.mode != Mode.DELIVER and not job.letter
        if error and not (isinstance(error, Refusal) and is_heard):
            inner.look_up(0)  # Its dead letter is to say what it did, and there may be no need.
        if isinstance(error, NotYet) and job.pending and not job.letter:
            job.pending.steps.forget_shared()
        if isinstance(error, NotYet) and job.reached_others:
            bug = RuntimeError("NotYet came after an inner call took effect: raise it before")
            bug.__cause__ = error
            return bug
        if isinstance(error, DiskError) and inner.lacks_room and not job.reached_others:
            no_room = NoRoom(inner.lacks_room, tuple)
            no_room.__cause__ = error
            return no_room
        return error

    # What the server's own code calls: see `context.Runtime`.

    def emit(self, event: Any) -> None:
        job = self._job_for("emit()")
        text, is_tagged, event = encode_event(self._values, event)
        (draft := job.draft_for_effect()).events.append(text)
        if is_tagged:
            draft.tagged.add(text)
        self._is_applying = True
        try:
            self.replayer.server.apply(event)  # As replay will see it.
        except BaseException as error:
            job.doom = error  # The state may be half changed.
            raise
        finally:
            self._is_applying = False

    def now(self) -> float:
        if threading.get_ident() != self.thread:
            thread = threading.current_thread()
            if thread in self._older_threads or thread in (self._background or ()):
                return clock.now()
        elif self._is_applying or self.replayer.is_replaying:
            raise RuntimeError(context.NO_CLOCK)
        with self.journal.lock:
            return job.fix_time() if (job := self._job) else clock.now()

    def step(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        from supervisor._core.functions import Function  # Not in the root: it would slow its forks.

        if self._is_in_step:  # It is part of the outer one.
            return function(*args, **kwargs)
        job = self._job_for("step()")
        work = partial(function, *args, **kwargs)
        own = Function(self._values, work, self.replayer.apart_from_state())
        with Dooming(job):
            if job.only_reads:
                raise WouldTakeEffect
            with self.journal.lock:
                self.journal.commit()  # The world may not hear of state that is not on disk.
            self._is_in_step = True
            try:
                answer = self._inner_calls(job).run_function(own.call, own.run)
            finally:
                self._is_in_step = False
            value, error = own.outcome(answer)
        self.progress()
        if error is not None:
            raise error
        return value

    def cast(self, due: float | None, method: Any, args: Any, kwargs: Any) -> str:
        return self._casts.cast(self._job_for("cast()"), due, method, args, kwargs)

    def cancel(self, timer: str) -> None:
        self._casts.cancel(self._job_for("cancel()"), timer)

    def logged_events(self) -> Iterator[tuple[float, Any]]:
        if self._is_applying or self.replayer.is_replaying:
            raise RuntimeError("apply() must depend on nothing but the state and the event")
        draft, log = (self._job and self._job.draft) or Draft(), self.journal.log
        for text in draft.events[::-1]:
            event = from_json(text)
            yield clock.now(), self._values.decode(event) if text in draft.tagged else event
        for line in log.newest_first():
            self._heartbeat.progress()
            record = log.decode(line)
            for event in reversed(events_of(record, self._values)):
                yield record.time, event

    def is_in_call(self) -> bool:
        return self._job is not None and not self._is_applying

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        if self._is_applying or self.replayer.is_replaying:
            raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")
        if self._is_in_step:
            raise _not_in_a_step("a call to a server")
        outer = self._job.call if self._job else None
        call = call._replace(
            waiting=(*(outer.waiting if outer else ()), self.address[:]),  # A plain tuple is quick.
            startup=outer.startup if outer else self._background is None,
            sender=self.address.path,
            unheard=outer is not None and (outer.unheard or outer.mode == Mode.DELIVER),
        )
        if target in call.waiting:
            ring = " -> ".join(path for _, path in (*call.waiting, target))
            cycle = Deadlock(f"a cycle of calls: {ring}")
            cycle.maybe_applied = False
            raise cycle
        with self.journal.lock:
            self.journal.commit()  # No other server may hear of state that is not on disk.
        send = partial(self._wait_for, target, send)
        return self._call_for(self._job, target, call, send) if self._job else send(call, None)

    def thread_call(
        self, target: Address, call: Call, send: Send
    ) -> tuple[Call | Reply, Callable[[int], None] | None, Callable[[Reply], Reply]]:
        """A thread that a call has started gives its calls the same ids in each rerun."""
        self._has_thread_calls = True  # Before it looks at `_job`: see `run`.
        with self.journal.lock:
            job, thread = self._job, threading.current_thread()
            if job is None or thread in (self._background or ()):
                return call, None, _unchanged
            is_shared = thread in self._older_threads
            if is_shared and isinstance(job.doom, NoRoom):  # That would end a worker's loop.
                refusal = DiskError("the running call waits for room on a disk")
                refusal.maybe_applied = job.is_rerun  # An earlier run may have sent it.
                raise refusal
            if not is_shared or isinstance(job.doom, LogUnsafe):
                job.check_doom()
            with Dooming(job):
                self.journal.commit()
            if job.only_reads:
                return call._replace(mode=Mode.READ), None, partial(_check_read, job)
            inner = self._inner_calls(job)
            call = self._name_thread_call(job, inner, target, call)
        with Dooming(job):
            if reply := inner.old_thread_reply(call, send):  # It may wait, so it holds no lock.
                return reply, None, _unchanged
        with self.journal.lock:
            if self._inner is not inner:  # The call has ended without waiting for its thread.
                return call, None, _unchanged
            step = inner.begin_thread_call(target, call, is_shared)

        def before_sending(seq: int) -> None:
            nonlocal step
            with self.journal.lock, Dooming(job):
                if self._inner is inner:
                    step = inner.send_thread_call(step, seq)

        def tell(reply: Reply) -> Reply:
            with self.journal.lock, suppress(NoRoom), Dooming(job):
                if self._inner is inner:
                    return inner.end_thread_call(step, call, send, reply)
            return reply

        return call._replace(reached=step.reached), before_sending, tell

    def _name_thread_call(self, job: Job, inner: InnerCalls, target: Address, call: Call) -> Call:
        return call._replace(
            id=(call_id := inner.thread_call_id(target, call)),
            since=0 if job.is_rerun else None,
            sender=self.address.path,
            attempt=inner.attempt_at(call_id),
            unheard=job.call.unheard or job.call.mode == Mode.DELIVER,
        )

    def note_wait(self, target: str | None = None, starting: Collection[str] = ()) -> None:
        if self._background is not None and not self._waits_abroad:
            self._heartbeat.progress()
        if target is not None:
            self._inbox.report_wait(target, is_stuck=context.ANY_SERVER in starting)
        if starting and self._job and self._job.pending:
            self._inbox.read_ahead()
            if self._inbox.find(GiveWay(starting).is_for):
                raise GiveWay(starting)

    def end_wait(self) -> None:
        self._inbox.report_wait(None)

    def _wait_for(
        self, target: Address, send: Send, call: Call, before_sending: Callable[[int], None] | None
    ) -> Reply:
        self._waits_abroad = target.directory != self.address.directory
        try:
            return send(call, before_sending)
        finally:
            self.note_wait()  # However short the wait: a call may make thousands.
            self._waits_abroad = False

    def _call_for(self, job: Job, target: Address, call: Call, send: Send) -> Reply:
        job.check_doom()
        with Dooming(job):
            if job.only_reads:
                return _check_read(job, send(call._replace(mode=Mode.READ), None))
            if job.pending and job.pending.has_died:
                send = partial(self._send_when_known, target, send)
            return self._inner_calls(job).call(target, call, send)

    def _send_when_known(
        self, target: Address, send: Send, call: Call, before_sending: Callable[[int], None] | None
    ) -> Reply:
        """A child that was added at run time is unknown until its program has added it again."""
        for _ in Deadline(self._timeout).tries(policy.TICK):
            with suppress(UnknownChild):
                reply = send(call, before_sending)
                if target.path or reply.failure is None:  # Else a look-up has failed.
                    return reply
            self.progress()
        return send(call, before_sending)

    def _job_for(self, what: str) -> Job:
        if threading.get_ident() != self.thread:
            raise RuntimeError(f"{what} must be called on the thread that runs the call")
        if (job := self._job) is None or self._is_applying:
            raise RuntimeError(f"{what} belongs in a call: not in __init__, apply() or a hook")
        if self._is_in_step:
            raise _not_in_a_step(what)
        job.check_doom()
        return job

    def _inner_calls(self, job: Job) -> InnerCalls:
        with self.journal.lock:
            if self._inner is None:
                job.is_rerun = (
                    bool(job.pending or job.letter or job.was_parked) or job.call.since is not None
                )
                job.pending = job.pending or self._new_pending(job)
                home = self.address.directory
                self._inner = InnerCalls(job.pending, self.journal, self._values, home)
            return self._inner

    def _new_pending(self, job: Job) -> Pending:
        return new_pending(job, self.address, self.journal.log, self._values, self._keys)


def _not_in_a_step(what: str) -> RuntimeError:
    return RuntimeError(f"a rerun skips a step's function, so {what} belongs after the step")


def _check_read(job: Job, reply: Reply) -> Reply:
    if reply.needs_to_write:
        job.doom = WouldTakeEffect()
        raise job.doom
    return reply


def _unchanged(reply: Reply) -> Reply:
    return reply
