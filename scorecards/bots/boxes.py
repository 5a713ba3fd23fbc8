"""How each level plays Yatzy and Yahtzee, once the dice are rolled."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import combinations, combinations_with_replacement

from scorecards.bots.position import BoxPosition, Step
from scorecards.coach.tables import strategy_for
from scorecards.coach.variant import Variant
from scorecards.games import GAMES
from scorecards.games.dice import FACES, Dice
from scorecards.games.game import UPPER, UPPER_TARGET, BoxGame
from scorecards.games.sheet import Sheet

_ROLLS: list[Dice] = list(combinations_with_replacement(FACES, 5))


def easy(position: BoxPosition) -> Step:
    """Collects the commonest face, and takes the most points."""
    dice, options = position.dice, _options(position, position.dice)
    box = max(options, key=options.__getitem__)
    face = max(dice, key=lambda face: (dice.count(face), face))
    is_made = options[box] >= max(_plain_points(position.game, box).values())
    if is_made or not position.rolls_left or dice.count(face) == len(dice):
        return Step(scores=True, box=box)
    return Step(hold=(face,) * dice.count(face))


def good(position: BoxPosition) -> Step:
    """Plays one turn exactly, for the box that most exceeds what it usually gets."""
    dice = tuple(sorted(position.dice))
    if position.rolls_left:
        worth = {roll: max(_merits(position, roll).values()) for roll in _ROLLS}
        holds = _worth_of_holds(worth, position.rolls_left)
        hold = max(_holds(dice), key=holds.__getitem__)
        if holds[hold] > worth[dice] and hold != dice:
            return Step(hold=hold)
    merits = _merits(position, dice)
    return Step(scores=True, box=max(merits, key=merits.__getitem__))


def perfect(position: BoxPosition) -> Step:
    """The coach's best move. The first call loads its table, or builds it."""
    game, taken = _game(position.game), dict(position.taken)
    strategy = strategy_for(Variant(game, position.upper_bonus, position.joker))
    # The total so far adds the same to every move, so it is left at 0.
    boxes = tuple(box for box in game.boxes if box not in taken)
    sheet = Sheet(taken, boxes, 0, 0, 0, False, position.dice, position.rolls_left)
    best = strategy.moves(sheet, position.dice, position.rolls_left)[0]
    return Step(best.category is not None, best.category, best.hold or ())


PLAYERS: dict[str, Callable[[BoxPosition], Step]] = {"easy": easy, "good": good, "perfect": perfect}


def _game(name: str) -> BoxGame:
    game = GAMES[name]
    assert isinstance(game, BoxGame)
    return game


def _options(position: BoxPosition, dice: Dice) -> dict[str, int]:
    game, taken = _game(position.game), position.taken
    boxes = (box for box in game.boxes if box not in taken)
    if len(set(dice)) > 1:  # No joker rule applies, so the points can be looked up.
        roll = tuple(sorted(dice))
        return {box: _plain_points(game.name, box)[roll] for box in boxes}
    found = {box: game.points(box, dice, taken, position.joker) for box in boxes}
    return {box: points for box, points in found.items() if points is not None}


def _merits(position: BoxPosition, dice: Dice) -> dict[str, float]:
    game, bonus = position.game, position.upper_bonus
    return {box: _merit(game, bonus, box, n) for box, n in _options(position, dice).items()}


@cache
def _merit(game: str, upper_bonus: bool, box: str, points: int) -> float:
    merit = points - _usual_points(game, box)
    if upper_bonus and box in UPPER:  # Three of each face just earn the bonus.
        par = 3 * FACES[UPPER.index(box)]
        merit += (points - par) * _game(game).upper_bonus / UPPER_TARGET
    return merit


@cache
def _plain_points(game: str, box: str) -> dict[Dice, int]:
    return {roll: _game(game).boxes[box](roll) for roll in _ROLLS}


@cache
def _usual_points(game: str, box: str) -> float:
    """The mean of a whole turn that is played for this box alone."""
    return _worth_of_holds(_plain_points(game, box), rolls=3)[()]


def _worth_of_holds(worth: Mapping[Dice, float], rolls: int) -> dict[Dice, float]:
    """What each hold leads to on average, given what each last roll is worth."""
    holds = dict(worth)
    for hold, with_one_more in _short_holds():
        holds[hold] = sum(map(holds.__getitem__, with_one_more)) / len(FACES)
    if rolls == 1:
        return holds
    best = {roll: max(map(holds.__getitem__, _holds(roll))) for roll in _ROLLS}
    return _worth_of_holds(best, rolls - 1)


@cache
def _short_holds() -> list[tuple[Dice, list[Dice]]]:
    """Longest first, each with what one more die can make of it."""
    holds = (h for size in (4, 3, 2, 1, 0) for h in combinations_with_replacement(FACES, size))
    return [(hold, [tuple(sorted((*hold, face))) for face in FACES]) for hold in holds]


@cache
def _holds(roll: Dice) -> list[Dice]:
    return sorted({hold for size in range(6) for hold in combinations(roll, size)})
