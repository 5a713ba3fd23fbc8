"""What a game is: boxes to fill, or a tally of throws."""

from collections.abc import Callable, Mapping
from itertools import combinations_with_replacement

from scorecards.errors import InvalidScore, shown
from scorecards.games.box_names import boxes_called, squeeze
from scorecards.games.dice import FACES, Dice, DiceInput, read_dice
from supervisor.errors import suggestion

Box = Callable[[Dice], int]
Scores = Mapping[str, int]

UPPER = ("ones", "twos", "threes", "fours", "fives", "sixes")
UPPER_TARGET = 63
FIVE_ALIKE = [(face,) * 5 for face in FACES]


def upper_boxes() -> dict[str, Box]:
    def sum_of(face: int) -> Box:
        return lambda dice: face * dice.count(face)

    return dict(zip(UPPER, map(sum_of, FACES), strict=True))


def alike(dice: Dice, count: int) -> list[int]:
    """The faces that show at least this often, highest first."""
    return [face for face in reversed(FACES) if dice.count(face) >= count]


def is_full_house(dice: Dice) -> bool:
    return len(alike(dice, 2)) == 2 and bool(alike(dice, 3))


class TallyGame:
    """A game with no boxes. `step` divides all that a turn can score.

    Played to a target, a player's turns count once one has made `to_get_in`.
    """

    def __init__(self, name: str, throw: Box, step: int, to_get_in: int) -> None:
        self.name, self.throw, self.step, self.to_get_in = name, throw, step, to_get_in
        self.boxes: dict[str, Box] = {}

    def find_box(self, name: object) -> None:
        if name is not None:
            raise InvalidScore(
                f"{self.name} has no boxes, but {shown(name)} was given as one: "
                "name only its dice or its points"
            )

    def score(self, dice: DiceInput, category: str | None) -> int:
        self.find_box(category)
        return self.throw(read_dice(dice, range(1, 6)))

    def scoring_dice(self, dice: Dice) -> Dice:
        """The fewest dice that give all of a throw's points."""
        kept = list(dice)
        for face in dice:
            (rest := kept.copy()).remove(face)
            if self.throw(tuple(rest)) == self.throw(dice):
                kept = rest
        return tuple(kept)


class BoxGame:
    """A game in which each turn fills one box."""

    jokers: tuple[str, ...] = ()  # The joker rules to choose from, the default first.

    def __init__(self, name: str, boxes: dict[str, Box], upper_bonus: int) -> None:
        self.name, self.boxes, self.upper_bonus = name, boxes, upper_bonus
        self._ordinary: dict[str, frozenset[int]] = {}

    def find_box(self, name: object) -> str:
        nearest = ""
        if isinstance(name, str):
            if type(name) is str and name in self.boxes:  # A caller's StrEnum is not to be stored.
                return name
            if len(found := boxes_called(name, self.boxes)) == 1:
                return found[0]
            if found:
                raise InvalidScore(f"{shown(name)} could be {' or '.join(found)}")
            nearest = suggestion(name, self.boxes)
            if "bonus" in squeeze(name):
                nearest = "; the card adds bonuses by itself"
        problem = "needs a box" if name is None else f"has no box {shown(name)}"
        raise InvalidScore(
            f"{self.name} {problem}{nearest or '; its boxes are ' + ', '.join(self.boxes)}"
        )

    def score(self, dice: DiceInput, category: str | None) -> int:
        return self.boxes[self.find_box(category)](read_dice(dice))

    def ordinary_points(self, box: str) -> frozenset[int]:
        """What the box can get from rolls other than five alike, which no joker rule touches."""
        if box not in self._ordinary:
            rolls = (r for r in combinations_with_replacement(FACES, 5) if r[0] != r[4])
            self._ordinary[box] = frozenset(map(self.boxes[box], rolls))
        return self._ordinary[box]

    def points(self, box: str, dice: Dice, taken: Scores, joker: str | None) -> int | None:
        """What the dice score in an open box of this card, or None if they may not go there."""
        return self.boxes[box](dice)

    def bonus(self, dice: Dice, taken: Scores) -> int:
        """What the dice earn besides, wherever they go."""
        return 0


Game = BoxGame | TallyGame
