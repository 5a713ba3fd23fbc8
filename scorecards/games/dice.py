"""Dice and points, read as people write them."""

import operator
import re
import unicodedata
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from itertools import islice
from typing import Any

from scorecards.errors import InvalidScore, shown

Dice = tuple[int, ...]
DiceInput = str | Iterable[int]

FACES = range(1, 7)
MAX_POINTS = 1_000_000
_MAX_TEXT = 200
_INT, _FACES = frozenset([int]), frozenset(FACES)

_SPELLINGS = str.maketrans("⚀⚁⚂⚃⚄⚅‐‑–—−、", "123456-----,")
_DICE_TEXT = re.compile(r"[\[(]?\s*(\d([\s,;/+-]*\d)*)?[\s,;]*[\])]?")


def read_dice(given: object, count: range = range(5, 6)) -> Dice:
    """Faces from a list, a tuple, or text such as "22256", "2-2-2-5-6" or "2, 2, 2, 5, 6"."""
    dice = tuple(_items(given))
    if not (_INT.issuperset(map(type, dice)) and _FACES.issuperset(dice)):
        dice = tuple(map(_read_face, dice))
    if len(dice) not in count:
        wanted = f"{count[0]} to {count[-1]}" if len(count) > 1 else count[0]
        found = "more" if len(dice) >= _MAX_TEXT else len(dice)
        raise InvalidScore(f"expected {wanted} dice, not {found}")
    return dice


def read_points(given: object) -> int:
    points = _whole_number(given)
    if points is None or not 0 <= points <= MAX_POINTS:
        hint = "; give dice as dice=..." if isinstance(given, list | tuple) else ""
        raise InvalidScore(
            f"points are a whole number from 0 to {MAX_POINTS:,}, not {shown(given)}{hint}"
        )
    return points


def spell(dice: Iterable[int]) -> str:
    return "-".join(map(str, dice))


def agreed(points: int | None, earned: int, dice: Dice, where: str) -> int:
    """What the dice have earned, if any points given with them are the same."""
    if points is not None and points != earned:
        raise InvalidScore(f"{spell(dice)} gives {earned} in {where}, not {points}")
    return earned


def _items(given: object) -> Iterable[Any]:
    if isinstance(given, (list, tuple)):
        return given[:_MAX_TEXT]
    if isinstance(given, str):
        text = unicodedata.normalize("NFKC", given[:_MAX_TEXT]).translate(_SPELLINGS).strip()
        if len(given) <= _MAX_TEXT and _DICE_TEXT.fullmatch(text):
            return [int(digit) for digit in text if digit.isdecimal()]
    elif isinstance(given, Iterable) and not isinstance(given, bytes | bytearray | Set | Mapping):
        return islice(given, _MAX_TEXT)
    raise InvalidScore(f'dice are written like "22256" or as a list, not {shown(given)}')


def _read_face(given: object) -> int:
    face = _whole_number(given)
    if face is None or not 1 <= face <= 6:
        raise InvalidScore(f"a die shows a whole number from 1 to 6, not {shown(given)}")
    return face


def _whole_number(given: Any) -> int | None:
    if type(given) is int:
        return given
    if isinstance(given, str):
        return int(given) if len(given) <= _MAX_TEXT and given.strip().isdecimal() else None
    if not isinstance(given, bool):
        with suppress(TypeError):
            return operator.index(given)
    return None
