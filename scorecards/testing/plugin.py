"""The fixtures for score cards, on top of those in `supervisor.testing.plugin`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from scorecards import Scorekeeper
    from supervisor.tree import Tree


@pytest.fixture
def open_scorekeeper(
    closing_trees: Callable[[Tree], Tree], tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Scorekeeper]:
    """Opens keepers for testing, with the arguments of `Scorekeeper`, and closes them after."""
    from scorecards.testing.keeper import KeeperForTests

    def open_keeper(directory: Path | None = None, **options: Any) -> Scorekeeper:
        keeper = KeeperForTests(directory or tmp_path_factory.mktemp("cards"), **options)
        closing_trees(keeper.tree)
        return keeper

    return open_keeper


@pytest.fixture
def scorekeeper(open_scorekeeper: Callable[..., Scorekeeper]) -> Scorekeeper:
    """A keeper in a temporary directory, started for testing."""
    return open_scorekeeper()


@pytest.fixture
def script_dice() -> Callable[..., None]:
    """`script_dice(card, "22256", "22244")` sets what the card's next rolls show."""
    from scorecards.testing.keeper import script_dice

    return script_dice
