"""A game's rules as arrays, made by asking the game, and what scoring a roll is worth.

Between turns, all that matters of a card is its position, which is a place in the table:

- its key, the row, has a bit for each box taken, and one more if five alike now earn a bonus;
- its upper sum, the column, stops counting at the target.

The table holds the points still to come under best play. The upper bonus comes at the very end.
"""

import numpy as np

from scorecards.coach.rolling import HANDS, ROW, Integers, Values
from scorecards.coach.variant import Variant
from scorecards.games.game import FIVE_ALIKE, UPPER, UPPER_TARGET, Scores

_FIVE_ALIKE = [ROW[roll] for roll in FIVE_ALIKE]
_FORBIDDEN = -1


class Scoring:
    def __init__(self, variant: Variant) -> None:
        self.game, self.joker = variant.game, variant.joker
        self.boxes = list(self.game.boxes)
        self.target = UPPER_TARGET if variant.upper_bonus else 0
        self.upper_bonus = self.game.upper_bonus if variant.upper_bonus else 0
        self.points = {box: list(map(rule, HANDS[5])) for box, rule in self.game.boxes.items()}
        self._most = {box: max(points) for box, points in self.points.items()}
        self._bonus_bit = 1 << len(self.boxes)
        self.shape = self._bonus_bit * (1 + self._earns_bonus(self._most)), self.target + 1

        # An outcome is so many points in a box. There are far fewer of them than of rolls.
        outcomes = [(box, n) for box in self.boxes for n in sorted(set(self.points[box]))]
        self._bits, self._upper = np.array([self.position({box: n}) for box, n in outcomes]).T
        self._gain = np.array([n for _, n in outcomes], float)
        self._outcome = {outcome: row for row, outcome in enumerate(outcomes)}
        self._zeros = [row for (_, n), row in self._outcome.items() if not n]
        self._choices = self._list_choices()

    def position(self, taken: Scores) -> tuple[int, int]:
        key = sum(1 << self.boxes.index(box) for box in taken)
        upper = sum(taken.get(box, 0) for box in UPPER)
        return key + self._bonus_bit * self._earns_bonus(taken), min(upper, self.target)

    def card(self, key: int) -> Scores | None:
        """Scores that have this key, or None if no card has it."""
        earns = key >= self._bonus_bit
        taken = {box: self._most[box] * earns for n, box in enumerate(self.boxes) if key >> n & 1}
        return taken if self._earns_bonus(taken) == earns else None

    def jokers(self, taken: Scores) -> list[list[int]]:
        """For each five alike on this card: its outcome in each box, and last its bonus."""
        return [
            [
                _FORBIDDEN
                if box in taken or (n := self.game.points(box, roll, taken, self.joker)) is None
                else self._outcome[box, n]
                for box in self.boxes
            ]
            + [self.game.bonus(roll, taken)]
            for roll in FIVE_ALIKE
        ]

    def best(self, table: Values, keys: Integers, uppers: Integers, jokers: Integers) -> Values:
        """The worth of each roll in its best box, for positions that have their `jokers` given."""
        next_keys = keys | self._bits[:, None]
        next_uppers = np.minimum(uppers + self._upper[:, None], self.target)
        # Two more rows: the best box to cross out, and one for `_FORBIDDEN`.
        worth = np.full((len(self._gain) + 2, len(keys)), -np.inf)
        later = table.take(next_keys * self.shape[1] + next_uppers)
        is_open = (keys & self._bits[:, None] & self._bonus_bit - 1) == 0
        np.add(later, self._gain[:, None], out=worth[:-2], where=is_open)
        worth[-2] = worth[self._zeros].max(axis=0)

        first, *others = self._choices
        best = worth.take(first, axis=0)
        for rows in others:
            np.maximum(best, worth.take(rows, axis=0), out=best)
        if self.game.jokers:
            outcomes, bonus = jokers.T[:-1], jokers.T[-1]
            best[_FIVE_ALIKE] = worth[outcomes, np.arange(len(keys))].max(axis=0) + bonus
        return best

    def _list_choices(self) -> list[Integers]:
        """For each n, each roll's nth outcome.

        Points in a box are never worse than none in it. So every roll may as well be offered the
        best box to cross out, and besides only the few in which it scores.
        """
        cross_out = len(self._outcome)
        rolls = [
            [self._outcome[box, n] for box, n in zip(self.boxes, points, strict=True) if n]
            for points in zip(*self.points.values(), strict=True)
        ]
        width = 1 + max(map(len, rolls))
        return list(np.array([roll + [cross_out] * (width - len(roll)) for roll in rolls]).T.copy())

    def _earns_bonus(self, taken: Scores) -> bool:
        return self.game.bonus(FIVE_ALIKE[0], taken) > 0
