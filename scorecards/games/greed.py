"""Greed."""

from scorecards.games.dice import Dice
from scorecards.games.game import TallyGame

_TRIPLE = {1: 1000, 2: 200, 3: 300, 4: 400, 5: 500, 6: 600}
_SINGLE = {1: 100, 5: 50}


def _throw(dice: Dice) -> int:
    points = _SINGLE[1] * dice.count(1) + _SINGLE[5] * dice.count(5)
    for face in dice[:3]:  # Of five dice, a triple has one among the first three.
        if dice.count(face) >= 3:
            return points + _TRIPLE[face] - 3 * _SINGLE.get(face, 0)
    return points


GREED = TallyGame("greed", _throw, step=50, to_get_in=300)
