"""The drawn score sheet: as many players' columns as fit, and a cursor on one cell."""

from collections.abc import Mapping

from rich.text import Text
from textual.events import Click
from textual.message import Message
from textual.widgets import Static

from scorecards.frontend.rows import Row
from scorecards.frontend.view import View

Where = str | int  # A row: its box, or in Greed the number of its turn.

TITLES = 16  # Columns for the rows' titles, and the least and the most for a player.
NARROWEST, _WIDEST = 7, 14
_LISTED = 4


class ScoreSheet(Static):
    class Clicked(Message):
        """`seat` is None on a row's title, and `where` on a name or a sum."""

        def __init__(self, seat: int | None, where: Where | None) -> None:
            super().__init__()
            self.seat, self.where = seat, where

    def __init__(self) -> None:
        super().__init__()
        self._seats = range(0)  # Those that have a column.
        self._rows: list[Row] = []
        self._width = NARROWEST

    def show(
        self,
        view: View,
        rows: list[Row],
        room: tuple[int, int],
        cursor: tuple[int | None, Where | None],
        choices: Mapping[str, int],
    ) -> None:
        """`cursor` is a seat and a row. `choices` are what the dice would give in its boxes."""
        seat, where = cursor
        self._choose_columns(len(view.seats), room[0] - TITLES, seat)
        self._choose_rows(rows, max(2, room[1] - 1), where)
        lines = [Text(" " * TITLES)]
        for n in self._seats:
            has_left = view.seats[n].has_left
            style = "bold reverse" if n == seat else "dim" if has_left else "bold"
            lines[0] += self._fitted(view.seats[n].player, style + " strike" * has_left)
        for row in self._rows:
            is_chosen = where is not None and row.where == where
            line = Text(style="on grey30" if is_chosen else "bold" if row.is_sum else "")
            line.append(f"{'›' if is_chosen else ' '}{row.title}".ljust(TITLES))
            for n in self._seats:
                cell, style = row.cells[n], "dim" if row.values[n] is None else ""
                if n == seat and row.box is not None and row.box in choices:
                    points = choices[row.box]
                    cell, style = f"+{points}", "bold green" if points else "dim"
                elif n == seat and is_chosen and row.values[n] is not None:
                    style = "bold reverse yellow"
                line += self._fitted(cell if len(cell) < self._width else cell.split()[-1], style)
            lines.append(line)
        self.update(Text("\n", no_wrap=True).join(lines))

    def others(self, view: View) -> str:
        """The totals of those who have no column, from the next seat on."""
        seats = [*view.seats[self._seats.stop :], *view.seats[: self._seats.start]]
        lines = [f"{seat.total:>5}  {seat.player}" for seat in seats]
        if len(lines) > _LISTED:
            lines[_LISTED - 1 :] = [f"       and {len(lines) - _LISTED + 1} more"]
        return "\n".join(lines)

    def on_click(self, event: Click) -> None:
        column = (event.x - TITLES) // self._width
        if column < len(self._seats) and event.y <= len(self._rows):
            seat = self._seats[column] if column >= 0 else None
            where = self._rows[event.y - 1].where if event.y else None
            self.post_message(self.Clicked(seat, where))

    def _choose_columns(self, players: int, room: int, seat: int | None) -> None:
        """They stay while the chosen one is among them, so that none moves under a click."""
        count, first = min(players, max(1, room // NARROWEST)), self._seats.start
        if seat not in self._seats or count != len(self._seats):
            first = (seat or 0) // count * count
        first = min(first, players - count)
        self._seats = range(first, first + count)
        self._width = max(NARROWEST, min(_WIDEST, room // count))

    def _choose_rows(self, rows: list[Row], room: int, where: Where | None) -> None:
        """Greed's first turns make way, unless the cursor goes there. The total always shows."""
        keys, first = [row.where for row in rows], max(0, len(rows) - room)
        if where is not None and where in keys:
            at, top = keys.index(where), self._rows[0].where if self._rows else None
            first = min(first, keys.index(top) if top in keys else first)
            first = max(min(first, at), at - room + 2)
        self._rows = [*rows[:-1][first : first + room - 1], rows[-1]]

    def _fitted(self, text: str, style: str) -> Text:
        cell = Text(text, style)
        cell.truncate(self._width - 1, overflow="ellipsis")
        return Text(" " * (self._width - cell.cell_len)) + cell
