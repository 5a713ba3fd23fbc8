"""Hints and the review, in lines that fit beside the sheet."""

from scorecards import Card, coach
from scorecards.bots import greed
from scorecards.bots.position import GreedPosition
from scorecards.dice import spell
from scorecards.wording import describe_move


def rolls_left(count: int) -> str:
    return f"{count} roll{'s' * (count != 1)} left"


def for_rolled_dice(move: coach.Move) -> str:
    return f"Hint: {describe_move(move)}.\nExpect {move.expected:.1f} in the end."


def for_typed_dice(card: Card, dice: str) -> str:
    """Only the player knows how many rolls are left, so there is a line for each case."""
    best = ((left, card.advice(dice, left)[0]) for left in (2, 1, 0))
    lines = (f"{left}: {describe_move(move)}" for left, move in best)
    return "\n".join(["Hint, by the rolls left:", *lines])


def for_a_stake(position: GreedPosition) -> str:
    if not position.at_stake:
        return "Hint: throw."
    least = greed.least_to_bank(position, position.to_throw)
    return (
        "Hint: bank." if position.at_stake >= least else f"Hint: throw; it takes {least} to bank."
    )


def for_any_stake(position: GreedPosition) -> str:
    """With real dice, only the player knows what is at stake."""
    lines = (f"{n}: bank {greed.least_to_bank(position, n)} or more" for n in greed.COUNTS)
    return "\n".join(["Hint, by the dice left to throw:", *lines])


def review(card: Card) -> str:
    parts = coach.breakdown(card).rounded(1)
    name = card.player if len(card.player) <= 20 else f"{card.player[:19]}…"
    lines = [
        f"{name}'s {parts.total:.0f}:",
        f"{parts.average:6.1f} is best play's average",
        f"{parts.luck:+z6.1f} luck",
        f"{parts.mistakes:z6.1f} mistakes",
    ]
    for one in parts.costliest():
        lines += [
            f"Round {one.round}, {spell(one.dice)}, {rolls_left(one.rolls_left)}",
            f"{-one.lost:6.1f} {describe_move(one.made)}",
            f"  best {describe_move(one.best)}",
        ]
    return "\n".join(lines)
