"""A program's requests to the supervisors of one tree."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary, finalize

from supervisor._calling import launch as hold
from supervisor._calling.lifetime import Tenancy
from supervisor._core import codec, context, policy
from supervisor._core.policy import TICK
from supervisor._core.spec import Request, Settings, Spec, join
from supervisor._os import system
from supervisor._os.mailbox import LOST, Mailbox
from supervisor.errors import NotRunning, SupervisorError, Unanswered

_ORDERS = ("start", "restart", "terminate", "delete")
_CHECK_EVERY = 4  # Ticks between two looks at the other side, while waiting.

_sessions: "WeakValueDictionary[str, Session]" = WeakValueDictionary()


class Retry:
    """Paces the attempts at one request, and ends them by time: a storm of kills is no limit."""

    def __init__(self, what: str) -> None:
        self._what, self._last_loss, self._lost_time, self._losses = what, monotonic(), 0.0, 0

    def wait(self, timeout: float, delivered: bool = False) -> bool:
        """Pause before the next attempt. False means that there should be none."""
        window = policy.resend_window(timeout, delivered)
        # An attempt that lasted longer than a hang was waiting its turn, and is not to blame.
        self._lost_time += min(monotonic() - self._last_loss, window / 2)
        self._last_loss, self._losses = monotonic(), self._losses + 1
        if self._lost_time >= window:
            return False
        # A call that was never read hurries, to get ahead of one that may be killing the server.
        hold.pause(min(policy.backoff(self._losses - 1), timeout / 20 if delivered else 0.01))
        return True

    def error(self, cause: str = "", maybe_applied: bool = True) -> Unanswered:
        error = Unanswered(f"{self._what} got no answer in {self._losses} attempts{cause}")
        error.maybe_applied = maybe_applied
        return error


class Session:
    """Safe to share between threads. A fork or an unpickled copy reconnects when it is used."""

    def __init__(self, spec: Spec, settings: Settings, token: str = "") -> None:
        self.tenancy = Tenancy(spec, settings)
        self.added: dict[str, Spec] = {}  # Children added at run time, to bring them back.
        self._token = token or os.urandom(8).hex()
        self._reset()
        _sessions[self._token] = self
        finalize(self, self.tenancy.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.tenancy.spec, self.settings, self._token, dict(self.added))

    def _reset(self) -> None:
        self.new_id = map(f"{os.urandom(8).hex()}-{{}}".format, count()).__next__
        self.mailboxes: dict[Mailbox, list[Mailbox]] = {}  # Each, with the list it idles in.
        self._supervisors: dict[str, int] = {}  # The PID that each was last seen with.

    @property
    def settings(self) -> Settings:
        return self.tenancy.settings

    def open(self) -> None:
        """Start or join the tree, and wait until its listed children are ready."""
        try:
            self._boot(fresh=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.tenancy.close()
        self.shed(0)

    def stop(self) -> None:
        with suppress(NotRunning):
            self.ask("stop")
        self.close()

    def restart(self, spec: Spec | None) -> None:
        with self.tenancy.lock:
            self.tenancy.spec = spec or self.tenancy.spec
            while True:
                with suppress(NotRunning):
                    self.ask("replace")
                if self.tenancy.relaunch():
                    return self._boot(fresh=False)

    def root_pid(self) -> int:
        while system.is_doomed(pid := self.tenancy.root().pid):
            hold.pause(0.001)
        return pid

    def ask(self, verb: str, path: str = "", spec: Spec | None = None, create: bool = False) -> Any:
        """Put a request about a child to its supervisor, through any deaths on the way."""
        token, resent, retry = self.new_id(), False, None
        if context.host and verb in _ORDERS:
            # An order given inside a call may have been carried out before that call was run again.
            token, resent = context.host.inner_id(f"{verb} {path}", ()) or (token, resent)
            context.host.reached_others = True
        while True:
            try:
                pipe, root, request = self._prepare(verb, path, spec, create)
                request, resent = request._replace(token=token, resent=resent), True
                return self._exchange(pipe, request, root.knock)
            except LOST:
                retry = retry or Retry(f"the request {verb!r} about {path!r}")
            if not retry.wait(self.settings.timeout):
                raise retry.error()

    def request(
        self,
        verb: str,
        path: str,
        spec: Spec | None = None,
        create: bool = False,
        check: Callable[[], object] | None = None,
    ) -> tuple[Mailbox, Any]:
        """One attempt at a request. Returns the pipe that it went over, and the answer."""
        pipe, root, request = self._prepare(verb, path, spec, create)
        return pipe, self._exchange(pipe, request, check or root.knock)

    def await_message(self, pipe: Mailbox, check: Callable[[], object]) -> bytes:
        """Wait as long as it takes, but call `check` now and then, which may raise."""
        ticks = 0
        while (message := pipe.wait(TICK)) is None:
            hold.keep_alive()
            if ticks % _CHECK_EVERY == 0:
                try:
                    check()
                except (*LOST, SupervisorError):
                    if (message := pipe.wait(0)) is not None:
                        break
                    raise
            ticks += 1
        return message

    def shed(self, keep: int) -> None:
        """Close idle mailboxes, oldest first, until no more than this many are open."""
        for mailbox, idle in self.mailboxes.copy().items() if len(self.mailboxes) > keep else ():
            with suppress(ValueError):  # It is in use.
                idle.remove(mailbox)
                self.discard(mailbox)
            if len(self.mailboxes) <= keep:
                break

    def discard(self, mailbox: Mailbox) -> None:
        self.mailboxes.pop(mailbox, None)
        mailbox.close()

    def _prepare(
        self, verb: str, path: str, spec: Spec | None, create: bool
    ) -> tuple[Mailbox, hold.Hold, Request]:
        """Walk a new pipe down to the child's supervisor, and word the request for it."""
        root = self.tenancy.root()
        pipe, here, pid = root.knock(), "", root.pid
        *parents, name = path.split("/")
        self._bring_back(here, pid)
        for parent in parents:
            here = join(here, parent)
            pid = self._exchange(pipe, Request("descend", parent, self.added.get(here)), root.knock)
            self._bring_back(here, pid)
        return pipe, root, Request(verb, name, spec or self.added.get(path), create)

    def _exchange(self, pipe: Mailbox, request: Request, check: Callable[[], object]) -> Any:
        message = codec.dumps(request)
        codec.check_size(message, "the child's spec")
        pipe.send(message)
        answer = codec.loads(self.await_message(pipe, check))
        if isinstance(answer, SupervisorError):
            raise answer
        return answer

    def _boot(self, fresh: bool) -> None:
        retry = None
        while True:
            root = self.tenancy.root(fresh)
            with suppress(*LOST):
                self._exchange(root.knock(), Request("boot"), root.knock)
                return self._bring_back("", root.pid)
            retry = retry or Retry("the request to start the tree")
            if not retry.wait(self.settings.timeout):
                raise retry.error()

    def _bring_back(self, parent: str, pid: int) -> None:
        """Tell a new supervisor of the added children that no proxy's call would wake."""
        if self._supervisors.get(parent) == pid:
            return
        self._supervisors[parent] = pid  # First, as each request below comes through here.
        try:
            for path, spec in self.added.copy().items():
                if spec.kind != "server" and path.rpartition("/")[0] == parent:
                    with suppress(SupervisorError):
                        self.request("describe", path)
        except BaseException:
            self._supervisors.pop(parent, None)
            raise


@cache
def inside() -> Session:
    """The session with the tree that this process belongs to."""
    if context.tree is None:
        raise NotRunning("this process is not part of a tree")
    spec, settings = context.tree
    return _unpickle(spec, settings, f"inside {settings.directory}", {})


def _unpickle(spec: Spec, settings: Settings, token: str, added: dict[str, Spec]) -> Session:
    session = _sessions.get(token) or Session(spec, settings, token)
    session.added = added | session.added
    return session


def _after_fork() -> None:
    for session in _sessions.values():
        for idle in session.mailboxes.values():
            idle.clear()
        session.tenancy.after_fork()
        session._reset()


os.register_at_fork(after_in_child=_after_fork)
