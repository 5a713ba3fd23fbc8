"""What the commands print. Names are always `Text`, so Rich never reads one as markup."""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import click
from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from scorecards import Card, DamagedCardWarning, Sheet, Table
from scorecards.frontend.rows import rows
from scorecards.frontend.wording import harmless, leader, not_in, title, whose_turn
from scorecards.games import turns
from scorecards.games.summary import Summary
from scorecards.progress import Progress
from supervisor.errors import StartError

T = TypeVar("T")

_MOMENT = 0.3


@cache
def console() -> Console:
    # In a pipe there is no edge to wrap at.
    width = None if sys.stdout.isatty() else 10_000
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str) -> None:
    console().print(Text(text), soft_wrap=True)


def complain(message: str) -> None:
    click.echo(f"scorecards: {harmless(message)}", err=True)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """On stderr, if that is a terminal. It appears only once the work has taken a moment."""
    steps, show_at = 100, None
    bar = click.progressbar(length=steps, label=label, file=sys.stderr, width=0)
    with ExitStack() as stack:

        def show(share: float) -> None:
            nonlocal show_at
            show_at = show_at or time.monotonic() + _MOMENT
            if (gained := int(share * steps) - bar.pos) and time.monotonic() >= show_at:
                if not bar.pos:
                    stack.enter_context(bar)
                bar.update(gained)

        yield show if sys.stderr.isatty() else lambda _: None


def each_readable(cards: Sequence[Card], read: Callable[[Card], T]) -> list[tuple[Card, T]]:
    """One damaged card must not hide the others."""
    found = []
    for card in cards:
        try:
            found.append((card, read(card)))
        except StartError as error:
            complain(f"{card.player} is left out: {harmless(str(error))}; see scorecards repair")
            mark_incomplete()
    return found


def mark_incomplete() -> None:
    """A card was left out. A command that only reads then ends in failure."""
    context = click.get_current_context(silent=True)
    if context is not None and ("as_json" in context.params or context.info_name == "export"):
        context.meta["exit status"] = 1


def print_json(value: object) -> None:
    click.echo(json.dumps(_plain(value), indent=2, ensure_ascii=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def local(time: datetime, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return time.astimezone().strftime(pattern)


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


def games_at(table: Table) -> list[tuple[list[tuple[Card, Sheet]], list[Summary]]]:
    """The sheets and the seats of each game at a table. Nearly always there is one."""
    sheets = each_readable(table.cards(), Card.sheet)
    with warnings.catch_warnings(action="ignore", category=DamagedCardWarning):  # Said by now.
        return [
            ([(card, sheet) for card, sheet in sheets if card.game == game], table.seats(game))
            for game in dict.fromkeys(card.game for card, _ in sheets)
        ]


def headings_of(sheets: Sequence[tuple[Card, Sheet]], seats: Sequence[Summary]) -> list[str]:
    gone = turns.leavers(seats)
    return [card.player + " (left)" * (card.player in gone) for card, _ in sheets]


def print_table(table: Table) -> None:
    """A table's score sheet, with its players side by side, and how the game stands."""
    for sheets, seats in games_at(table):
        _print_sheet(sheets, headings_of(sheets, seats))
        remarks = leader(seats), not_in(seats) if sheets[0][0].target else "", whose_turn(seats)
        say(" ".join(filter(None, remarks)) + "\n")


def report(table: Table, news: str, game: str | None = None) -> None:
    """What a command has changed, and how the game stands after it."""
    say(f"Table {table.name}: {news}")
    if seats := table.seats(game):
        say(whose_turn(seats))


def _print_sheet(sheets: Sequence[tuple[Card, Sheet]], headings: Sequence[str]) -> None:
    card, lines = sheets[0][0], rows(sheets)
    say(f"{title(card)} at table {card.table}")
    widest = max(7, *(Text(heading).cell_len for heading in headings))
    fit = max(1, (console().width - 16) // (min(widest, 20) + 3))
    for start in range(0, len(sheets), fit):
        if start:
            say("")
        part = grid(["", *(f">{heading}" for heading in headings[start : start + fit])])
        part.columns[0].no_wrap = True
        for row in lines:
            style = "bold" if row is lines[-1] else "cyan" if row.is_sum else None
            add_row(part, [row.title, *row.cells[start : start + fit]], style)
        console().print(part)
