"""When to bank in Greed. Every die that scores is set aside, so there is no other choice."""

from collections import Counter
from functools import cache
from itertools import count, product

from scorecards.bots.position import GreedPosition
from scorecards.games.dice import FACES
from scorecards.games.greed import GREED

COUNTS = range(1, 6)  # Of the dice in a throw.


def banks(level: str, position: GreedPosition) -> bool:
    stake = position.at_stake
    if stake < max(position.to_get_in, position.to_catch_up):
        return False  # It would count for nothing, or lose the game.
    if level == "easy" or (position.to_win is not None and stake >= position.to_win):
        return True
    if level == "good":
        return position.to_throw <= 2
    return stake >= worth_of_throwing(stake, position.to_throw)


def least_to_bank(position: GreedPosition, to_throw: int) -> int:
    """The lowest stake that perfect play banks, with so many dice left to throw."""
    floor = max(position.to_get_in, position.to_catch_up, GREED.step)
    return next(
        stake
        for stake in count(floor, GREED.step)
        if banks("perfect", position._replace(at_stake=stake, to_throw=to_throw))
    )


@cache
def worth_of_throwing(stake: int, dice: int) -> float:
    """The turn's expected points, if these dice are thrown and the rest is played perfectly."""
    return sum(chance * _worth(stake + points, left) for points, left, chance in _gains(dice))


def _worth(stake: int, dice: int) -> float:
    return stake if stake >= _ceiling() else max(stake, worth_of_throwing(stake, dice))


@cache
def _ceiling() -> float:
    """From this stake up, any throw risks more than it gains. Stakes only grow, so all do."""
    return max(
        sum(chance * points for points, _, chance in gains)
        / (1 - sum(chance for *_, chance in gains))
        for gains in map(_gains, COUNTS)
    )


@cache
def _gains(dice: int) -> list[tuple[int, int, float]]:
    """Each way in which a throw can score: its points, the dice to throw next, and its chance."""
    ways: Counter[tuple[int, int]] = Counter()
    for throw, orders in Counter(tuple(sorted(t)) for t in product(FACES, repeat=dice)).items():
        if points := GREED.throw(throw):
            ways[points, dice - len(GREED.scoring_dice(throw)) or COUNTS[-1]] += orders
    return [(points, left, n / len(FACES) ** dice) for (points, left), n in ways.items()]
