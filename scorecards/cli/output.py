"""What the commands print. Names are always `Text`, so Rich never reads one as markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scorecards import Card, Sheet
from scorecards.games import GAMES
from scorecards.games.game import UPPER
from scorecards.wording import bonus_progress, harmless, label, verdict


@cache
def console() -> Console:
    # In a pipe there is no edge to wrap at.
    width = None if sys.stdout.isatty() else 10_000
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str) -> None:
    console().print(Text(text), soft_wrap=True)


def complain(message: str) -> None:
    click.echo(f"scorecards: {harmless(message)}", err=True)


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


def grid(headings: Sequence[str], rows: Iterable[Sequence[object]] = ()) -> Table:
    """A table whose columns with a heading that starts with ">" hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        is_number = heading.startswith(">")
        name = Text(heading.removeprefix(">"))
        table.add_column(name, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        add_row(table, row)
    return table


def add_row(table: Table, row: Sequence[object], style: str | None = None) -> None:
    table.add_row(*(Text("" if cell is None else str(cell)) for cell in row), style=style)


def print_sheets(seats: Sequence[tuple[Card, Sheet]]) -> None:
    """One score sheet for each game at a table, with its players side by side."""
    for game in dict.fromkeys(card.game for card, _ in seats):
        rivals = [(card, sheet) for card, sheet in seats if card.game == game]
        say(f"{label(game)} at table {rivals[0][0].table}")
        widest = max(7, *(Text(card.player).cell_len for card, _ in rivals))
        fit = max(1, (console().width - 16) // (min(widest, 20) + 3))
        for start in range(0, len(rivals), fit):
            if start:
                say("")
            console().print(_sheet_table(game, rivals[start : start + fit]))
        say(verdict(rivals) + "\n")


def _sheet_table(game: str, seats: Sequence[tuple[Card, Sheet]]) -> Table:
    table = grid(["", *(f">{card.player}" for card, _ in seats)])
    table.columns[0].no_wrap = True
    for name in GAMES[game].boxes:
        add_row(table, [label(name), *(sheet.scores.get(name, "·") for _, sheet in seats)])
        if name == UPPER[-1]:
            add_row(table, ["Upper bonus", *(bonus_progress(*seat) for seat in seats)], "cyan")
    if any(sheet.yahtzee_bonus for _, sheet in seats):
        add_row(table, ["Yahtzee bonus", *(sheet.yahtzee_bonus for _, sheet in seats)], "cyan")
    add_row(table, ["Total", *(sheet.total for _, sheet in seats)], "bold")
    return table
