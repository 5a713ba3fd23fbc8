"""Builds the table of best play, backwards from the full card. Pure."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scorecards.coach.rolling import Values, holding, with_another_roll
from scorecards.coach.scoring import Scoring
from scorecards.games.box_card import ROLLS
from scorecards.games.game import UPPER, Scores

# Positions at a time: enough to hide Python's overhead, and still fit the CPU's cache.
_BATCH = 192


def solve(scoring: Scoring, progress: Callable[[float], None]) -> Values:
    """`progress` is told the share that is done, up to 1."""
    cards = {key: c for key in range(scoring.shape[0]) if (c := scoring.card(key)) is not None}
    sums = cache(lambda upper_boxes: _sums_that_matter(scoring, upper_boxes))
    rounds: list[dict[int, Scores]] = [{} for _ in scoring.boxes]
    matters = np.zeros(scoring.shape, bool)
    for key, taken in cards.items():
        if len(taken) < len(rounds):
            rounds[len(taken)][key] = taken
            matters[key] = sums(tuple(box for box in UPPER if box in taken))

    table = np.zeros(scoring.shape)
    table[:, scoring.target] = scoring.upper_bonus  # It stays so only where the card is full.
    done, positions = 0, int(matters.sum())
    for cards in reversed(rounds):
        keys = np.array(list(cards))
        rows, uppers = matters[keys].nonzero()
        jokers = np.array(
            [scoring.jokers(c) if scoring.game.jokers else [] for c in cards.values()]
        )
        for start in range(0, len(rows), _BATCH):
            row, upper = rows[start : start + _BATCH], uppers[start : start + _BATCH]
            table[keys[row], upper] = _turn(scoring.best(table, keys[row], upper, jokers[row]))
            done += len(row)
            progress(done / positions)
        table[keys] = np.where(matters[keys], table[keys], table[keys, :1])
    return table


def _turn(rolls: Values) -> Values:
    """The worth of a whole turn, from that of its last roll."""
    for _ in range(ROLLS - 1):
        rolls = with_another_roll(rolls)
    before_rolling: Values = holding(rolls)[0][0]
    return before_rolling


def _sums_that_matter(scoring: Scoring, taken: tuple[str, ...]) -> NDArray[np.bool_]:
    """Those that these upper boxes can add up to, and that can still earn the bonus.

    A sum of 0 stands for all that cannot.
    """
    sums = {0}
    for box in taken:
        sums = {min(old + new, scoring.target) for new in set(scoring.points[box]) for old in sums}
    to_come = sum(max(scoring.points[box]) for box in UPPER if box not in taken)
    hopeful = [upper for upper in sums if upper + to_come >= scoring.target]
    return np.isin(np.arange(scoring.target + 1), [0, *hopeful])
