"""All that a player has to go on, and what they can do about it."""

from typing import NamedTuple

from scorecards.games import GAMES, turns
from scorecards.games.dice import Dice
from scorecards.games.game import Scores, TallyGame
from scorecards.games.summary import Timeline
from scorecards.games.turns import Seats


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


def position_of(card: Timeline, seats: Seats) -> Position:
    """`seats` are those of the card's game."""
    opening, scores = card.opening, card.card.scores
    game, sheet, turn = GAMES[opening["game"]], scores.sheet(), scores.turn()
    if not isinstance(game, TallyGame):
        rules = game.name, opening["upper_bonus"], opening["joker"]
        return BoxPosition(*rules, sheet.scores, sheet.dice or (), sheet.rolls_left)
    own = next(seat for seat in seats if seat.player == card.card.names[-1])
    rivals = [seat for seat in turns.contenders(seats) if seat is not own]
    is_last_round = bool(turns.last_round_since(seats))
    to_beat = max((rival.total for rival in rivals), default=0) if is_last_round else 0
    to_win = None
    if not any(turns.has_turns_left(rival, seats) for rival in rivals):
        to_win = (to_beat if is_last_round else opening.get("target", 0)) - own.total
    to_get_in = 0 if own.total else game.to_get_in
    to_catch_up = max(0, to_beat - own.total)
    return GreedPosition(turn.at_stake, turn.to_throw, to_get_in, to_catch_up, to_win, own.turns)
