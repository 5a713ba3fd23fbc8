"""The commands for keeping score."""

import re
from collections.abc import Sequence
from typing import Any

import click

from scorecards import Card, InvalidScore, Sheet
from scorecards.cli import shared
from scorecards.cli.output import (
    add_row,
    console,
    grid,
    local,
    print_json,
    print_sheets,
    say,
)
from scorecards.cli.shared import (
    card_at,
    cards_at,
    directory_option,
    json_option,
    open_keeper,
    table_option,
)
from scorecards.dice import spell
from scorecards.games import GAMES, find_game
from scorecards.wording import describe, label

# So that a mistyped "-3" reaches the check that can explain it.
_NUMBERS_MAY_BE_NEGATIVE = {"ignore_unknown_options": True}


@click.command()
@click.argument("game", shell_complete=shared.complete_game)
@click.argument("players", nargs=-1, required=True, callback=shared.without_commas)
@click.option("--table", "-t", help="The new table's name. Default: today's date.")
@shared.bonus_option
@shared.joker_option
@directory_option
def new(game: str, players: Sequence[str], table: str | None, no_bonus: bool, joker: str) -> None:
    """Start a table of yatzy, yahtzee or greed.

    \b
      scorecards new yahtzee Åsa Bo
      scorecards new yatzy Åsa --table cabin --no-bonus
    """
    game = find_game(game).name
    cards = shared.new_table(
        open_keeper(create=True), game, players, table, upper_bonus=not no_bonus, joker=joker
    )
    say(f"Table {cards[0].table}: {label(game)} for {', '.join(card.player for card in cards)}.")


@click.command()
@click.argument("players", nargs=-1, required=True, callback=shared.without_commas)
@table_option
@directory_option
def join(players: Sequence[str], table: str | None) -> None:
    """Add players to a table, with its game and rules.

    \b
      scorecards join Cy
    """
    for card in open_keeper().table(table).join_all(players):
        say(f"Table {card.table}: {card.player} joins the game of {label(card.game)}.")


@click.command(context_settings=_NUMBERS_MAY_BE_NEGATIVE)
@click.argument("player", shell_complete=shared.complete_player)
@click.argument(
    "words",
    nargs=-1,
    required=True,
    metavar="[BOX] DICE|POINTS",
    shell_complete=shared.complete_box,
)
@table_option
@directory_option
def register(player: str, words: Sequence[str], table: str | None) -> None:
    """Write a score, as five dice or as points.

    \b
      scorecards register åsa full house 2-2-2-4-4    (or 22244, or 2 2 2 4 4)
      scorecards register åsa aces 3
      scorecards register bo 5 1 3 4 1                (Greed has no boxes)
      scorecards register bo 350
    """
    card = card_at(open_keeper(), table, player)
    box, numbers = split_entry(words)
    if re.fullmatch(r"(\d*[05]0[, +]+)+\d*[05]0", numbers):
        raise InvalidScore(f"{numbers!r} could be several scores; give one number, in digits alone")
    if re.fullmatch(r"\d{1,3}[, ]\d\d0", numbers):  # 1,050
        numbers = re.sub(r"\D", "", numbers)
    given: dict[str, Any] = {"points" if is_points(numbers) else "dice": numbers or None}
    before = card.sheet()
    points = card.register(box, **given)
    after = card.sheet()
    box = GAMES[card.game].find_box(box)
    news = f"{card.player} scores {points}{f' in {label(box).lower()}' if box else ''}"
    if gained := after.yahtzee_bonus - before.yahtzee_bonus:
        news += f", and a Yahtzee bonus of {gained}"
    if gained := after.upper_bonus - before.upper_bonus:
        news += f", and the upper bonus of {gained}"
    say(
        f"Table {card.table}: {news}. {'Final total' if after.finished else 'Total'} {after.total}."
    )


def split_entry(words: Sequence[str]) -> tuple[str | None, str]:
    """The box is all up to the last word with a letter, so "3 of a kind 22256" needs no quotes."""
    parts = " ".join(words).split()
    for part in parts:
        if part.startswith("--"):
            raise click.NoSuchOption(part, possibilities=["--table", "--dir"])
    end = max((n for n, part in enumerate(parts, 1) if any(map(str.isalpha, part))), default=0)
    return " ".join(parts[:end]) or None, " ".join(parts[end:])


