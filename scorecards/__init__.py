"""Dice score cards that `kill -9` cannot hurt."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scorecards.card import Card
    from scorecards.coach import Decision, Move
    from scorecards.errors import (
        AlreadyTaken,
        CardExists,
        DamagedCardWarning,
        InvalidScore,
        ScorecardError,
        UnknownCard,
    )
    from scorecards.games import score
    from scorecards.games.history import Correction, Entry
    from scorecards.games.results import BotStat, HighScore, Standing, Stat
    from scorecards.games.sheet import Score, Sheet, Turn
    from scorecards.games.turns import Status
    from scorecards.keeper import Scorekeeper
    from scorecards.table import Table
else:
    _PURE = "games.sheet", "games.history", "games.turns", "games.results"
    _MODULES = "errors", "games", *_PURE, "card", "table", "keeper", "coach"

    # Loaded on use: a card's process needs no keeper, and pytest's plugin scan needs nothing.
    def __getattr__(name):
        if name in __all__:
            for module in _MODULES:
                if found := getattr(import_module(f"scorecards.{module}"), name, None):
                    return globals().setdefault(name, found)
        raise AttributeError(f"module 'scorecards' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "AlreadyTaken",
    "BotStat",
    "Card",
    "CardExists",
    "Correction",
    "DamagedCardWarning",
    "Decision",
    "Entry",
    "HighScore",
    "InvalidScore",
    "Move",
    "Score",
    "ScorecardError",
    "Scorekeeper",
    "Sheet",
    "Standing",
    "Stat",
    "Status",
    "Table",
    "Turn",
    "UnknownCard",
    "score",
]
