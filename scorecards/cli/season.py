"""The commands that read all tables."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from typing import NamedTuple

import click

from scorecards.cli import shared
from scorecards.cli.grids import console, grid
from scorecards.cli.output import local, print_file, print_json, progress_bar, say
from scorecards.cli.shared import Reading, directory_option, json_option, open_keeper
from scorecards.errors import shown
from scorecards.frontend import spreadsheet, wording
from scorecards.frontend.wording import how_played, label
from scorecards.games import GAMES, find_game, names, results
from scorecards.games.results import BotStat, Standing
from scorecards.games.turns import Seats

_READING = "Reading the cards"


class _Listed(NamedTuple):
    table: str
    date: date
    state: str
    standings: list[Standing]


def all_games() -> list[Seats]:
    with progress_bar(_READING) as progress:
        return [] if shared.is_empty() else open_keeper().catalog.games(progress)


@click.command(cls=Reading)
@json_option
@directory_option
def tables(as_json: bool) -> None:
    """List the tables, oldest first."""
    by_table = groupby(all_games(), lambda seats: names.key(seats[0].table))
    found = [_listed(list(games)) for _, games in by_table]
    if as_json:
        return print_json(found)
    if not found:
        return say(f"There is no table yet in {shared.directory()}.")
    lines = [
        (
            name,
            ", ".join(dict.fromkeys(label(row.game) for row in rows)),
            state,
            ", ".join(f"{row.player} {row.total}" for row in rows),
            day,
        )
        for name, day, state, rows in found
    ]
    console().print(grid(["Table", "Game", "State", "Players", "Date"], lines))


def _listed(games: Sequence[Seats]) -> _Listed:
    """A table of several games is open while any of them is."""
    state = min(map(wording.state, games), key=["open", "ended", "finished"].index)
    rows = [row for seats in games for row in results.standings(seats)]
    return _Listed(games[0][0].table, results.day_of(games[0]), state, rows)


@click.command(cls=Reading)
@click.argument("game", required=False, shell_complete=shared.complete_game)
@click.option(
    "--limit",
    "-n",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    help="Rows for each game.",
)
@json_option
@directory_option
def highscores(game: str | None, limit: int, as_json: bool) -> None:
    """List the best finished games under the default rules."""
    games = [find_game(game).name] if game else [name for name in GAMES if GAMES[name].boxes]
    keeper = None if shared.is_empty() else open_keeper()
    with progress_bar(_READING) as progress:
        found = {
            name: keeper.high_scores(name, limit=limit, progress=progress) if keeper else []
            for name in games
        }
    if as_json:
        return print_json([{"game": name} | r._asdict() for name in found for r in found[name]])
    for name, best in found.items():
        say(label(name) + ("" if best else ": no finished game yet."))
        rows = [
            (
                1 + sum(other.total > r.total for other in best),
                r.player,
                r.total,
                r.table,
                local(r.finished_at),
                how_played(r),
            )
            for r in best
        ]
        if rows:
            console().print(grid([">#", "Player", ">Total", "Table", "Finished", "Dice"], rows))


def _read_date(_: click.Context, __: click.Parameter, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(
            f"{shown(text)} is no date; give year, month and day, as in {date.today()}"
        ) from None


@click.command(cls=Reading)
@click.argument("game", required=False, shell_complete=shared.complete_game)
@click.option(
    "--since",
    metavar="YYYY-MM-DD",
    callback=_read_date,
    help="Only the games that began on this day or later.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@json_option
@directory_option
def stats(game: str | None, since: date | None, as_csv: bool, as_json: bool) -> None:
    """List each player's wins, mean and best, from the finished games."""
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    game = None if game is None else find_game(game).name
    keeper = None if shared.is_empty() else open_keeper()
    with progress_bar(_READING) as progress:
        found = keeper.stats(game, since=since, progress=progress) if keeper else []
    if as_csv:
        return print_file(spreadsheet.stats_as_csv(found))
    if as_json:
        return print_json(
            [row._asdict() | ({"bot": True} if isinstance(row, BotStat) else {}) for row in found]
        )
    if not found:
        which = (f" of {label(game)}" if game else "") + (f" since {since}" if since else "")
        return say(f"No game{which} is finished yet.")
    lines = [
        (
            label(row.game),
            row.player + " (bot)" * isinstance(row, BotStat),
            row.played,
            row.wins,
            None if row.mean is None else f"{row.mean:.1f}",
            row.best,
        )
        for row in found
    ]
    console().print(grid(["Game", "Player", ">Played", ">Wins", ">Mean", ">Best"], lines))
