"""The step that a bot of some level takes, in any game."""

from scorecards.bots import boxes, greed
from scorecards.bots.position import BoxPosition, Position, Step


def choose(level: str, position: Position) -> Step:
    """The same position always gives the same step, so a bot has nothing to lose in a kill."""
    if isinstance(position, BoxPosition):
        return boxes.PLAYERS[level](position) if position.dice else Step()
    return Step(scores=position.at_stake > 0 and greed.banks(level, position))
