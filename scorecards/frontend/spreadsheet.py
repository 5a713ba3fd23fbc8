"""Score sheets, games and statistics as files that a spreadsheet opens."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from scorecards.frontend import wording
from scorecards.frontend.rows import rows
from scorecards.frontend.view import View
from scorecards.games import names, results, turns
from scorecards.games.results import BotStat, Stat
from scorecards.games.turns import Seats

Line = Sequence[object]

_OF_A_GAME = "Date Table Game Player Total Rank Won State Left Rules Dice Hints Bot"
_YES = {True: "yes", False: "no"}
# Where a cell may begin. In many countries a spreadsheet splits at semicolons, even within quotes.
_CELL = re.compile(r"(?:^|(?<=[;,]))[^;,]+")


def sheets_as_csv(views: Iterable[View]) -> bytes:
    """Each game's sheet, with a column for each player."""
    lines: list[Line] = []
    for view in views:
        corner = f"{wording.label(view.game)} {view.day}"
        lines += [[], [corner, *map(wording.heading, view.seats)]]
        lines += ([row.title, *row.values] for row in rows(view))
    return _as_csv(lines[1:])


def games_as_csv(games: Iterable[Seats]) -> bytes:
    """A row for each player and game."""
    return _as_csv([_OF_A_GAME.split(), *(line for seats in games for line in _players(seats))])


def stats_as_csv(stats: Iterable[Stat]) -> bytes:
    lines: list[Line] = [["Game", "Player", "Played", "Wins", "Mean", "Best", "Bot"]]
    for row in stats:
        mean, is_bot = row.mean and round(row.mean, 1), _YES[isinstance(row, BotStat)]
        lines.append(
            [wording.label(row.game), row.player, row.played, row.wins, mean, row.best, is_bot]
        )
    return _as_csv(lines)


def _players(seats: Seats) -> Iterator[Line]:
    day, state, winners = results.day_of(seats), wording.state(seats), results.winners(seats)
    for seat in seats:
        rank = 1 + sum(other.total > seat.total for other in seats)
        yield [
            *(day, seat.table, wording.label(seat.game), seat.player, seat.total, rank),
            *(_YES[seat.player in winners], state, _YES[seat not in turns.contenders(seats)]),
            "default" if seat.default_rules else "house",
            "rolled" if seat.rolled else "typed",
            *(_YES[seat.hinted], _YES[bool(seat.bot)]),
        ]


def _as_csv(lines: Iterable[Line]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_CELL.sub(_as_text, cell) if isinstance(cell, str) else cell for cell in line]
        for line in lines
    )
    # Without the byte order mark, Excel reads the file in its own locale's encoding.
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: re.Match[str]) -> str:
    """A spreadsheet would run it as a formula, even in quotes. The key folds wide signs."""
    is_formula = names.key(cell[0]).lstrip('" ').startswith(("=", "+", "-", "@"))
    return f"'{cell[0]}" if is_formula else cell[0]
