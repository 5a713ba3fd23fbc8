"""`Supervisor`, which describes a tree and starts it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from supervisor._calling.session import Session
from supervisor._calling.specs import (
    ONLY_LISTED,
    Child,
    Family,
    check_choice,
    check_count,
    check_name,
    check_seconds,
    old_paths,
)
from supervisor._calling.tree import Tree, resolve
from supervisor._core import places, policy
from supervisor._core.fingerprint import checksum
from supervisor._core.spec import Settings, Spec, Strategy
from supervisor.errors import (
    StartError,
)


class Supervisor:
    """Children to start in order, and what to do when one dies.

    With more than `max_restarts` restarts in `max_seconds`, the supervisor gives up: it stops its
    children and ends. By default it never does. `retired` has the paths, from the root, of listed
    servers and families that are dropped on purpose.
    """

    def __init__(
        self,
        children: Iterable[Child | Family | Supervisor] = (),
        *,
        name: str = "supervisor",
        strategy: Strategy = "one_for_one",
        max_restarts: int | None = None,
        max_seconds: float = 5.0,
        retired: str | Iterable[str] = (),
    ) -> None:
        check_name(name)
        check_choice("strategy", strategy, Strategy)
        check_count("max_restarts", max_restarts, 0)
        check_seconds("max_seconds", max_seconds)
        self.children = tuple(children)
        self.name, self.strategy = name, strategy
        self.max_restarts, self.max_seconds = max_restarts, max_seconds
        names = set()
        for child in self.children:
            _check_child(child)
            if child.name in names:
                raise ValueError(f"two children of {name!r} are named {child.name!r}")
            names.add(child.name)
        self.retired = old_paths("retired", retired)
        places.check_claims(*_old_paths_in(self))

    def to_spec(self) -> Spec:
        children = tuple(child.to_spec() for child in self.children)
        return Spec(
            "".join(self.name),
            "supervisor",
            checksum([(child.name, child.identity) for child in children]),
            children=children,
            strategy=self.strategy,
            max_restarts=self.max_restarts,
            max_seconds=self.max_seconds,
            retired=self.retired,
        )

    def check_unlisted(self) -> None:
        """Raise unless it may be added to a running tree."""
        if self.retired:
            raise TypeError(f"{self.name!r}: {ONLY_LISTED}")
        for child in self.children:
            child.check_unlisted()

    def start(
        self,
        directory: str | os.PathLike[str],
        *,
        timeout: float | None = None,
        preload: Iterable[str] = (),
        max_live: int | None = None,
        testing: bool = False,
        replace: bool = False,
    ) -> Tree:
        """Start the directory's tree, or join it if it runs and has the same children.

        A running call may make no progress for 60 s, and a stopped process is replaced after 5 s;
        a `timeout` sets both limits. The `preload` modules are imported once, before any fork.
        Past `max_live` processes, idle `on_demand` children sleep. Faults can be armed only in a
        tree started with `testing`. These four are the launcher's to choose; a program that joins
        gets the tree as it is.

        With `replace`, an open tree is restarted with these children, this code and these options.
        The gate comes first, as in `Tree.restart`.
        """
        if os.name != "posix":
            raise StartError("a supervision tree needs fork and Unix sockets; on Windows, use WSL")
        if timeout is not None:
            check_seconds("timeout", timeout)
        limits = timeout or policy.TIMEOUT, timeout or policy.CALL_TIMEOUT
        check_count("max_live", max_live, 1)
        modules = (preload,) if isinstance(preload, str) else tuple(preload)
        settings = Settings(resolve(directory), *limits, modules, max_live, testing)
        places.check_not_listed(spec := self.to_spec())
        session = Session(spec, settings)
        session.open(replace)
        return Tree(session, self)


def _check_child(child: object) -> None:
    if not isinstance(child, Child | Family | Supervisor):
        raise TypeError(f"a child must be a Child, a Family or a Supervisor, not {child!r}")


def _old_paths_in(child: Child | Family | Supervisor) -> tuple[list[str], list[str]]:
    """Those that are given as `formerly`, and as `retired`."""
    if not isinstance(child, Supervisor):
        return [*child.formerly], []
    formerly, retired = [], [*child.retired]
    for below in map(_old_paths_in, child.children):
        formerly += below[0]
        retired += below[1]
    return formerly, retired
