"""Greed."""

from scorecards.dice import Dice
from scorecards.games.game import TallyGame

_TRIPLE = {1: 1000, 2: 200, 3: 300, 4: 400, 5: 500, 6: 600}
_SINGLE = {1: 100, 2: 0, 3: 0, 4: 0, 5: 50, 6: 0}


def _throw(dice: Dice) -> int:
    points = 0
    for face in set(dice):
        triples, singles = divmod(dice.count(face), 3)
        points += triples * _TRIPLE[face] + singles * _SINGLE[face]
    return points


GREED = TallyGame("greed", _throw, step=50)
