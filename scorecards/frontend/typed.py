"""Reads what is typed at a table: who is meant, which box, and what was scored. Pure.

It never guesses. Words that have two readings are refused, with both.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

from scorecards.errors import InvalidScore, ScorecardError, UnknownCard, shown
from scorecards.games import names
from scorecards.games.box_names import boxes_called
from scorecards.games.dice import Dice, read_dice, read_points
from scorecards.games.game import Game

_CROSSES = frozenset("xX×-–—")
_FACES = frozenset("123456")


class Player(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...


P = TypeVar("P", bound=Player)
T = TypeVar("T")


class Move(NamedTuple):
    box: str | None
    points: int | None
    dice: Dice | None


def read_move(text: str, game: Game) -> Move:
    """A box, where the game has them, and then dice, points, or a cross for none."""
    parts = text.split()
    if parts and parts[-1] in _CROSSES:
        return Move(game.find_box(" ".join(parts[:-1]) or None), 0, None)
    name, numbers = split_box(text, game)
    if name and not numbers and _is_backwards(parts, game):
        raise InvalidScore(f"the box comes first: {' '.join([*parts[1:], parts[0]])}")
    box = game.find_box(name)
    if re.fullmatch(r"(\d*[05]0[, +]+)+\d*[05]0", numbers):
        raise InvalidScore(f"{numbers!r} could be several scores; give one number, in digits alone")
    if re.fullmatch(r"\d{1,3}[, ]\d\d0", numbers):  # 1,050
        numbers = re.sub(r"\D", "", numbers)
    if is_points(numbers):
        return Move(box, read_points(numbers), None)
    return Move(box, None, read_dice(numbers) if numbers else None)


def split_box(text: str, game: Game) -> tuple[str | None, str]:
    """The box is all up to the last word with a letter, so "3 of a kind 22256" needs no quotes.

    With no such word, a lone digit may be an upper box, as in "4 12".
    """
    parts = text.split()
    end = max((n for n, part in enumerate(parts, 1) if any(map(str.isalpha, part))), default=0)
    if not end and game.boxes and parts and parts[0] in _FACES:
        box, digits = game.find_box(parts[0]), len(re.findall(r"\d", text))
        if len(parts) == 1:
            raise InvalidScore(f"{parts[0]} could be the box {box}, or points; give both")
        if len(parts) > 2 and digits == 6:
            raise InvalidScore(
                f"{shown(text)} could be {box} and five dice, or a die too many; name the box"
            )
        end = int(len(parts) == 2 and digits != 5)  # Five digits are dice that lack their box.
    return " ".join(parts[:end]) or None, " ".join(parts[end:])


def _is_backwards(parts: Sequence[str], game: Game) -> bool:
    """As "25 full house" is, and "2 pairs" is not."""
    whole, rest = (boxes_called(" ".join(words), game.boxes) for words in (parts, parts[1:]))
    return parts[0][0].isdecimal() and not whole and len(rest) == 1


def is_points(numbers: str) -> bool:
    """Whether this is points, not dice. No die shows 0, and all of Greed's points end in one."""
    digits = numbers.removeprefix("-").replace(".", "", 1)
    return digits.isdecimal() and (len(digits) <= 3 or digits.endswith("0"))


def split_player(
    words: Sequence[str], players: Sequence[P], read: Callable[[P, str], T]
) -> tuple[P, T] | None:
    """The player whom the first words name, and what `read` makes of the rest.

    A name never ends inside a word, so quotes settle any doubt.
    """
    fits = [
        (player, " ".join(words[end:]))
        for end in range(1, len(words) + 1)
        if (player := _called(" ".join(words[:end]), players))
    ]
    if not fits:
        return None
    *shorter, (player, rest) = fits
    # Even if the longest name leaves nonsense: that may be a slip, which must not go to another.
    for other, more in shorter:
        if _is_readable(read, other, more):
            raise ScorecardError(
                f"this could be {other.names[-1]} with {shown(more)}, or {player.names[-1]} with "
                f"{shown(rest)}; put quotes around the name, or around all that follows it"
            )
    return player, read(player, rest)


def split_names(words: Sequence[str]) -> list[str]:
    """Each word is a name, and each comma parts two."""
    gaps = [a.endswith(",") or b.startswith(",") for a, b in pairwise(words)]
    for has_comma, (a, b) in zip(gaps, pairwise(words), strict=True):
        if any(gaps) and not has_comma and " " not in a + b:  # With a space, it was in quotes.
            raise ScorecardError(
                f"{shown(f'{a} {b}'.strip(','))} could be one player or two; "
                "put quotes around it, or a comma between"
            )
    # A word that is empty, such as a shell variable that is not set, stays and is refused later.
    parts = ((part.strip(), word) for word in words for part in word.split(","))
    return [part for part, word in parts if part or "," not in word]


def check_newcomers(newcomers: Sequence[str], players: Sequence[Player]) -> None:
    """Refuse names in a row that spell a known player's, as "Anna" and "Maria" may."""
    for start in range(len(newcomers)):
        for end in range(start + 2, len(newcomers) + 1):
            for player in players:
                known = {player: [name.replace(",", " ") for name in player.names]}
                if names.matching(" ".join(newcomers[start:end]), known):
                    name = player.names[-1]
                    cure = "rename that player first" if "," in name else "put quotes around a name"
                    raise ScorecardError(
                        f"this could be {name}, or {end - start} players; {cure}, "
                        "or let them join one at a time"
                    )


def _called(name: str, players: Sequence[P]) -> P | None:
    found = [players[n] for n in names.matching(name, dict(enumerate(p.names for p in players)))]
    if found[1:]:
        raise UnknownCard(f"{name} could be {' or '.join(player.names[-1] for player in found)}")
    return found[0] if found else None


def _is_readable(read: Callable[[P, str], object], player: P, text: str) -> bool:
    with suppress(ScorecardError):
        read(player, text)
        return True
    return False
