"""What a server's code meets when it is replayed outside its tree: no way to a live server."""

import os
from collections.abc import Callable
from threading import get_ident
from typing import Any, NoReturn

from supervisor._calling.session import inside
from supervisor._calling.tree import Tree
from supervisor._core import context
from supervisor._core.spec import ChildInfo, Launch


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError("__init__ and apply() must not call servers: replay would repeat it")


class Runtime:
    """Refuses what a real runtime refuses in a replay."""

    def __init__(self, address: context.Address, beat: Callable[[], None]) -> None:
        self.address, self.thread, self._beat = address, get_ident(), beat

    def runs(self, server: Any) -> bool:
        return False

    def is_in_call(self) -> bool:
        return False

    def note_wait(self, target: str | None = None, starting: object = ()) -> None:
        pass

    def progress(self) -> None:
        self._beat()

    def now(self) -> float:
        raise RuntimeError(context.NO_CLOCK)

    emit = step = cast = cancel = logged_events = call_out = thread_call = end_wait = _refuse


class _Tree(Tree):
    """It asks no supervisor: there may be none, and a question can wake a member."""

    def pid(self, child: object = "") -> int:
        return os.getpid()

    def which_children(self, under: str = "") -> list[ChildInfo]:
        return []

    def _kind_of(self, path: str) -> str:
        return "server"

    _ask = _order = scan = restart = wait = stop = _refuse


def enter(launch: Launch) -> None:
    """Call it before any of the user's code is loaded."""
    context.launch, context.open_tree = launch, lambda: _Tree(inside())
    context.runtime = Runtime(context.Address(str(launch.settings.directory), ""), lambda: None)
