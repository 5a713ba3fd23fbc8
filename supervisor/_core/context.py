"""What this process is to a tree, if it is part of one. The layers meet in these protocols."""

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, overload

from supervisor._core.letters import DeadLetter
from supervisor._core.messages import Call, Reply
from supervisor._core.spec import ChildInfo, Launch

S = TypeVar("S")

ANY_SERVER = ""  # In place of a path: one that waits its turn to start may wait for any other.
NO_CLOCK = "__init__ and apply() must not read the clock: put now() in the event, in the call"


class Address(NamedTuple):
    directory: str
    path: str


class Target(NamedTuple):
    """What a proxy's method stands for."""

    address: Address
    method: str
    on_demand: bool


# Sends a call. Before each attempt it tells the hook how far the target's log is known to reach.
Send = Callable[[Call, Callable[[int], None] | None], Reply]


class Link(Protocol):
    """The way to one server."""

    async def send(self, waiter: Any, call: Call) -> Reply: ...
    def send_from(
        self, runtime: "Runtime | None", call: Call, before_sending: Callable[[int], None] | None
    ) -> Reply: ...


class Runtime(Protocol):
    """A server's process, as its own code and its proxies see it."""

    address: Address
    thread: int  # The one that runs calls.

    def runs(self, server: object) -> bool: ...
    def is_in_call(self) -> bool: ...
    def progress(self) -> None: ...
    def emit(self, event: Any) -> None: ...
    def now(self) -> float: ...
    def step(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any: ...
    def cast(self, due: float | None, method: Any, args: Any, kwargs: Any) -> str: ...
    def cancel(self, timer: str) -> None: ...
    def logged_events(self) -> Iterator[tuple[float, Any]]: ...

    def call_out(self, target: Address, call: Call, send: Send) -> Reply:
        """Make a call to another server, or give an order, as a step of the running call."""

    def thread_call(
        self, target: Address, call: Call, send: Send
    ) -> tuple[Call | Reply, Callable[[int], None] | None, Callable[[Reply], Reply]]:
        """For another thread: the call to send or its old reply, and what comes before and after.

        Those are `before_sending`, and what a new reply must pass.
        """

    def note_wait(self, target: str | None = None, starting: Collection[str] = ()) -> None:
        """Another process keeps this one waiting.

        With `target`, this one has just looked for that server's answer in vain. `starting` are
        those who are not up yet, of that server and those it waits for in turn.
        """

    def end_wait(self) -> None: ...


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
    def members(self, family: str) -> list[str]: ...
    def scan(self, family: str, method: str, *args: Any) -> Iterator[tuple[str, Any]]: ...
    def dead_letters(self) -> list[DeadLetter]: ...
    def retry(self, letter: DeadLetter) -> None: ...
    def discard(self, letter: DeadLetter) -> None: ...
    def restart(self) -> None: ...
    def close(self) -> None: ...
    def stop(self) -> None: ...


launch: Launch | None = None  # Set in every process of a tree,
open_tree: Callable[[], Tree] | None = None  # with the way to reach it,
link_to: Callable[[str], Link] | None = None  # and the server at a path in it.
runtime: Runtime | None = None  # Set in a server's process.
