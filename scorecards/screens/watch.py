"""`scorecards watch`: the live tree, and a key that kills."""

import os
import signal
import threading
import time
import warnings
from contextlib import suppress
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable, Footer, RichLog

from scorecards import Card, ScorecardError, Scorekeeper
from scorecards.frontend.wording import harmless, label
from scorecards.screens.frame import Frame
from scorecards.servers.children import child_name
from supervisor.errors import SupervisorError

_ROOT = ""
_EVERY = 0.1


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
    """Reads the tree. It blocks while the supervisor is frozen, so it runs in its own thread."""

    def __init__(self, keeper: Scorekeeper, table: str | None) -> None:
        self._keeper, self._wanted = keeper, table
        self.table: str | None = None
        self._cards: dict[str, Card] = {}
        self._listed_at = 0.0
        self._root = Row("supervisor", keeper.supervisor_pid, restarts=0)

    def look(self) -> dict[str, Row]:
        """Each process, by its path in the tree."""
        began = time.monotonic()
        if began - self._listed_at > 1:
            self._list_cards()
            self._listed_at = time.monotonic()
        totals = {}
        for path, card in self._cards.items():
            with suppress(ScorecardError, SupervisorError):  # Its row shows why.
                totals[path] = card.total()
        children = {child.path: child for child in self._keeper.tree.which_children()}
        pid = self._keeper.supervisor_pid  # Any call above may have launched it.
        if pid != self._root.pid:
            restarts, took = (self._root.restarts or 0) + 1, time.monotonic() - began
            self._root = self._root._replace(
                pid=pid, restarts=restarts, downtime=took, last_exit="died"
            )
        rows = {_ROOT: self._root}
        for path in self._cards | children:
            if child := children.get(path):
                own = self._cards.get(path)
                name, game = (own.player, label(own.game)) if own else (path, "")
                last_exit = harmless(child.last_exit or "")
                facts = child.restarts, child.downtime, last_exit
                rows[path] = Row(name, child.pid, child.status, game, totals.get(path), *facts)
        return rows

    def _list_cards(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # They would be drawn over the screen.
            self.table = self._wanted or next(reversed(self._keeper.tables()), None)
            cards = self._keeper.cards(self.table) if self.table else []
        self._cards = {child_name(card.table, card.names[0]): card for card in cards}


class Watch(Frame):
    NEEDS = 78, 16
    CSS = """
    DataTable { height: 1fr; }
    RichLog { height: 10; border: round $foreground 40%; padding: 0 1; scrollbar-size: 0 0; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "kill", "kill -9 the chosen one"),
        Binding("s", "kill_supervisor", "kill -9 the supervisor"),
    ]

    class Seen(Message):
        def __init__(self, rows: dict[str, Row] | Exception) -> None:
            super().__init__()
            self.rows = rows

    def __init__(self, keeper: Scorekeeper, table: str | None = None) -> None:
        super().__init__()
        self.rows: dict[str, Row] = {}
        self.news: list[str] = []
        self._lookout = Lookout(keeper, table)
        self._alive: dict[str, Row] = {}  # Each process as it was last seen running.
        self._failures: set[str] = set()
        self._look_now, self._done = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)

    def compose(self) -> ComposeResult:
        yield from super().compose()
        yield DataTable(cursor_type="row")
        yield RichLog(wrap=True, min_width=40, max_lines=200)
        yield Footer()

    def on_mount(self) -> None:
        self.query_one(RichLog).border_title = "Deaths"
        self.query_one(RichLog).can_focus = False
        widths = {
            "Process": 19,
            "Game": 7,
            "PID": 7,
            "Status": 8,
            "Restarts": 8,
            "Back in": 9,
            "Total": 6,
        }
        for number, (heading, width) in enumerate(widths.items()):
            self.query_one(DataTable).add_column(_cell(number, heading), width=width, key=heading)
        self._thread.start()

    def on_unmount(self) -> None:
        self._done = True
        self._look_now.set()
        self._thread.join(1)

    def action_kill(self) -> None:
        if self.rows:
            self._kill([*self.rows][self.query_one(DataTable).cursor_row])

    def action_kill_supervisor(self) -> None:
        self._kill(_ROOT)

    def on_watch_seen(self, seen: Seen) -> None:
        if isinstance(seen.rows, Exception):
            return self.write("title", harmless(str(seen.rows)))
        name = self._lookout.table
        title = (
            f"Table {name}: {len(seen.rows) - 1} card processes"
            if name
            else "No table yet. Start one with: scorecards new"
        )
        self.write("title", title)
        if seen.rows != self.rows:
            self._report_deaths(seen.rows)
            self._draw(seen.rows)

    def _keep_looking(self) -> None:
        while not self._done:
            try:
                self.post_message(self.Seen(self._lookout.look()))
            except (ScorecardError, SupervisorError) as error:
                self.post_message(self.Seen(error))
            self._look_now.wait(_EVERY)
            self._look_now.clear()

    def _kill(self, path: str) -> None:
        if (row := self.rows.get(path)) and row.pid:
            with suppress(ProcessLookupError):
                os.kill(row.pid, signal.SIGKILL)
            self._look_now.set()

    def _report_deaths(self, rows: dict[str, Row]) -> None:
        for path, row in rows.items():
            old = self._alive.get(path, row)
            if row.status == "failed" and row.last_exit not in self._failures:
                self._failures.add(row.last_exit)
                self._announce(f"{row.name} cannot start: {row.last_exit}")
            if row.status != "running":
                continue
            self._alive[path] = row
            if old.pid != row.pid and row.downtime is not None:
                total = (
                    "" if None in (old.total, row.total) else f", total {old.total} → {row.total}"
                )
                self._announce(
                    f"{row.name} {row.last_exit}: "
                    f"{old.pid} → {row.pid} in {_milliseconds(row.downtime)}{total}"
                )

    def _announce(self, text: str) -> None:
        self.news.append(f"{time.strftime('%H:%M:%S')} {text}")
        self.query_one(RichLog).write(Text(self.news[-1]))

    def _draw(self, rows: dict[str, Row]) -> None:
        table = self.query_one(DataTable)
        chosen = [*self.rows][table.cursor_row] if self.rows else _ROOT
        table.clear()
        for number, (path, row) in enumerate(rows.items(), 1):
            branch = "" if path == _ROOT else "└─ " if number == len(rows) else "├─ "
            back = None if row.downtime is None else _milliseconds(row.downtime)
            cells = branch + row.name, row.game, row.pid, row.status, row.restarts, back, row.total
            table.add_row(*(_cell(column, cell) for column, cell in enumerate(cells)))
        table.move_cursor(row=[*rows].index(chosen) if chosen in rows else 0)
        self.rows = rows


def _cell(column: int, value: object) -> Text:
    text = "" if value is None else str(value)
    return Text(text, justify="left" if column in (0, 1, 3) else "right", overflow="ellipsis")


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms"
