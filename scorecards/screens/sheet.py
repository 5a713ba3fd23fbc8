"""The drawn score sheet: as many players' columns as fit, and a cursor on one box."""

from collections.abc import Mapping

from rich.text import Text
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from scorecards.frontend.rows import Row
from scorecards.frontend.view import View

TITLES = 16  # Columns for the rows' titles, and the least and the most for a player.
NARROWEST, _WIDEST = 7, 14


class ScoreSheet(Static):
    class Clicked(Message):
        def __init__(self, box: str) -> None:
            super().__init__()
            self.box = box

    def __init__(self) -> None:
        super().__init__()
        self.seats = range(0)  # Those that have a column.
        self._rows: list[Row] = []

    def show(
        self,
        view: View,
        room: tuple[int, int],
        seat: int | None,
        choices: Mapping[str, int],
        cursor: str | None,
    ) -> None:
        """`choices` are what the dice would give in the boxes of `seat`."""
        count = min(len(view.seats), max(1, (room[0] - TITLES) // NARROWEST))
        first = min((seat or 0) // count * count, len(view.seats) - count)
        self.seats = range(first, first + count)
        width = max(NARROWEST, min(_WIDEST, (room[0] - TITLES) // count))
        self._rows = view.rows[-max(1, room[1] - 1) :]  # Greed's first turns make way.

        lines = [Text(" " * TITLES)]
        for n in self.seats:
            has_left = view.seats[n].has_left
            style = "bold reverse" if n == seat else "dim strike" if has_left else "bold"
            lines[0] += _fitted(view.seats[n].player, style, width)
        for row in self._rows:
            is_chosen = row.box is not None and row.box == cursor
            line = Text(style="on grey30" if is_chosen else "bold" if row.is_sum else "")
            line.append(f"{'›' if is_chosen else ' '}{row.title}".ljust(TITLES))
            for n in self.seats:
                cell, style = row.cells[n], "dim" if row.values[n] is None else ""
                if n == seat and row.box is not None and row.box in choices:
                    cell, style = (
                        f"+{choices[row.box]}",
                        "bold green" if choices[row.box] else "dim",
                    )
                line += _fitted(cell if len(cell) < width else cell.split()[-1], style, width)
            lines.append(line)
        self.update(Text("\n", no_wrap=True).join(lines))

    def on_click(self, event: Click) -> None:
        if 0 < event.y <= len(self._rows) and (box := self._rows[event.y - 1].box):
            self.post_message(self.Clicked(box))


def _fitted(text: str, style: str, width: int) -> Text:
    cell = Text(text, style)
    cell.truncate(width - 1, overflow="ellipsis")
    return Text(" " * (width - cell.cell_len)) + cell
