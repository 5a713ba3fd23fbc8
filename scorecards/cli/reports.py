"""The commands that only read."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from scorecards import Card, Sheet
from scorecards.cli import shared
from scorecards.cli.output import (
    add_row,
    console,
    each_readable,
    games_at,
    grid,
    headings_of,
    local,
    print_json,
    print_table,
    progress_bar,
    say,
)
from scorecards.cli.shared import (
    directory_option,
    json_option,
    open_keeper,
    open_table,
    table_option,
)
from scorecards.frontend.spreadsheet import as_csv
from scorecards.frontend.wording import label
from scorecards.games import GAMES, find_game, turns
from scorecards.games.dice import spell
from scorecards.games.summary import Summary

_READING = "Reading the cards"


@click.command()
@table_option
@json_option
@directory_option
def show(table: str | None, as_json: bool) -> None:
    """Show a table's score sheet, and who is next or won."""
    at = open_table(table)
    if not as_json:
        return print_table(at)
    games = games_at(at)
    cards = [row for sheets, seats in games for row in _card_rows(sheets, seats)]
    status = turns.status(games[0][1]) if games else None
    print_json({"table": at.name, "status": status, "cards": cards})


def _card_rows(
    sheets: Sequence[tuple[Card, Sheet]], seats: Sequence[Summary]
) -> list[dict[str, Any]]:
    gone = turns.leavers(seats)
    return [
        {
            "player": card.player,
            "game": card.game,
            "rank": 1 + sum(other.total > sheet.total for _, other in sheets),
            **sheet._asdict(),
            "left": card.player in gone,
            **({"target": card.target, "turns": card.turns()} if card.target else {}),
        }
        for card, sheet in sheets
    ]


@click.command()
@table_option
@directory_option
def export(table: str | None) -> None:
    """Print a table's score sheet as CSV, for a spreadsheet.

    \b
      scorecards export > evening.csv
    """
    games = games_at(open_table(table))
    sys.stdout.buffer.write(as_csv((headings_of(*game), game[0]) for game in games))
    sys.stdout.buffer.flush()  # Here, where a full disk is reported.


@click.command()
@click.argument("player", nargs=-1, shell_complete=shared.complete_player)
@table_option
@json_option
@directory_option
def history(player: Sequence[str], table: str | None, as_json: bool) -> None:
    """List every roll, score and undo at a table, or one player's."""
    at = open_table(table)
    cards = [at.card(" ".join(player))] if player else at.cards()
    entries = sorted(
        ((e, card.player) for card, own in each_readable(cards, Card.history) for e in own),
        key=lambda p: p[0].time,
    )
    if as_json:
        return print_json([{"player": name} | entry._asdict() for entry, name in entries])
    rows = grid(["Time", "Player", "Action", "Box", "Dice", ">Points", ">Bonus"])
    for e, name in entries:
        points = None if e.action == "rolled" else e.points
        box, dice = label(e.category or ""), spell(e.dice or ())
        add_row(
            rows, [local(e.time, "%H:%M:%S"), name, e.action, box, dice, points, e.bonus or None]
        )
    say(f"Table {at.name}" + ("" if entries else ": nothing is scored yet."))
    if entries:
        console().print(rows)


@click.command()
@json_option
@directory_option
def tables(as_json: bool) -> None:
    """List the tables, oldest first."""
    with progress_bar(_READING) as progress:
        found = {} if shared.is_empty() else open_keeper().all_standings(progress=progress)
    if as_json:
        print_json([{"table": name, "standings": rows} for name, rows in found.items()])
    elif not found:
        say(f"There is no table yet in {shared.directory()}.")
    else:
        lines = [
            (
                name,
                ", ".join(dict.fromkeys(label(row.game) for row in rows)),
                "finished" if all(row.finished for row in rows) else "open",
                ", ".join(f"{row.player} {row.total}" for row in rows),
            )
            for name, rows in found.items()
        ]
        console().print(grid(["Table", "Game", "State", "Players"], lines))


@click.command()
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
                ("rolled" if r.rolled else "typed") + ", with hints" * r.hinted,
            )
            for r in best
        ]
        if rows:
            console().print(grid([">#", "Player", ">Total", "Table", "Finished", "Dice"], rows))


@click.command()
@click.argument("game", required=False, shell_complete=shared.complete_game)
@json_option
@directory_option
def stats(game: str | None, as_json: bool) -> None:
    """List each player's wins, mean and best, from the finished games."""
    game = None if game is None else find_game(game).name
    with progress_bar(_READING) as progress:
        found = [] if shared.is_empty() else open_keeper().stats(game, progress=progress)
    if as_json:
        return print_json(found)
    if not found:
        return say(f"No game{f' of {label(game)}' if game else ''} is finished yet.")
    lines = [(label(r.game), r.player, r.played, r.wins, f"{r.mean:.1f}", r.best) for r in found]
    console().print(grid(["Game", "Player", ">Played", ">Wins", ">Mean", ">Best"], lines))


COMMANDS = [show, export, history, tables, highscores, stats]
