"""`scorecards watch`: the live tree, and a key that kills."""

import threading
import time
from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import DataTable, Footer, RichLog

from scorecards import ScorecardError, Scorekeeper
from scorecards.frontend.processes import ROOT, Deaths, Lookout, Row, kill, milliseconds
from scorecards.frontend.wording import harmless
from scorecards.screens.frame import Frame
from supervisor.errors import SupervisorError

_EVERY = 0.1


class Watch(Frame):
    NEEDS = 78, 16
    CSS = """
    DataTable { height: 1fr; scrollbar-size: 0 0; }
    RichLog {
        height: 40%; max-height: 10;
        border: round $foreground 40%; padding: 0 1; scrollbar-size: 0 0;
    }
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
        self._keeper, self._lookout, self._deaths = keeper, Lookout(keeper, table), Deaths()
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
        self._kill(ROOT)

    def on_watch_seen(self, seen: Seen) -> None:
        if isinstance(seen.rows, Exception):
            return self.write("title", harmless(str(seen.rows)))
        name = self._lookout.table
        title = (
            f"Table {name}: {len(seen.rows)} processes"
            if name
            else "No table yet. Start one with: scorecards new"
        )
        self.write("title", title)
        if seen.rows != self.rows:
            for death in self._deaths.news(seen.rows):
                self._announce(death)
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
        def kill_it() -> None:
            with suppress(ScorecardError, SupervisorError):  # It is down already, as its row shows.
                kill(self._keeper, path)
            self._look_now.set()

        # It asks the supervisor, which may be frozen.
        threading.Thread(target=kill_it, daemon=True).start()

    def _announce(self, text: str) -> None:
        self.news.append(f"{time.strftime('%H:%M:%S')} {text}")
        self.query_one(RichLog).write(Text(self.news[-1]))

    def _draw(self, rows: dict[str, Row]) -> None:
        table = self.query_one(DataTable)
        chosen = [*self.rows][table.cursor_row] if self.rows else ROOT
        table.clear()
        for number, (path, row) in enumerate(rows.items(), 1):
            branch = "" if path == ROOT else "└─ " if number == len(rows) else "├─ "
            back = None if row.downtime is None else milliseconds(row.downtime)
            cells = branch + row.name, row.game, row.pid, row.status, row.restarts, back, row.total
            table.add_row(*(_cell(column, cell) for column, cell in enumerate(cells)))
        table.move_cursor(row=[*rows].index(chosen) if chosen in rows else 0)
        self.rows = rows


def _cell(column: int, value: object) -> Text:
    text = "" if value is None else str(value)
    return Text(text, justify="left" if column in (0, 1, 3) else "right", overflow="ellipsis")
