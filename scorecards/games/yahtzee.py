"""Yahtzee, with its bonus of 100 and its three joker rules."""

from scorecards.games.dice import Dice
from scorecards.games.game import UPPER, BoxGame, Scores, alike, is_full_house, upper_boxes

_FIXED = {"full_house": 25, "small_straight": 30, "large_straight": 40}


def _has_run(dice: Dice, length: int) -> bool:
    return any(set(dice).issuperset(range(low, low + length)) for low in range(1, 8 - length))


def _is_extra(dice: Dice, taken: Scores) -> bool:
    return "yahtzee" in taken and dice.count(dice[0]) == 5


class Yahtzee(BoxGame):
    jokers = ("forced", "free", "none")

    def points(self, box: str, dice: Dice, taken: Scores, joker: str | None) -> int | None:
        plain = self.boxes[box](dice)
        if joker == "none" or not _is_extra(dice, taken):
            return plain
        own_box = UPPER[dice[0] - 1]
        if own_box not in taken:
            return plain if box == own_box or joker == "free" else None
        if box not in UPPER:
            return _FIXED.get(box, plain)
        lower_is_open = any(other not in taken for other in self.boxes if other not in UPPER)
        return None if lower_is_open and joker == "forced" else plain

    def bonus(self, dice: Dice, taken: Scores) -> int:
        return 100 if _is_extra(dice, taken) and taken["yahtzee"] else 0


YAHTZEE = Yahtzee(
    "yahtzee",
    {
        **upper_boxes(),
        "three_of_a_kind": lambda dice: sum(dice) if alike(dice, 3) else 0,
        "four_of_a_kind": lambda dice: sum(dice) if alike(dice, 4) else 0,
        "full_house": lambda dice: 25 if is_full_house(dice) else 0,
        "small_straight": lambda dice: 30 if _has_run(dice, 4) else 0,
        "large_straight": lambda dice: 40 if _has_run(dice, 5) else 0,
        "chance": sum,
        "yahtzee": lambda dice: 50 if alike(dice, 5) else 0,
    },
    upper_bonus=35,
)
