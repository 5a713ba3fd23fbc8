"""Refusals. Each one changes nothing and restarts nothing."""

import reprlib
from collections.abc import Sequence

from supervisor.server import Refusal


class ScorecardError(Refusal):
    """Bad input, or a move that the rules forbid."""


class AlreadyTaken(ScorecardError):
    """The box has a score."""


class InvalidScore(ScorecardError):
    """Bad points, dice or box, or a joker rule that forbids them."""


class CardExists(ScorecardError):
    """The player has a card at this table."""


class UnknownCard(ScorecardError):
    """There is no such card or table, or it was removed."""


class MovedOn(ScorecardError):
    """The move was meant for a card as it no longer is."""


class DamagedCardWarning(UserWarning):
    """A list of cards lacks one whose log cannot be read."""


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60


def shown(value: object) -> str:
    """Input as it may stand in a message: short, and with no control characters."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return _brief.repr(value)


def listing(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
