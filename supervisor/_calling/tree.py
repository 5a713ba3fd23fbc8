"""`Tree`, which manages a tree that runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, overload, runtime_checkable

from supervisor._calling import letters
from supervisor._calling.child_paths import check_path, find_family, member_path
from supervisor._calling.link import Link
from supervisor._calling.proxy import Proxy, link_of
from supervisor._calling.session import Session, inside
from supervisor._calling.specs import (
    Child,
)
from supervisor._calling.waiting import own_runtime
from supervisor._core import messages
from supervisor._core.codec import Failure
from supervisor._core.context import Address, Send
from supervisor._core.letters import DeadLetter
from supervisor._core.messages import Call, Description, Mode, Reply
from supervisor._core.methods import DISCARD, RETRY
from supervisor._core.spec import ChildInfo, Spec, is_within, join
from supervisor._store import layout, scanning
from supervisor._store.directory import check_in_place
from supervisor._store.index import Index
from supervisor.errors import (
    ChildExists,
    EraseRefused,
    NotRunning,
    StartError,
    UnknownChild,
)

S = TypeVar("S")


@runtime_checkable
class Addable(Protocol):
    """A `Child` or a `Supervisor`."""

    def check_unlisted(self) -> None: ...
    def to_spec(self) -> Spec: ...


class Tree:
    """A running tree, which lives while some program has it open. Threads may share it.

    A child's path is its name after those of the supervisors above it, without the root's:
    `"ann"`, `"pair/a"`.
    """

    def __init__(self, session: Session, source: Addable | None = None) -> None:
        self._session, self._source = session, source

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, (self._session,)

    def __repr__(self) -> str:
        return f"<tree in {self.directory}>"

    @property
    def directory(self) -> Path:
        return self._session.settings.directory

    @overload
    def proxy(self, path: str, cls: type[S]) -> S: ...
    @overload
    def proxy(self, path: str) -> Any: ...
    def proxy(self, path: str, cls: Any = None) -> Any:
        """A proxy to a server. Give its class, and type checkers take the proxy for one."""
        session = self._session
        may_share = session.client.is_in_child and isinstance(path, str)
        if may_share and (shared := _proxy_inside(path, cls)) is not None:
            return shared
        known = session.client.spec.find(path := check_path(path))
        if not (known and known.is_member) and (kind := self._kind_of(path)) != "server":
            raise TypeError(f"{path!r} is a {kind}; only a server has a proxy")
        return Proxy(Link(session, path), cls)

    @overload
    def on_demand(self, child: Child, cls: type[S], *, log_id: str | None = None) -> S: ...
    @overload
    def on_demand(self, child: Child, *, log_id: str | None = None) -> Any: ...
    def on_demand(self, child: Child, cls: Any = None, *, log_id: str | None = None) -> Any:
        """A proxy to a server under the root that starts with its first call, and may sleep.

        Without `log_id`, the first call creates the log if there is none. With it, calls raise
        `LogGone` unless that very log is there.
        """
        if not child.is_server or child.restart != "permanent":
            raise TypeError(f"{child.name!r}: only a permanent server can start on demand")
        child.check_unlisted()
        spec = child.to_spec(on_demand=True)
        self._session.on_demand[child.target] = spec
        link = Link(self._session, spec.name, spec, log_id)
        self._session.links_on_demand[spec.name] = link
        return Proxy(link, cls)

    def pid(self, child: object = "") -> int:
        """The PID of a child, given by path or proxy, once it is ready. By default, the root's."""
        if isinstance(child, Proxy):
            return link_of(child).pid()
        if child == "":
            return self._session.root_pid()
        request, under = self._session.about(messages.GetPid, check_path(child))
        try:
            return int(self._session.ask(request, under))
        except ChildExists:  # It asks about a name, which has passed to another child.
            return int(self._session.ask(request._replace(spec=None), under))

    def start_child(self, child: Addable, *, under: str = "") -> int:
        """Add a child to the root, or to the supervisor at `under`. Returns its PID when ready."""
        if not isinstance(child, Addable):
            raise TypeError(f"a child must be a Child or a Supervisor, not {child!r}")
        child.check_unlisted()
        spec = child.to_spec()
        path = join(check_path(under), spec.name)
        if path in self._session.added:  # A new supervisor must know that the name is taken.
            with suppress(UnknownChild):
                self._describe(path)
        pid = int(self._order(messages.StartChild, path, spec))
        self._remember(path, spec)
        return pid

    def terminate_child(self, path: str) -> None:
        """Stop a child. It stays stopped until `restart_child`."""
        self._order(messages.TerminateChild, path)

    def restart_child(self, path: str) -> int:
        """Start a stopped or failed child. Returns its PID when it is ready."""
        return int(self._order(messages.RestartChild, path))

    def delete_child(self, path: str) -> None:
        """Free the name of a stopped child. Its log is kept."""
        self._order(messages.DeleteChild, path)
        self._forget(path)

    def sleep_child(self, path: str) -> None:
        """Have an `on_demand` child give up its process until its next call, if it has one."""
        self._ask(messages.SleepChild, path)

    def which_children(self, under: str = "") -> list[ChildInfo]:
        """Every descendant of the root, or of the supervisor at `under`, each after its parent."""
        found = []
        for child in self._session.ask(messages.ListChildren(), check_path(under)):
            found.append(child)
            if (added := self._session.added.get(child.path)) and added.kind != "server":
                with suppress(UnknownChild):
                    self._describe(child.path)  # Its name may have passed to another.
            if child.kind in ("supervisor", "family") and child.pid is not None:
                with suppress(NotRunning, StartError, UnknownChild):  # It ended just now.
                    found += self.which_children(child.path)
        return found

    def members(self, family: str) -> list[str]:
        """The names of a family's members that have a log. This wakes none."""
        find_family(self._session.client.spec, family)
        check_in_place(self._session.settings)
        # By the files, since a program that has made no call since a deploy has the old spec.
        family = layout.read_if_sound(self.directory).present_path(family)
        return scanning.member_names(Index.of_family(self.directory, family).logs)

    def erase(self, path: str) -> None:
        """Remove a family's member for good: its log, the files beside it, its timers and keys.

        Its due casts and its interrupted call are finished first. Raises `EraseRefused` if that
        takes over one timeout, or while it holds a dead letter. Calls to it then raise `Erased`.
        """
        path, runtime = member_path(self._session.client.spec, path), own_runtime()
        if runtime and runtime.address == Address(str(self.directory), path):
            raise EraseRefused(
                "a member cannot erase itself, as its own call would have to end first; have a "
                "program or another server do it"
            )
        self._order(messages.EraseChild, path)

    def compact(self, path: str = "") -> list[str]:
        """Cut all that `keep` allows, at or under the path. Returns the paths whose logs were cut.

        If one cannot be cut, the others still are, and then this raises `SupervisorError`.
        """
        from supervisor._calling import compacting  # Few programs need it.

        return compacting.compact(self, check_path(path))

    def scan(self, family: str, method: str, *args: Any) -> Generator[tuple[str, Any], None, None]:
        """Each member's name and its reply to a method that only reads, in no order.

        This wakes none: their logs are replayed in another process, with the running tree's code.
        """
        from supervisor._calling import scan  # Only now: most programs never scan.

        return scan.replies(scan.prepare(self._session, check_path(family), method, args))

    def dead_letters(self) -> list[DeadLetter]:
        """The casts and calls that were given up, oldest first. This wakes no server."""
        check_in_place(self._session.settings)
        return letters.read(self.directory, self._session.client.spec)

    def retry(self, letter: DeadLetter) -> None:
        """Resume an unfinished call and wait for its end, or send a failed cast again.

        If it fails again it is still a dead letter, and this does not raise.
        """
        self._tell_holder(letter, RETRY)

    def discard(self, letter: DeadLetter) -> None:
        self._tell_holder(letter, DISCARD)

    def restart(self) -> None:
        """Replace every process, so that this program's code is loaded. All proxies carry on.

        The gate first checks that the code fits every listed server's and member's log. If it
        does not, this raises `StartError`, and the old processes serve on.
        """
        self._session.restart(self._source.to_spec() if self._source else None)

    def wait(self) -> None:
        """Until the tree is stopped or closed, replace its root whenever that dies or freezes.

        Raises `GaveUp` if the tree does.
        """
        self._session.wait()

    def close(self) -> None:
        """Let go of the tree. If no other program has it open, return once it has ended."""
        if not self._session.client.is_in_child:  # A child has no hold, and shares its session.
            self._session.close()

    def stop(self) -> None:
        """End the tree for every program."""
        self._session.stop()

    def _tell_holder(self, letter: DeadLetter, method: str) -> None:
        known = self._session.links_on_demand.get(letter.holder)
        link = Link(self._session, letter.holder, known and known.spec, known and known.log_id)
        try:
            link.call(method, letter.id)
        except UnknownChild as error:
            if self._session.client.spec.is_retired(letter.holder):
                raise UnknownChild(
                    f"{letter.holder!r} holds this letter, and is retired: list it again first"
                ) from error
            raise UnknownChild(
                f"{letter.holder!r} holds this letter, and is unknown just now: "
                "add that child again, or keep a proxy to it from on_demand"
            ) from error

    def _ask(self, kind: type[messages.Request], path: object) -> Any:
        return self._session.ask(*self._session.about(kind, check_path(path)))

    def _kind_of(self, path: str) -> str:
        """A server's call may branch on whether the child exists, so this is one of its steps."""

        def send(step: object, before_sending: object) -> Reply:
            try:
                spec, listed = self._describe(path)
            except UnknownChild as error:
                return Reply(0, failure=Failure.of(error))
            if spec.kind == "server" and not listed:
                self._remember(path, spec)
            return Reply(0, spec.kind)

        if (runtime := own_runtime()) and runtime.is_in_call():
            return str(self._as_step("Describe", path, send))
        return str(send(None, None).result())

    def _as_step(self, what: str, path: str, send: Send) -> Any:
        step, runtime = Call(self._session.new_id(), what, (path,), {}), own_runtime()
        root = Address(str(self.directory), "")
        return (runtime.call_out(root, step, send) if runtime else send(step, None)).result()

    def _describe(self, path: str) -> Description:
        """The child that has this name now, which need not be the one that was added here."""
        if path in self._session.added:
            try:
                return self._ask(messages.BringBack, path)  # type: ignore[no-any-return]
            except ChildExists:
                self._forget(path)
        return self._ask(messages.Describe, path)  # type: ignore[no-any-return]

    def _order(self, kind: type[messages.Order], path: str, spec: Spec | None = None) -> Any:
        """One that a server gives is a step of its call, and so is not repeated with it."""
        session = self._session
        request, under = session.about(kind, check_path(path), spec)

        def send(step: Call, before_sending: Callable[[int], None] | None) -> Reply:
            if step.mode == Mode.READ:
                return Reply(0, needs_to_write=True)
            if before_sending:
                before_sending(0)
            order = request._replace(token=step.id, resent=step.since is not None)
            return Reply(0, session.ask(order, under), took_effect=True)

        return self._as_step(kind.__name__, path, send)

    def _remember(self, path: str, spec: Spec) -> None:
        if spec.restart != "temporary":
            self._session.added[path] = spec

    def _forget(self, path: str) -> None:
        for added in self._session.added.copy():
            if is_within(added, path):
                self._session.added.pop(added, None)


def this_tree() -> Tree:
    """In a child, whether server or function: the tree that it runs in."""
    return Tree(inside())


@lru_cache(256)
def link_inside(path: str) -> Link:
    """A child's way to a listed server or a member. Its proxies share it, and so its mailboxes."""
    link = Link(inside(), path)
    link.keeps_to_its_log = False
    return link


@lru_cache(256)
def _proxy_inside(path: str, cls: Any) -> Proxy | None:
    """To a listed server or a member. Methods ask for their proxies anew in each call."""
    tree = inside().client.spec
    known = tree.find(path := tree.present_path(check_path(path)))
    return Proxy(link_inside(path), cls) if known and known.kind == "server" else None


def resolve(directory: str | os.PathLike[str]) -> Path:
    try:
        return Path(directory).expanduser().resolve()
    except FileNotFoundError:
        raise StartError(f"{directory} is relative to a directory that was deleted") from None
