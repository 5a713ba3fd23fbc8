"""Best play in Yatzy and Yahtzee: that which gives the highest score on average.

It runs in the caller, and imports NumPy only when a table is first needed.
"""

from typing import Protocol

from scorecards.coach.moves import Breakdown, Decision, Move
from scorecards.coach.tables import is_built, strategy_for
from scorecards.coach.variant import Variant
from scorecards.errors import InvalidScore, ScorecardError, shown
from scorecards.games import GAMES
from scorecards.games.box_card import ROLLS, Boxes
from scorecards.games.dice import DiceInput, read_dice
from scorecards.games.game import BoxGame
from scorecards.games.sheet import Event, Sheet
from scorecards.progress import Progress

__all__ = [
    "Breakdown",
    "Decision",
    "Move",
    "Progress",
    "advice",
    "breakdown",
    "expected",
    "is_ready",
    "prepare",
]


class Card(Protocol):
    """What the coach needs of a `scorecards.Card`."""

    player: str
    game: str
    upper_bonus: bool
    joker: str | None

    def sheet(self) -> Sheet: ...
    def moves(self) -> list[Event]: ...


def prepare(card: Card, progress: Progress | None = None) -> None:
    """Load or build the table for the card's rules. Any thread may call it.

    If this call builds it, `progress` is told the share that is done, up to 1. An exception from
    `progress` ends the build.
    """
    strategy_for(_variant(card), progress)


def is_ready(card: Card) -> bool:
    """Whether the table is built. It is not read, so it may yet turn out to be damaged."""
    return isinstance(GAMES[card.game], BoxGame) and is_built(_variant(card))


def advice(
    card: Card,
    dice: DiceInput | None = None,
    rolls_left: int | None = None,
    progress: Progress | None = None,
) -> list[Move]:
    variant, sheet = _variant(card), card.sheet()
    if sheet.finished:
        raise ScorecardError("the card is finished")
    dice = sheet.dice if dice is None else read_dice(dice)
    if dice is None:
        raise InvalidScore("give the dice, or roll first")
    if rolls_left is None:
        rolls_left = sheet.rolls_left if sheet.dice else ROLLS - 1
    elif type(rolls_left) is not int or rolls_left not in range(ROLLS):
        raise InvalidScore(f"a turn has 0 to {ROLLS - 1} rolls left, not {shown(rolls_left)}")
    return strategy_for(variant, progress).moves(sheet, dice, rolls_left)


def expected(card: Card) -> float:
    return strategy_for(_variant(card)).expected(card.sheet())


def breakdown(card: Card, progress: Progress | None = None) -> Breakdown:
    """Split a rolled card's score into the average of best play, luck and mistakes."""
    variant = _variant(card)
    events = card.moves()
    replayed = Boxes(*variant)
    for event in events:
        replayed.apply(event)
    if replayed.standing and not replayed.rolled:
        raise ScorecardError(
            f"{card.player}'s scores are typed in, so there are no rolls to review"
        )
    strategy = strategy_for(variant, progress)
    from scorecards.coach.reviewing import break_down  # By now NumPy is known to be there.

    return break_down(strategy, Boxes(*variant), events)


def _variant(card: Card) -> Variant:
    game = GAMES[card.game]
    if not isinstance(game, BoxGame):
        raise ScorecardError(f"the coach knows only games with boxes, and {game.name} has none")
    return Variant(game, card.upper_bonus, card.joker)
