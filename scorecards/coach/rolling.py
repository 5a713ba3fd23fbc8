"""What holding and rolling are worth, given what each roll is worth in the end.

An array has a row for each hand of some size, and a column for each position, so that one NumPy
call serves many positions. Going one die at a time takes 1,260 additions a position, where a matrix
from every hold to every roll would take 116,424.
"""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from scorecards.games.dice import FACES, Dice

Values = NDArray[np.float64]
Integers = NDArray[np.intp]

# By size. Those with the most different faces come first, which `_one_fewer` relies on.
HANDS: list[list[Dice]] = [
    sorted(combinations_with_replacement(FACES, size), key=lambda hand: -len(set(hand)))
    for size in range(6)
]
ROW = {hand: row for hands in HANDS for row, hand in enumerate(hands)}


def _one_more(hands: list[Dice]) -> list[Integers]:
    """For each face, the row of each hand with such a die added."""
    return [np.array([ROW[tuple(sorted((*hand, face)))] for hand in hands]) for face in FACES]


def _one_fewer(hands: list[Dice]) -> list[Integers]:
    """For each n, the row of each hand less a die of its nth face, as far as hands have one."""
    rows = [sorted({ROW[hand[:n] + hand[n + 1 :]] for n in range(len(hand))}) for hand in hands]
    return [np.array([row[n] for row in rows if row[n:]]) for n in range(len(rows[0]))]


_MORE = [_one_more(hands) for hands in HANDS[:5]]
_FEWER = [_one_fewer(hands) for hands in HANDS]


def holding(rolls: Values) -> list[Values]:
    """By size, the worth of holding each hand: the mean over one more die, until there are five."""
    holds = [rolls]
    for first, *others in reversed(_MORE):
        total = holds[0].take(first, axis=0)
        for rows in others:
            total += holds[0].take(rows, axis=0)
        total *= 1 / len(FACES)
        holds.insert(0, total)
    return holds


def with_another_roll(rolls: Values) -> Values:
    """The worth of each roll's best hold. It overwrites `rolls`."""
    holds = holding(rolls)
    for size in range(1, 6):
        for rows in _FEWER[size]:
            best = holds[size][: len(rows)]
            np.maximum(best, holds[size - 1].take(rows, axis=0), out=best)
    return holds[5]
