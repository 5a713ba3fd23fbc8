"""Scandinavian Yatzy."""

from scorecards.games.dice import Dice
from scorecards.games.game import Box, BoxGame, alike, is_full_house, upper_boxes


def _of_a_kind(count: int) -> Box:
    return lambda dice: count * max(alike(dice, count), default=0)


def _two_pairs(dice: Dice) -> int:
    pairs = alike(dice, 2)
    return 2 * sum(pairs) if len(pairs) == 2 else 0


YATZY = BoxGame(
    "yatzy",
    {
        **upper_boxes(),
        "one_pair": _of_a_kind(2),
        "two_pairs": _two_pairs,
        "three_of_a_kind": _of_a_kind(3),
        "four_of_a_kind": _of_a_kind(4),
        "small_straight": lambda dice: 15 if sorted(dice) == [1, 2, 3, 4, 5] else 0,
        "large_straight": lambda dice: 20 if sorted(dice) == [2, 3, 4, 5, 6] else 0,
        "full_house": lambda dice: sum(dice) if is_full_house(dice) else 0,
        "chance": sum,
        "yatzy": lambda dice: 50 if alike(dice, 5) else 0,
    },
    upper_bonus=50,
)
