"""The commands for keeping score."""

import shlex
from collections.abc import Sequence

import click

from scorecards import Card, InvalidScore, Sheet
from scorecards.cli import shared
from scorecards.cli.output import console, grid, print_json, report
from scorecards.cli.shared import directory_option, json_option, open_table, table_option
from scorecards.frontend import typed
from scorecards.frontend.typed import Move
from scorecards.frontend.wording import describe, getting_in, in_box, label
from scorecards.games import GAMES, find_game, turns
from scorecards.games.summary import Summary

# So that a mistyped "-3" reaches the check that can explain it.
_NUMBERS_MAY_BE_NEGATIVE = {"ignore_unknown_options": True}


def _no_options(_: click.Context, __: click.Parameter, words: Sequence[str]) -> Sequence[str]:
    for word in words:
        if word.startswith("--"):
            raise click.NoSuchOption(word, possibilities=["--table", "--dir"])
    return words


@click.command(context_settings=_NUMBERS_MAY_BE_NEGATIVE)
@click.argument("player", shell_complete=shared.complete_player)
@click.argument(
    "words",
    nargs=-1,
    required=True,
    metavar="[BOX] DICE|POINTS|x",
    callback=_no_options,
    shell_complete=shared.complete_box,
)
@table_option
@directory_option
def register(player: str, words: Sequence[str], table: str | None) -> None:
    """Write a score, as five dice or as points.

    \b
      scorecards register åsa full house 2-2-2-4-4    (or 22244, or 2 2 2 4 4)
      scorecards register åsa aces 3
      scorecards register åsa yahtzee x               (crosses the box out)
      scorecards register bo 5 1 3 4 1                (Greed has no boxes)
      scorecards register bo 350
    """
    at = open_table(table)
    card, move = shared.player_and(
        at, [player, *words], lambda card, text: typed.read_move(text, GAMES[card.game])
    )
    seats, before = at.seats(card.game), card.sheet()
    _check_input(card, move, before, seats)
    made = _made(card, move) if card.target else 0
    points = at.register(card.player, move.box, move.points, dice=move.dice)
    after = card.sheet()
    news = [_scored(card, move, points, before, after)]
    if made > points:
        news.append(f"The {made} does not count: {getting_in(card.game)}.")
    if (due := turns.status(seats).next) not in (None, card.player):
        news.append(f"That was out of turn: it was {due}'s.")
    if card.target and _begins_last_round(seats, at.seats(card.game)):
        news.append("That reaches the target, so each other player has one more turn.")
    report(at, " ".join(news), card.game)


def _check_input(card: Card, move: Move, sheet: Sheet, seats: Sequence[Summary]) -> None:
    """The card would refuse these too, but would say to roll, which no command does."""
    is_bare = move.points is None and move.dice is None
    if move.box in sheet.scores or (is_bare and sheet.dice):
        return
    if any(seat.rolled for seat in seats if seat.player == card.player):
        raise InvalidScore(
            f"{card.player}'s card rolls its own dice; "
            f"see scorecards play --table {shlex.quote(card.table)}"
        )
    if is_bare and move.box:
        raise InvalidScore(f"give dice or points for {move.box}, or x to cross it out")


def _made(card: Card, move: Move) -> int:
    """A turn of Greed, whether or not it will count."""
    if move.dice:
        return GAMES[card.game].score(move.dice, None)
    return card.turn().at_stake if move.points is None else move.points


def _begins_last_round(before: Sequence[Summary], after: Sequence[Summary]) -> bool:
    is_reached = turns.last_round_since(after) and not turns.last_round_since(before)
    return bool(is_reached) and not turns.status(after).finished


def _scored(card: Card, move: Move, points: int, before: Sheet, after: Sheet) -> str:
    news = f"{card.player} scores {points}{in_box(move.box)}"
    if gained := after.yahtzee_bonus - before.yahtzee_bonus:
        news += f", and a Yahtzee bonus of {gained}"
    if gained := after.upper_bonus - before.upper_bonus:
        news += f", and the upper bonus of {gained}"
    return f"{news}. {'Final total' if after.finished else 'Total'} {after.total}."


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
    at = open_table(table)
    if player is None:
        card, score = at.undo_last()
    else:
        card, category = shared.player_and(
            at, [player, *box], lambda card, text: GAMES[card.game].find_box(text) if text else None
        )
        score = at.undo(card.player, category)
    report(at, f"took back {describe(score)} from {card.player}. Total {card.total()}.", card.game)


@click.command(context_settings=_NUMBERS_MAY_BE_NEGATIVE)
@click.argument("game", shell_complete=shared.complete_game)
@click.argument("words", nargs=-1, required=True, metavar="[BOX] DICE", callback=_no_options)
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


COMMANDS = [register, undo, score]