def is_points(numbers: str) -> bool:
    """Whether this is points, not dice. No die shows 0, and all of Greed's points end in one."""
    digits = numbers.removeprefix("-").replace(".", "", 1)
    return digits.isdecimal() and (len(digits) <= 3 or digits.endswith("0"))


@click.command()
@click.argument("player", required=False, shell_complete=shared.complete_player)
@click.argument("box", nargs=-1, shell_complete=shared.complete_box)
@table_option
@directory_option
def undo(player: str | None, box: Sequence[str], table: str | None) -> None:
    """Take back a score: the table's last, a player's last, or the one in a box.

    \b
      scorecards undo
      scorecards undo åsa full house
    """
    keeper = open_keeper()
    card = keeper.table(table).last_to_score() if player is None else card_at(keeper, table, player)
    score = card.undo(" ".join(box) or None)
    say(
        f"Table {card.table}: took back {describe(score)} from {card.player}. Total {card.total()}."
    )


@click.command()
@table_option
@json_option
@directory_option
def show(table: str | None, as_json: bool) -> None:
    """Show a table's score sheet, and who leads or won."""
    cards = cards_at(open_keeper(), table)
    seats = shared.each_readable(cards, Card.sheet)
    if as_json:
        rows = [
            {"player": card.player, "game": card.game, "rank": _rank(card, sheet, seats)}
            | sheet._asdict()
            for card, sheet in seats
        ]
        print_json({"table": cards[0].table, "cards": rows})
    else:
        print_sheets(seats)


def _rank(card: Card, sheet: Sheet, seats: Sequence[tuple[Card, Sheet]]) -> int:
    return 1 + sum(c.game == card.game and s.total > sheet.total for c, s in seats)


@click.command()
@click.argument("player", required=False, shell_complete=shared.complete_player)
@table_option
@json_option
@directory_option
def history(player: str | None, table: str | None, as_json: bool) -> None:
    """List every roll, score and undo at a table, or one player's."""
    keeper = open_keeper()
    cards = cards_at(keeper, table) if player is None else [card_at(keeper, table, player)]
    entries = sorted(
        ((e, card.player) for card, own in shared.each_readable(cards, Card.history) for e in own),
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
    say(f"Table {cards[0].table}" + ("" if entries else ": nothing is scored yet."))
    if entries:
        console().print(rows)


@click.command()
@json_option
@directory_option
def tables(as_json: bool) -> None:
    """List the tables, oldest first."""
    found = {} if shared.is_empty() else open_keeper().all_standings()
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
@click.argument("player", required=False, shell_complete=shared.complete_player)
@table_option
@directory_option
def remove(player: str | None, table: str | None) -> None:
    """Move a player's card, or a whole table, to the trash folder.

    \b
      scorecards remove Cy
      scorecards remove --table cabin
    """
    if player is None and table is None:
        raise click.UsageError("name a player to remove, or a whole table with --table")
    keeper = open_keeper()
    table = shared.table_named(keeper, table)
    trash = keeper.remove(table, player)
    gone = "" if player is None or keeper.cards(table) else ", and with that the table"
    say(f"Table {table}: removed {player or 'every card'}{gone}. It is kept in {trash}")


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
    found = {name: keeper.high_scores(name, limit=limit) if keeper else [] for name in games}
    if as_json:
        return print_json([{"game": name} | r._asdict() for name in found for r in found[name]])
    for name, best in found.items():
        say(label(name) + ("" if best else ": no finished game yet."))
        rows = [
            (
                place,
                r.player,
                r.total,
                r.table,
                local(r.finished_at),
                "rolled" if r.rolled else "typed",
            )
            for place, r in enumerate(best, 1)
        ]
        if rows:
            console().print(grid([">#", "Player", ">Total", "Table", "Finished", "Dice"], rows))


@click.command(context_settings=_NUMBERS_MAY_BE_NEGATIVE)
@click.argument("game", shell_complete=shared.complete_game)
@click.argument("words", nargs=-1, required=True, metavar="[BOX] DICE")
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
    box, dice = split_entry(words)
    if not dice:
        raise InvalidScore(f"give the dice as digits, like 22256, not {' '.join(words)!r}")
    if box or not rules.boxes:
        return click.echo(rules.score(dice, box))
    points = {name: rules.score(dice, name) for name in rules.boxes}
    if as_json:
        return print_json(points)
    console().print(grid(["Box", ">Points"], ((label(name), n) for name, n in points.items())))


COMMANDS = [new, join, register, undo, show, history, tables, remove, highscores, score]
