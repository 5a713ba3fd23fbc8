"""The tree's processes as they are now, their deaths in words, and a way to kill one."""

import os
import signal
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from scorecards.card import Card
from scorecards.errors import ScorecardError, shown
from scorecards.frontend.wording import harmless, label
from scorecards.keeper import Scorekeeper
from scorecards.servers.children import child_name
from scorecards.table import Table
from supervisor.errors import SupervisorError

ROOT = ""  # The supervisor's path.


class Row(NamedTuple):
    name: str
    pid: int | None
    status: str = "running"
    game: str = ""
    total: int | None = None
    restarts: int | None = None
    downtime: float | None = None
    last_exit: str = ""


class Lookout:
    """Reads the tree, and keeps one table's processes awake: by default the newest table's.

    A look blocks while the supervisor is frozen, so give it a thread.
    """

    def __init__(self, keeper: Scorekeeper, table: str | None) -> None:
        self._keeper, self._wanted = keeper, table
        self.table: str | None = None
        self._cards: dict[str, Card] = {}
        self._table: Table | None = None
        self._listed_at = 0.0
        self._root = Row("supervisor", keeper.supervisor_pid, restarts=0)

    def look(self) -> dict[str, Row]:
        """Each process, by its path: the supervisor, the cards, their table, and any others."""
        began = time.monotonic()
        if began - self._listed_at > 1:
            self._list_cards()
            self._listed_at = time.monotonic()
        known = self._wake()
        children = {child.path: child for child in self._keeper.tree.which_children()}
        pid = self._keeper.supervisor_pid  # Any call above may have launched it.
        if pid != self._root.pid:
            restarts, took = (self._root.restarts or 0) + 1, time.monotonic() - began
            self._root = self._root._replace(
                pid=pid, restarts=restarts, downtime=took, last_exit="died"
            )
        rows = {ROOT: self._root}
        for path in known | children:
            if child := children.get(path):
                name, game, total = known.get(path, (path, "", None))
                facts = child.restarts, child.downtime, harmless(child.last_exit or "")
                rows[path] = Row(name, child.pid, child.status, game, total, *facts)
        return rows

    def _wake(self) -> dict[str, tuple[str, str, int | None]]:
        """Returns the name, game and total of each. The row of one that cannot start shows why."""
        known = {}
        for path, card in self._cards.items():
            total = None
            with suppress(ScorecardError, SupervisorError):
                total = card.total()
            known[path] = card.player, label(card.game), total
        if self._table:
            path = child_name(self._table.name)
            known[path] = path, "", None
            with suppress(ScorecardError, SupervisorError):
                if self._table.log_path.exists():  # Starting it would write one.
                    _ = self._table.pid
        return known

    def _list_cards(self) -> None:
        catalog = self._keeper.catalog.quiet  # A warning would be drawn over a screen.
        self.table = self._wanted or next(reversed(catalog.tables()), None)
        stored = catalog.cards(self.table) if self.table else []
        self._table = self._keeper.table(self.table) if stored else None
        cards = map(self._keeper.card_of, stored)
        self._cards = {child_name(card.table, card.names[0]): card for card in cards}


class Deaths:
    """Tells what has happened between one look and the next."""

    def __init__(self) -> None:
        self._alive: dict[str, Row] = {}  # Each process as it was last seen running.
        self._failures: set[str] = set()

    def news(self, rows: dict[str, Row]) -> list[str]:
        found = []
        for path, row in rows.items():
            old = self._alive.get(path, row)
            if row.status == "failed" and row.last_exit not in self._failures:
                self._failures.add(row.last_exit)
                found.append(f"{row.name} cannot start: {row.last_exit}")
            if row.status != "running":
                continue
            self._alive[path] = row
            if old.pid != row.pid and row.downtime is not None:
                back = f"{old.pid} → {row.pid} in {milliseconds(row.downtime)}"
                if None not in (old.total, row.total):
                    back += f", total {old.total} → {row.total}"
                found.append(f"{row.name} {row.last_exit}: {back}")
        return found


class Panel:
    """A table's processes, and the latest of their deaths."""

    def __init__(self, keeper: Scorekeeper, table: str | None) -> None:
        self._lookout, self._deaths = Lookout(keeper, table), Deaths()
        self.news: deque[str] = deque(maxlen=5)  # Newest first.

    def look(self) -> dict[str, Row]:
        self.news.extendleft(self._deaths.news(rows := self._lookout.look()))
        return rows


def kill(keeper: Scorekeeper, path: str) -> int:
    """`kill -9` the process that has this path in the tree now, and return its PID."""
    if path == ROOT:
        pid = keeper.supervisor_pid
    else:
        running = {child.path: child.pid for child in keeper.tree.which_children() if child.pid}
        if path not in running:
            there = ", ".join(running) or "only the supervisor"
            raise ScorecardError(f"no process is running as {shown(path)}; the tree has {there}")
        pid = running[path]
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    return pid


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"
