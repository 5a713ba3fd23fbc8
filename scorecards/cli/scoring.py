"""The commands for keeping score."""

from collections.abc import Sequence
from functools import partial

import click

from scorecards.card import Card
from scorecards.cli import shared
from scorecards.cli.output import report
from scorecards.cli.shared import NUMBERS_MAY_BE_NEGATIVE, directory_option, table_option
from scorecards.errors import InvalidScore
from scorecards.frontend import moves, typed, which_table
from scorecards.games import GAMES

_player_argument = click.argument(
    "player", shell_complete=partial(shared.complete_player, real_dice=True)
)
_score_argument = click.argument(
    "words",
    nargs=-1,
    required=True,
    metavar="[BOX] DICE|POINTS|x",
    callback=shared.no_options,
    shell_complete=partial(shared.complete_box, real_dice=True),
)


@click.command(context_settings=NUMBERS_MAY_BE_NEGATIVE)
@_player_argument
@_score_argument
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
    at = shared.table_for_real_dice(table)
    card, move = shared.player_and(at, [player, *words], _read_move)
    report(at, moves.register(at, *shared.seat_of(at, card), move), card.game)


@click.command(context_settings=NUMBERS_MAY_BE_NEGATIVE)
@_player_argument
@_score_argument
@click.option(
    "--turn", type=int, metavar="N", help="In Greed: which of the player's turns, from 1."
)
@table_option
@directory_option
def correct(player: str, words: Sequence[str], turn: int | None, table: str | None) -> None:
    """Replace a score where it stands, as if it had been written so at first.

    \b
      scorecards correct åsa aces 4
      scorecards correct åsa chance 2-3-5-6-6
      scorecards correct bo --turn 2 450      (in Greed)
    """
    at = shared.table_for_real_dice(table)
    card, move = shared.player_and(at, [player, *words], _read_move)
    if turn is None and move.box is None:
        raise InvalidScore(f"say which of {card.player}'s turns to correct, as in --turn 1")
    report(at, moves.correct(at, *shared.seat_of(at, card), move, turn), card.game)


def _read_move(card: Card, text: str) -> typed.Move:
    return typed.read_move(text, GAMES[card.game])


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
    words = [] if player is None else [player, *box]
    at = shared.table_to_change(table, which_table.has_a_score(words))
    if words:
        card, category = shared.player_and(at, words, _read_box)
        score = at.undo(card.player, category)
    else:
        card, score = at.undo_last()
    news = moves.taken_back(at, card.game, card.player, score)
    report(at, news[0].lower() + news[1:], card.game)


def _read_box(card: Card, text: str) -> str | None:
    return GAMES[card.game].find_box(text) if text else None
