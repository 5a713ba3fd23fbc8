"""Best play for any sheet, worked out from the table one turn at a time. Pure."""

from itertools import combinations

import numpy as np

from scorecards.coach.moves import Move
from scorecards.coach.rolling import ROW, Values, holding, with_another_roll
from scorecards.coach.scoring import Scoring
from scorecards.games.dice import Dice
from scorecards.games.game import Scores
from scorecards.games.sheet import Sheet

NOISE = 1e-9  # Moves that differ by less are equally good: their sums were only rounded otherwise.


class Strategy:
    def __init__(self, scoring: Scoring, table: Values) -> None:
        self._scoring, self._table = scoring, table

    def expected(self, sheet: Sheet) -> float:
        if sheet.dice:
            return self.moves(sheet, sheet.dice, sheet.rolls_left)[0].expected
        return _banked(sheet) + self._to_come(sheet.scores)

    def moves(self, sheet: Sheet, dice: Dice, rolls_left: int) -> list[Move]:
        """Best first. Of equal moves a box comes first, and then the hold that rolls least."""
        moves = self._boxes(sheet, dice) + (
            self._holds(sheet, dice, rolls_left) if rolls_left else []
        )
        best = max(move.expected for move in moves)
        return sorted(moves, key=lambda move: round((best - move.expected) / NOISE))

    def _boxes(self, sheet: Sheet, dice: Dice) -> list[Move]:
        game, joker, taken = self._scoring.game, self._scoring.joker, sheet.scores
        banked = _banked(sheet) + game.bonus(dice, taken)
        return [
            Move(box, None, banked + points + self._to_come(taken | {box: points}))
            for box in sheet.open
            if (points := game.points(box, dice, taken, joker)) is not None
        ]

    def _holds(self, sheet: Sheet, dice: Dice, rolls_left: int) -> list[Move]:
        key, upper = self._scoring.position(sheet.scores)
        jokers = np.array([self._scoring.jokers(sheet.scores)])
        rolls = self._scoring.best(self._table, np.array([key]), np.array([upper]), jokers)
        for _ in range(rolls_left - 1):
            rolls = with_another_roll(rolls)
        worth = holding(rolls)
        return [
            Move(None, hold, _banked(sheet) + float(worth[size][ROW[hold], 0]))
            for size in reversed(range(5))
            for hold in dict.fromkeys(combinations(sorted(dice), size))
        ]

    def _to_come(self, taken: Scores) -> float:
        return float(self._table[self._scoring.position(taken)])


def _banked(sheet: Sheet) -> int:
    """The table counts the upper bonus, earned or not."""
    return sheet.total - sheet.upper_bonus
