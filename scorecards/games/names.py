"""Names of players and tables: how they are checked, and when two are the same."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TypeVar

from scorecards.errors import ScorecardError, shown

T = TypeVar("T")

MAX_NAME = 100
_NO_DECOMPOSITION = str.maketrans({"ø": "o", "æ": "ae", "đ": "d", "ł": "l", "œ": "oe"})
# Controls, lone surrogates, line breaks and direction overrides: none is safe in a terminal.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def read_name(given: object, of: str) -> str:
    """The name as it is kept and shown: as typed, less its outer spaces."""
    if not isinstance(given, str):
        raise ScorecardError(f"a {of}'s name must be text, not {shown(given)}")
    name = str.strip(given)  # Plain text, whatever kind of `str` was given.
    if len(name) > 4 * MAX_NAME or len(unicodedata.normalize("NFC", name)) > MAX_NAME:
        raise ScorecardError(f"a {of}'s name has at most {MAX_NAME} characters, not {len(name)}")
    if _UNSAFE.search(name):
        raise ScorecardError(f"a {of}'s name cannot hold control characters, as {shown(name)} does")
    if not key(name):
        raise ScorecardError(f"a {of}'s name cannot be empty")
    return name


def read_players(given: Iterable[str]) -> list[str]:
    """At least one, and none twice."""
    if isinstance(given, str):
        raise ScorecardError(f"players must be a list of names, such as [{shown(given)}]")
    players: dict[str, str] = {}
    for player in (read_name(player, "player") for player in given):
        if key(player) in players:
            raise ScorecardError(f"{player} is named twice")
        players[key(player)] = player
    if not players:
        raise ScorecardError("name a player")
    return list(players.values())


def key(name: str) -> str:
    """Equal for names that differ only in letter case, Unicode form or spacing.

    Logs are found by this, so it is part of the stored format.
    """
    if not name.isascii():
        name = "".join(c for c in name if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(name.casefold().split())


def matching(typed: str, known: Mapping[T, Iterable[str]]) -> list[T]:
    """Whoever has this name; failing that, all who have it but for accents."""
    for fold in key, _without_accents:
        wanted = fold(typed)
        if found := [one for one, own in known.items() if wanted in map(fold, own)]:
            return found
    return []


def _without_accents(name: str) -> str:
    letters = unicodedata.normalize("NFKD", key(name).translate(_NO_DECOMPOSITION))
    return "".join(c for c in letters if not unicodedata.combining(c))
