"""What this process is to a tree, if it is part of one. The layers meet in these protocols."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from supervisor._core.messages import Call, Reply
from supervisor._core.spec import ChildInfo, Launch

S = TypeVar("S")


class Address(NamedTuple):
    directory: str
    path: str


# Sends a call. Before each attempt it tells the hook how far the target's log is known to reach.
Send = Callable[[Call, Callable[[int], None] | None], Reply]


class Host(Protocol):
    """A server's process, as its own code and its proxies see it."""

    address: Address
    thread: int  # The one that runs calls.

    def runs(self, server: object) -> bool: ...
    def progress(self) -> None: ...
    def emit(self, event: Any) -> None: ...
    def logged_events(self) -> Iterator[tuple[float, Any]]: ...

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        """Make a call to another server, or give an order, as a step of the running call."""

    def note_wait(self, target: str | None = None, is_starting: bool = False) -> None:
        """Another process keeps this one waiting: a supervisor, or the server at this path.

        `is_starting` says that this server, or one that it waits for in turn, is not up yet.
        """


class Tree(Protocol):
    """`supervisor.tree.Tree`, as a server sees it."""

    @property
    def directory(self) -> Path: ...
    @overload
    def proxy(self, path: str, cls: type[S]) -> S: ...
    @overload
    def proxy(self, path: str) -> Any: ...
    @overload
    def on_demand(self, child: Any, cls: type[S], *, log_id: str | None = None) -> S: ...
    @overload
    def on_demand(self, child: Any, *, log_id: str | None = None) -> Any: ...
    def pid(self, child: object = "") -> int: ...
    def start_child(self, child: Any, *, under: str = "") -> int: ...
    def terminate_child(self, path: str) -> None: ...
    def restart_child(self, path: str) -> int: ...
    def delete_child(self, path: str) -> None: ...
    def sleep_child(self, path: str) -> None: ...
    def which_children(self, under: str = "") -> list[ChildInfo]: ...
    def restart(self) -> None: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...


launch: Launch | None = None  # Set in every process of a tree,
open_tree: Callable[[], Tree] | None = None  # with the way to reach it,
way_to: Callable[[str], Send] | None = None  # and the server at a path in it.
host: Host | None = None  # Set in a server's process.
