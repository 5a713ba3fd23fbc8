"""What the coach says."""

from typing import NamedTuple

from scorecards.games.dice import Dice


class Move(NamedTuple):
    """A box to score in, or else dice to hold while the others are rolled again."""

    category: str | None
    hold: Dice | None  # Sorted. Empty to roll all five again.
    expected: float  # The card's final total, on average, with best play after this move.


class Decision(NamedTuple):
    round: int  # From 1.
    dice: Dice
    rolls_left: int
    made: Move
    best: Move  # The move that was made, if none was better.
    lost: float  # Expected points: 0 or more.


class Breakdown(NamedTuple):
    """Where a score came from: `average + luck + mistakes` is `total`."""

    average: float  # Of best play, from an empty card.
    luck: float
    mistakes: float  # 0 or less.
    total: float  # The expected one, until the card is finished.
    decisions: list[Decision]

    def rounded(self, digits: int) -> "Breakdown":
        """Luck takes up the difference, so that the rounded parts add up too."""
        average, mistakes, total = (
            round(part, digits) for part in (self.average, self.mistakes, self.total)
        )
        return Breakdown(average, total - average - mistakes, mistakes, total, self.decisions)

    def costliest(self, count: int = 3) -> list[Decision]:
        """The worst mistakes, the very worst first."""
        return sorted((d for d in self.decisions if d.lost), key=lambda d: -d.lost)[:count]
