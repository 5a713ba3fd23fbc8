"""Names of players and tables: how they are checked, and when two are the same."""

import re
import unicodedata

from scorecards.errors import ScorecardError, shown

MAX_NAME = 100
# Controls, lone surrogates, line breaks and direction overrides: none is safe in a terminal.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


def read_name(given: object, of: str) -> str:
    """The name as it is kept and shown: as typed, less its outer spaces."""
    if not isinstance(given, str):
        raise ScorecardError(f"a {of}'s name must be text, not {shown(given)}")
    name = given.strip()
    if len(name) > 4 * MAX_NAME or len(unicodedata.normalize("NFC", name)) > MAX_NAME:
        raise ScorecardError(f"a {of}'s name has at most {MAX_NAME} characters, not {len(name)}")
    if _UNSAFE.search(name):
        raise ScorecardError(f"a {of}'s name cannot hold control characters, as {shown(name)} does")
    if not key(name):
        raise ScorecardError(f"a {of}'s name cannot be empty")
    return name


def key(name: str) -> str:
    """Equal for names that differ only in letter case, Unicode form or spacing.

    Logs are found by this, so it is part of the stored format.
    """
    if not name.isascii():
        name = "".join(c for c in name if unicodedata.category(c) != "Cf")
        name = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(name.casefold().split())
