"""The caller's side of a call: send it, and send it again until it has an answer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from errno import EMFILE
from functools import partial
from pathlib import Path
from threading import get_ident
from typing import TYPE_CHECKING, Any

from supervisor import logs
from supervisor._calling import launch as hold
from supervisor._calling.session import Retry, Session
from supervisor._core import codec, context
from supervisor._core.policy import TICK
from supervisor._core.spec import Spec
from supervisor._os import system
from supervisor._os.mailbox import LOST, Mailbox
from supervisor.errors import Deadlock, LogGone, SupervisorError, UnknownChild
from supervisor.server import Server, check_method

if TYPE_CHECKING:
    from supervisor._serving.host import Call, Host

_MAX_MAILBOXES = 4096


class Proxy:
    """Stands for a server: each public method of the server is one of this object."""

    _link: Link
    _cls: type[Server] | None

    def __init__(self, link: Link, cls: type[Server] | None = None) -> None:
        vars(self).update(_link=link, _cls=cls)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._cls is not None:  # Or reading an attribute would quietly give a method.
            check_method(self._cls, name)
        method = vars(self)[name] = partial(self._link.call, name)
        return method

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a proxy only calls its server's methods")

    def __reduce__(self) -> tuple[Any, ...]:
        return Proxy, (self._link,)

    def __repr__(self) -> str:
        return f"<proxy to {self._link.path!r} in {self._link.session.settings.directory}>"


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
        self._idle: list[Mailbox] = []
        self._seq = 0  # The log is known to reach this far.
        self._timeout = session.settings.timeout

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.session, self.path, self.spec, self.log_id)

    def __del__(self) -> None:
        while self._idle:
            self.session.discard(self._idle.pop())

    def call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        host = context.host
        if host is not None and host.thread == get_ident():
            return self._call_from(host, method, args, kwargs)
        return self._send(self.session.new_id(), None, (), method, args, kwargs)

    def pid(self) -> int:
        """The process that serves the log now, started if need be."""
        create = self.spec is not None and self.log_id is None
        pid = int(self.session.ask("pid", self.path, self.spec, create))
        if self.spec is not None:
            self._bind(logs.read_id(self.log_file()))
        return pid

    def log_file(self) -> Path:
        spec: Spec = self.spec or self.session.ask("describe", self.path)[0]
        return Path(spec.log_file(self.session.settings.directory, self.path))

    def _bind(self, log_id: str | None) -> None:
        if log_id is None or self.log_id not in (None, log_id):
            raise LogGone(f"the log of {self.path!r} was removed")
        self.log_id = log_id

    def _call_from(self, host: Host, method: str, args: Any, kwargs: Any) -> Any:
        """A call by a server. It takes its id from the outer call, so it is not doubled with it."""
        assert context.tree is not None
        home, there = context.tree[1].directory, self.session.settings.directory
        target = f"{there}\0{self.path}"
        chain = host.waiting_chain(f"{home}\0{host.path}", target)
        call_id, repeat = host.inner_id(f"{target} {method}", (args, kwargs)) or (
            self.session.new_id(),
            False,
        )
        host.on_wait(None)
        host.may_wait = home == there  # A ring of waits through two trees cannot be seen.
        reached = True
        try:
            # Whatever the first attempt knew of the log died with its process.
            return self._send(call_id, 0 if repeat else None, chain, method, args, kwargs, host)
        except SupervisorError as error:
            reached = bool(error.maybe_applied)
            raise
        finally:
            hold.keep_alive()  # However short the wait: a call may make thousands.
            host.reached_others |= reached
            host.may_wait = True
            host.on_wait(None)

    def _send(
        self,
        call_id: str,
        since: int | None,
        chain: tuple[str, ...],
        method: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        host: Host | None = None,
    ) -> Any:
        """`since` is None until an attempt may have reached the server, then the log's end then."""
        retry = None
        while True:
            request = _encode((call_id, since, chain, method, args, kwargs))
            mailbox = None
            try:
                try:
                    mailbox = self._idle.pop()
                except IndexError:
                    mailbox = self._connect(host)
                known = self._seq
                mailbox.send(request)
                reply = mailbox.wait(TICK) or self.session.await_message(
                    mailbox, self._watch(host, mailbox.peer)
                )
                break
            except LOST as loss:
                # A peer that dies with bytes unread resets the pipe; otherwise it only closes it.
                delivered = mailbox is not None and isinstance(loss, EOFError)
                self._drop(mailbox)
            except BaseException as error:
                if isinstance(error, SupervisorError):
                    error.maybe_applied = since is not None or mailbox is not None
                self._drop(mailbox)
                raise
            if delivered:  # The log may have shrunk since, if an older copy was put in its place.
                since = known if since is None else min(since, known)
            retry = retry or Retry(f"{method}() to {self.path!r}")
            if not retry.wait(self._timeout, delivered):
                raise retry.error(self._last_exit(), maybe_applied=since is not None)
        self._idle.append(mailbox)
        if self.session.tenancy.ended:  # Closed meanwhile, by another thread.
            self.session.shed(0)
        try:
            seq, value = codec.loads(reply)
        except Exception as error:
            raise TypeError(f"the reply of {method}() cannot be unpickled: {error}") from error
        if seq is None:
            raise value.exception()
        self._seq = seq
        return value

    def _drop(self, mailbox: Mailbox | None) -> None:
        if mailbox is not None:
            self.session.discard(mailbox)

    def _connect(self, host: Host | None) -> Mailbox:
        session, create = self.session, self.spec is not None and self.log_id is None
        try:
            mailbox, greeting = session.request(
                "connect", self.path, self.spec, create, check=self._watch(host)
            )
        except LogGone:
            if create:  # It met a start on behalf of some proxy to a removed log.
                raise EOFError from None
            raise
        pid, log_id, seq, self._timeout = greeting
        self._bind(log_id)
        self._seq, mailbox.peer = seq, pid
        session.mailboxes[mailbox] = self._idle
        session.shed(min(system.descriptor_limit() // 4, _MAX_MAILBOXES))
        return mailbox

    def _watch(self, host: Host | None, peer: int | None = None) -> Callable[[], None]:
        """What to do now and then while waiting, for as long as the server is let live."""
        last_cycle: list[str] = []

        def check() -> None:
            nonlocal last_cycle
            try:
                pid, waits_for = self.session.request("nudge", self.path)[1]
                cycle = self._find_cycle(host, waits_for) if host else []
            except (*LOST, UnknownChild):
                return  # A supervisor died, and the mailbox is about to show it.
            except OSError as error:
                if error.errno != EMFILE:
                    raise
                return  # No descriptor is free for a nudge, but the call may be doing well.
            if peer not in (None, pid):  # It died, but some other process holds its pipe open.
                raise EOFError
            # Seen twice, as it is pieced together from several moments. One member gives way.
            if cycle and cycle == last_cycle and cycle[0] == min(cycle):
                raise Deadlock(f"servers wait for each other: {' -> '.join([*cycle, cycle[0]])}")
            last_cycle = cycle

        return check

    def _find_cycle(self, host: Host, waits_for: str | None) -> list[str]:
        """The servers that wait for each other in a ring through this one, if they do."""
        if context.tree is None or context.tree[1].directory != self.session.settings.directory:
            return []
        host.on_wait(self.path)
        ring = [host.path, self.path]
        while waits_for is not None and waits_for not in ring:
            ring.append(waits_for)
            waits_for = self.session.request("nudge", waits_for)[1][1]
        return ring if waits_for == host.path else []

    def _last_exit(self) -> str:
        with suppress(*LOST, SupervisorError):
            for child in self.session.request("list", self.path)[1]:
                if child.path == self.path and child.last_exit:
                    return f"; its last exit: {child.last_exit}"
        return ""


def link_of(proxy: Proxy) -> Link:
    return proxy._link


def _encode(call: Call) -> bytes:
    try:
        request = codec.dumps(call)
    except Exception as error:
        raise TypeError(f"the arguments of {call[3]}() cannot be pickled: {error}") from None
    codec.check_size(request, "the call")
    return request
