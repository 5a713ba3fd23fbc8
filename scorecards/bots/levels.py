"""The levels of bots, and the names that they sit down under."""

from collections.abc import Iterable
from itertools import chain, count

from scorecards.errors import ScorecardError, shown
from scorecards.games import names

LEVELS = ("easy", "good", "perfect")


def name_bots(levels: Iterable[str], players: Iterable[str]) -> dict[str, str]:
    """Each bot's name and level. The names are short, to be told apart in a narrow column."""
    if isinstance(levels, str):
        raise ScorecardError(f"bots must be a list of levels, such as [{shown(levels)}]")
    taken, bots = set(map(names.key, players)), {}
    for level in levels:
        if level not in LEVELS:
            raise ScorecardError(f"a bot is one of {', '.join(LEVELS)}, not {shown(level)}")
        suffixes = chain([""], (f" {number}" for number in count(2)))
        name = next(level + suffix for suffix in suffixes if level + suffix not in taken)
        taken.add(name)
        bots[name.capitalize()] = LEVELS[LEVELS.index(level)]  # Plain text, if given as a StrEnum.
    return bots
