"""A game with its options: all that best play depends on."""

import hashlib
import inspect
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

from scorecards.games.box_card import ROLLS
from scorecards.games.dice import FACES
from scorecards.games.game import UPPER_TARGET, BoxGame

_FORMAT = 1  # Raise it when a table's layout or meaning changes.


class Variant(NamedTuple):
    game: BoxGame
    upper_bonus: bool
    joker: str | None


@cache
def table_name(variant: Variant) -> str:
    """A file name that changes with the options, and with any change to the rules themselves."""
    game, upper_bonus, joker = variant
    rolls = list(combinations_with_replacement(FACES, 5))
    points = {box: list(map(rule, rolls)) for box, rule in game.boxes.items()}
    # Trying the joker rule on every card would take a second, so its source stands for it.
    source = inspect.getsource(inspect.getmodule(type(game)) or type(game))
    rules = _FORMAT, ROLLS, UPPER_TARGET, game.upper_bonus, upper_bonus, joker, points, source
    digest = hashlib.sha256(repr(rules).encode()).hexdigest()[:16]
    return "-".join(filter(None, [game.name, joker, "" if upper_bonus else "nobonus", digest]))
