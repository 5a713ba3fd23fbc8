"""The commands that read one table, or one roll."""

from collections.abc import Sequence
from typing import Any

import click

from scorecards.cli import season, shared
from scorecards.cli.grids import console, grid, print_table
from scorecards.cli.output import local, print_file, print_json, say
from scorecards.cli.shared import (
    NUMBERS_MAY_BE_NEGATIVE,
    Reading,
    directory_option,
    games_at,
    json_option,
    open_table,
    table_option,
)
from scorecards.errors import InvalidScore
from scorecards.frontend import spreadsheet, typed
from scorecards.frontend.view import View
from scorecards.frontend.wording import label
from scorecards.games import find_game
from scorecards.games.dice import spell
from scorecards.games.history import Correction, Entry


@click.command(cls=Reading)
@table_option
@json_option
@directory_option
def show(table: str | None, as_json: bool) -> None:
    """Show a table's score sheet, and who is next or won."""
    at = open_table(table)
    if not as_json:
        return print_table(at)
    views = games_at(at)
    cards = [row for view in views for row in _card_rows(view)]
    print_json({"table": at.name, "status": views[0].status if views else None, "cards": cards})


def _card_rows(view: View) -> list[dict[str, Any]]:
    return [
        {
            "player": card.player,
            "game": card.game,
            "rank": 1 + sum(other.total > sheet.total for other in view.sheets),
            **sheet._asdict(),
            "left": seat.has_left,
            **({"target": card.target, "turns": card.turns()} if card.target else {}),
        }
        for seat, card, sheet in zip(view.seats, view.cards, view.sheets, strict=True)
    ]


@click.command(cls=Reading)
@click.option("--all", "everything", is_flag=True, help="A row for each player and game instead.")
@table_option
@directory_option
def export(everything: bool, table: str | None) -> None:
    """Print a table's score sheet, or all results, as CSV for a spreadsheet.

    \b
      scorecards export > evening.csv
      scorecards export --all > season.csv
    """
    if not everything:
        return print_file(spreadsheet.sheets_as_csv(games_at(open_table(table))))
    if table is not None:
        raise click.UsageError("give --all or --table, not both")
    print_file(spreadsheet.games_as_csv(season.all_games()))


@click.command(cls=Reading)
@click.argument("player", nargs=-1, shell_complete=shared.complete_player)
@table_option
@json_option
@directory_option
def history(player: Sequence[str], table: str | None, as_json: bool) -> None:
    """List every roll, score, undo and correction at a table, or one player's."""
    at = open_table(table)
    if player:
        view, seat = shared.seat_of(at, at.card(" ".join(player)))
        entries = [(view.seats[seat].player, entry) for entry in view.cards[seat].history()]
    else:
        entries = [pair for view in games_at(at) for pair in view.history()]
        entries.sort(key=lambda pair: pair[1].time)
    if as_json:
        return print_json([_entry_fields(*pair) for pair in entries])
    if not entries:
        return say(f"Table {at.name}: nothing is scored yet.")
    say(f"Table {at.name}")
    headings = ["Time", "Player", "Action", "Box", "Dice", ">Points", ">Bonus"]
    headings += ["Was"] * any(isinstance(entry, Correction) for _, entry in entries)
    console().print(grid(headings, (_entry_cells(*pair) for pair in entries)))


def _entry_fields(player: str, entry: Entry) -> dict[str, Any]:
    before = {"was": entry.was, "turn": entry.turn} if isinstance(entry, Correction) else {}
    return {"player": player} | entry._asdict() | before


def _entry_cells(player: str, entry: Entry) -> list[object]:
    where, before = label(entry.category or ""), []
    if isinstance(entry, Correction):
        where, was = where or f"Turn {entry.turn}", entry.was
        dice, bonus = f" ({spell(was.dice)})" if was.dice else "", f", bonus {was.bonus}"
        before = [f"{was.points}{dice}{bonus if was.bonus else ''}"]
    points = None if entry.action == "rolled" else entry.points
    time, dice = local(entry.time, "%H:%M:%S"), spell(entry.dice or ())
    return [time, player, entry.action, where, dice, points, entry.bonus or None, *before]


@click.command(context_settings=NUMBERS_MAY_BE_NEGATIVE)
@click.argument("game", shell_complete=shared.complete_game)
@click.argument("words", nargs=-1, required=True, metavar="[BOX] DICE", callback=shared.no_options)
@json_option
@directory_option
def score(game: str, words: Sequence[str], as_json: bool) -> None:
    """Work out a roll's points, without writing them anywhere.

    \b
      scorecards score greed 5 1 3 4 1
      scorecards score yatzy 33555
      scorecards score yatzy two pairs 33555
    """
    rules = find_game(game)
    box, dice = typed.split_box(" ".join(words), rules)
    if not dice:
        raise InvalidScore(f"give the dice as digits, like 22256, not {' '.join(words)!r}")
    if box or not rules.boxes:
        return click.echo(rules.score(dice, box))
    points = {name: rules.score(dice, name) for name in rules.boxes}
    if as_json:
        return print_json(points)
    console().print(grid(["Box", ">Points"], ((label(name), n) for name, n in points.items())))
