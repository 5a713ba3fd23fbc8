"""What the commands print in columns. Names are always `Text`, so that none is read as markup."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from scorecards.cli.output import say
from scorecards.cli.shared import games_at
from scorecards.frontend import wording
from scorecards.frontend.rows import rows
from scorecards.frontend.view import View
from scorecards.table import Table


@cache
def console() -> Console:
    # In a pipe there is no edge to wrap at.
    width = None if sys.stdout.isatty() else 10_000
    return Console(markup=False, highlight=False, emoji=False, width=width)


def grid(headings: Sequence[str], lines: Iterable[Sequence[object]] = ()) -> Grid:
    """A table whose columns with a heading that starts with ">" hold numbers."""
    table = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        is_number = heading.startswith(">")
        name = Text(heading.removeprefix(">"))
        table.add_column(name, justify="right" if is_number else "left", overflow="fold")
    for row in lines:
        add_row(table, row)
    return table


def add_row(table: Grid, row: Sequence[object], style: str | None = None) -> None:
    table.add_row(*(Text("" if cell is None else str(cell)) for cell in row), style=style)


def print_table(table: Table) -> None:
    """A table's score sheet, with its players side by side, and how the game stands."""
    for view in games_at(table):
        _print_sheet(view)
        say(wording.remarks(view) + "\n")


def _print_sheet(view: View) -> None:
    headings, lines = [wording.heading(seat) for seat in view.seats], rows(view)
    say(f"{wording.title(view.cards[0])} at table {view.table}")
    widest = max(7, *(Text(heading).cell_len for heading in headings))
    fit = max(1, (console().width - 16) // (min(widest, 20) + 3))
    for start in range(0, len(headings), fit):
        if start:
            say("")
        part = grid(["", *(f">{heading}" for heading in headings[start : start + fit])])
        part.columns[0].no_wrap = True
        for row in lines:
            style = "bold" if row is lines[-1] else "cyan" if row.is_sum else None
            add_row(part, [row.title, *row.cells[start : start + fit]], style)
        console().print(part)
