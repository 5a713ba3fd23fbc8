"""All that a player has to go on, and what they can do about it."""

from collections.abc import Sequence
from typing import NamedTuple

from scorecards import turns
from scorecards.card import Card
from scorecards.dice import Dice
from scorecards.games import GAMES
from scorecards.games.game import Scores, TallyGame
from scorecards.rankings import Summary
from scorecards.sheet import Sheet, Turn


class Step(NamedTuple):
    """Score, in a box if the game has any; or else roll the dice that are not held."""

    scores: bool = False
    box: str | None = None
    hold: Dice = ()


class BoxPosition(NamedTuple):
    game: str
    upper_bonus: bool
    joker: str | None
    taken: Scores
    dice: Dice
    rolls_left: int


class GreedPosition(NamedTuple):
    at_stake: int
    to_throw: int
    to_get_in: int = 0  # Once the player is in, 0.
    to_catch_up: int = 0  # With the leader, in the last round.
    to_win: int | None = None  # The stake that wins for certain, if no rival can answer it.
    turn: int = 0  # It tells a turn from the next, after one that scored nothing.


Position = BoxPosition | GreedPosition


def position_of(card: Card, sheet: Sheet, turn: Turn, seats: Sequence[Summary]) -> Position:
    """`sheet` and `turn` are the card's, and `seats` its table's. This calls no card."""
    game = GAMES[card.game]
    if not isinstance(game, TallyGame):
        rules = card.game, card.upper_bonus, card.joker
        return BoxPosition(*rules, sheet.scores, sheet.dice or (), sheet.rolls_left)
    own = next(seat for seat in seats if seat.player == card.player)
    rivals = [seat for seat in turns.contenders(seats) if seat is not own]
    is_last_round = turns.last_round_since(seats) is not None
    to_beat = max((rival.total for rival in rivals), default=0) if is_last_round else 0
    to_win = None
    if not any(turns.has_turns_left(rival, seats) for rival in rivals):
        to_win = (to_beat if is_last_round else card.target or 0) - own.total
    to_get_in = 0 if own.total else game.to_get_in
    to_catch_up = max(0, to_beat - own.total)
    return GreedPosition(turn.at_stake, turn.to_throw, to_get_in, to_catch_up, to_win, own.turns)
