"""The caller's side of a call: send it, and send it again until it has an answer."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import get_ident
from typing import Any

from supervisor import logs
from supervisor._calling.deadlock import CycleFinder
from supervisor._calling.pool import Idle
from supervisor._calling.session import Session
from supervisor._calling.waiting import BLOCKING, Waiter, await_message, complete, own_runtime
from supervisor._core import context, keys, messages, resend
from supervisor._core.context import Address
from supervisor._core.messages import PARKED, Activity, Call, Greeting, Reply
from supervisor._core.policy import TICK
from supervisor._core.resend import Loss, Resends
from supervisor._core.spec import Spec, join
from supervisor._os import clock
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._store import overruns, paths
from supervisor.errors import Deadlock, LogGone, SupervisorError, UnknownChild

_STALE = 10.0  # Seconds. Well under the shortest `keep`.


class Link:
    """One proxy's mailboxes, and what it knows of its server.

    A call has a mailbox to itself, and one that ends early closes it. So a reply can reach only
    the call that asked for it, and threads need no lock.
    """

    def __init__(
        self, session: Session, path: str, spec: Spec | None = None, log_id: str | None = None
    ) -> None:
        self.session, self.path, self.spec = session, path, spec
        self.log_id = log_id  # Once known, no other log will do.
        self.address = Address(str(session.settings.directory), path)
        self.keeps_to_its_log = True
        self.next_nudge = Deadline(0)  # One nudge does for all the calls that wait.
        self._idle = Idle()
        self._seq = 0  # The log is known to reach this far,
        self._heard_at = 0.0  # and that was learnt no earlier than this.
        self._cut = 0, 0.0  # As the last greeting gave it.
        self._timeout = session.settings.timeout

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.session, self.path, self.spec, self.log_id)

    @property
    def present_path(self) -> str:
        """A deploy may have moved a listed server or a family since this link was made."""
        return self.path if self.spec else self.session.client.spec.present_path(self.path)

    def new_call(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return Call.first(
            self.session.new_id(), method, args, kwargs, keys.current(), clock.monotonic()
        )

    def call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        call = self.new_call(method, args, kwargs)
        if context.runtime is None:
            return complete(self.send(BLOCKING, call)).result()
        return self._call_from(context.runtime, call).result()

    async def call_in_loop(self, waiter: Waiter, call: Call) -> Any:
        if context.runtime is None:
            return (await self.send(waiter, call)).result()
        return (await self._send_from_thread(context.runtime, waiter, call)).result()

    async def send(
        self,
        waiter: Waiter,
        call: Call,
        runtime: context.Runtime | None = None,
        before_sending: Callable[[int], None] | None = None,
    ) -> Reply:
        """`runtime` is the server that waits for it."""
        resends, watch, first = None, None, call
        if (now := clock.monotonic() + clock.skipped()) - self._heard_at > _STALE:
            self._refresh()
        overran: list[str] = []
        while True:
            mailbox, known = None, 0
            try:
                request = call.encode()
                if (mailbox := self._idle.take()) is None:
                    watch = watch or _Watch(self, waiter, runtime)
                    mailbox = await self._connect(waiter, watch)
                if call.since is not None and first.since is None and call.sent_at > self._cut[1]:
                    # It is younger than the cut, though this link had been idle since before.
                    request = call._replace(since=max(call.since, self._cut[0])).encode()
                known = self._seq
                if before_sending:
                    before_sending(known)
                mailbox.send(request)
                is_blocking = waiter is BLOCKING  # Then a second coroutine would only cost time.
                message = mailbox.wait(TICK) if is_blocking else await waiter.receive(mailbox, TICK)
                while not message:
                    if message == PARKED:  # It has run and done no harm, so it starts afresh.
                        resends = None
                    watch = watch or _Watch(self, waiter, runtime)
                    message = await await_message(waiter, mailbox, partial(watch.check, mailbox))
                break
            except LOST as error:
                # A peer that dies with bytes unread resets the pipe; otherwise it only closes it.
                read_at = known if mailbox is not None and isinstance(error, EOFError) else None
                _close(mailbox)
            except BaseException as error:
                _close(mailbox)
                if isinstance(error, SupervisorError):
                    is_sent = mailbox is not None
                    if is_sent and watch and isinstance(error, Deadlock):
                        is_sent = await watch.may_have_begun(call)
                    error.maybe_applied = call.since is not None or is_sent
                raise
            watch = watch or _Watch(self, waiter, runtime)
            resends = resends or Resends(call.since)
            before = overran
            overran = overruns.read(self.session.settings.directory, self.present_path)
            if call.task in overran:
                raise resend.overran(call.method, self.path)
            loss = Loss(watch.clock.elapsed(), self._timeout, read_at, excused=overran != before)
            resends = resends.after(loss)
            if resends.pause is None:
                what = f"{call.method}() to {self.path!r}"
                raise resends.error(what, await self._last_exit(waiter))
            reached = call.reached if read_at is None else min(call.reached, read_at)
            call = call._replace(since=resends.since, reached=reached)
            if resends.pause:
                await waiter.sleep(resends.pause)
        self._heard_at = now
        return self._finish(call.method, mailbox, message)

    def pid(self) -> int:
        """The process that serves the log now, started if need be."""
        pid = int(self.session.ask(*self._about(messages.GetPid)))
        if self.spec is not None:
            self._bind(logs.read_id(self.log_file()))
        return pid

    def log_file(self) -> Path:
        spec = self.spec or self.session.ask(*self._about(messages.BringBack)).spec
        return self.session.settings.directory / paths.log_of(self.present_path, spec.log)

    def send_from(
        self,
        runtime: context.Runtime | None,
        call: Call,
        before_sending: Callable[[int], None] | None,
    ) -> Reply:
        try:
            return complete(self.send(BLOCKING, call, runtime, before_sending))
        finally:
            if runtime is not None:
                runtime.end_wait()

    def _call_from(self, runtime: context.Runtime, call: Call) -> Reply:
        if runtime.thread == get_ident():
            return runtime.call_out(self.address, call, partial(self.send_from, runtime))
        return complete(self._send_from_thread(runtime, BLOCKING, call))

    async def _send_from_thread(
        self, runtime: context.Runtime, waiter: Waiter, call: Call
    ) -> Reply:
        def send(call: Call, before_sending: Callable[[int], None] | None) -> Reply:
            return self.send_from(own_runtime(), call, before_sending)  # Any thread may use it.

        named, before_sending, tell = runtime.thread_call(self.address, call, send)
        if isinstance(named, Reply):
            return named
        try:
            reply = await self.send(waiter, named, None, before_sending)
        except Exception as error:
            tell(Reply.of_error(error))
            raise
        return tell(reply)

    def _refresh(self) -> None:
        """A resend says how far the log reached. A cut must not soon pass that, so ask anew."""
        spec = self.spec or self.session.client.spec.find(self.present_path)
        may_be_cut = spec is None or spec.keep is not None  # One added at run time is not listed.
        while may_be_cut and (mailbox := self._idle.take()):
            mailbox.close()

    def _about(self, kind: type[messages.Request]) -> tuple[messages.Request, str]:
        create = self.spec is not None and self.log_id is None
        return self.session.about(kind, self.path, self.spec, create)

    def _bind(self, log_id: str | None) -> None:
        if log_id is None or self.log_id not in (None, log_id):
            raise LogGone(f"the log of {self.path!r} was removed")
        self.log_id = log_id if log_id and self.keeps_to_its_log else None

    async def _connect(self, waiter: Waiter, watch: "_Watch") -> Mailbox:
        request, under = self._about(messages.Connect)
        greeting: Greeting
        try:
            mailbox, greeting = await self.session.attempt(waiter, request, under, watch.check)
        except LogGone:
            if request.create:  # It met a start on behalf of some proxy to a removed log.
                raise EOFError from None
            raise
        self._bind(greeting.log_id)
        self._seq, self._timeout, mailbox.peer = greeting.seq, greeting.timeout, greeting.pid
        self._cut = greeting.cut
        self.session.pool.add(mailbox, self._idle)
        return mailbox

    def _finish(self, method: str, mailbox: Mailbox, message: bytes) -> Reply:
        try:
            reply = Reply.decode(message)
        except Exception as error:
            raise TypeError(f"the reply of {method}() cannot be unpickled: {error}") from error
        self._seq = reply.seq
        self._idle.append(mailbox)
        if self.session.client.ended:  # Closed meanwhile, by another thread.
            self.session.pool.shed(0)
        return reply

    async def _last_exit(self, waiter: Waiter) -> str:
        with suppress(*LOST, SupervisorError):
            under = (path := self.present_path).rpartition("/")[0]
            for child in (await self.session.attempt(waiter, messages.ListChildren(), under))[1]:
                if child.path == path and child.last_exit:
                    return f"; its last exit: {child.last_exit}"
        return ""


class _Watch:
    """What one call does now and then while it waits, for as long as the server is let live."""

    def __init__(self, link: Link, waiter: Waiter, runtime: context.Runtime | None) -> None:
        self.clock = Deadline()
        self._link, self._waiter = link, waiter
        # A ring of waits through two trees cannot be seen.
        self._runtime = (
            runtime if runtime and runtime.address.directory == link.address.directory else None
        )
        self._cycles = CycleFinder(runtime.address.path if runtime else "", link.present_path)

    async def check(self, mailbox: Mailbox | None = None) -> None:
        self.clock.elapsed()
        # Until a call has a mailbox, a nudge only shows that the root lives, so any one will do.
        shared = self._link.session if mailbox is None else self._link
        if self._runtime is None and not shared.next_nudge.passed():
            return
        shared.next_nudge = Deadline(2 * TICK)
        try:
            activity = await self._nudge(path := self._link.present_path)
            if self._runtime:
                starting = await self._cycles.check(activity, self._nudge)
                self._runtime.note_wait(path, starting)
        except (*LOST, UnknownChild):
            return  # A supervisor died, and the mailbox is about to show it.
        if mailbox is not None and mailbox.peer != activity.pid:
            self._link.next_nudge = Deadline(0)
            raise EOFError  # It died, but some other process holds its pipe open.

    async def may_have_begun(self, call: Call) -> bool:
        """In a cycle, once the call's mailbox is closed: a server never begins such a call."""
        with suppress(*LOST, SupervisorError, NoDescriptor):
            activity = await self._nudge(self._link.present_path)
            is_its_own = activity.task == call.task or activity.waiting.has_put_off
            return is_its_own or not self._cycles.is_still_in_cycle(activity)
        return True

    async def _nudge(self, path: str) -> Activity:
        """From the top down, as a request to a supervisor that has no process would wait."""
        under, activity = "", Activity()
        for name in path.split("/"):
            _, activity = await self._link.session.attempt(
                self._waiter, messages.Nudge(name), under
            )
            if activity.pid is None:
                break
            under = join(under, name)
        return activity


def _close(mailbox: Mailbox | None) -> None:
    if mailbox is not None:
        mailbox.close()
