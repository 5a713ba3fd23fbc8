"""Finds a variant's table: in memory, else in the cache, else by solving the game."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from scorecards.coach import storage
from scorecards.coach.variant import Variant, table_name
from scorecards.errors import ScorecardError
from scorecards.progress import Progress

if TYPE_CHECKING:
    from scorecards.coach.strategy import Strategy


_loaded: dict[Variant, Strategy] = {}
_loading: dict[Variant, threading.Lock] = {}
os.register_at_fork(after_in_child=_loading.clear)  # The thread that held one is not in the child.


def is_built(variant: Variant) -> bool:
    return variant in _loaded or os.path.isfile(storage.path(table_name(variant)))


def strategy_for(variant: Variant, progress: Progress | None = None) -> Strategy:
    with _loading.setdefault(variant, threading.Lock()):
        if variant not in _loaded:
            _loaded[variant] = _load(variant, progress or (lambda _: None))
        return _loaded[variant]


def _load(variant: Variant, progress: Progress) -> Strategy:
    # Only here, so that all else works without NumPy, and starts without the wait for it.
    try:
        import numpy as np
    except ImportError:
        raise ScorecardError(
            "the coach needs the extra scorecards[coach]; "
            "in the checkout, run: pip install '.[coach]'"
        ) from None
    from scorecards.coach.scoring import Scoring
    from scorecards.coach.solver import solve
    from scorecards.coach.strategy import Strategy

    name, scoring = table_name(variant), Scoring(variant)
    if stored := storage.load(name):
        return Strategy(scoring, np.frombuffer(stored).reshape(scoring.shape))
    table = solve(scoring, progress)
    storage.save(name, table.data)
    return Strategy(scoring, table)
