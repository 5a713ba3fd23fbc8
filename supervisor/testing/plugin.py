"""The fixtures. Each imports what it needs, so that tests which use none pay nothing."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pytest

from supervisor.testing import (
    CRASH_POINTS,
    DELIVERY_CRASH_POINTS,
    INNER_CRASH_POINTS,
    LETTER_CRASH_POINTS,
)

if TYPE_CHECKING:
    from supervisor.testing.faults import Faults
    from supervisor.testing.processes import Census
    from supervisor.tree import Supervisor, Tree

# This module loads in every project's test run, so it uses nothing that an old pytest lacks.
_faults: WeakKeyDictionary[pytest.Item, Faults] = WeakKeyDictionary()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fault-seed", type=int, help="the seed for storms that are given none")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if item in _faults and not outcome.excinfo and (report := outcome.get_result()).failed:
        from supervisor._store import operator_log, paths

        faults = _faults[item]
        report.sections.append(
            ("faults", "\n".join([f"--fault-seed={faults.seed}", *faults.story]))
        )
        for directory in sorted(faults.directories):
            title = f"end of {paths.operator_log_file(directory)}"
            report.sections.append((title, operator_log.tail(directory)))


@pytest.fixture(params=CRASH_POINTS)
def crash_point(request: pytest.FixtureRequest) -> str:
    """Runs the test once for each step of a call that emits."""
    return str(request.param)


@pytest.fixture
def process_census() -> Iterator[Census]:
    """Fails the test if it leaves a process behind. The other fixtures use it."""
    from supervisor.testing.processes import Census

    yield (census := Census())
    if left := census.sweep():
        pytest.fail("the test left processes behind:\n" + "\n".join(left), pytrace=False)


@pytest.fixture
def faults(request: pytest.FixtureRequest, process_census: Census) -> Iterator[Faults]:
    """Kills, freezes and crashes the processes of a tree, and makes its disk fail."""
    from supervisor.testing.faults import Faults

    faults = _faults[request.node] = Faults(request.config.getoption("--fault-seed"))
    yield faults
    faults.thaw()
    process_census.directories |= faults.directories


@pytest.fixture
def closing_trees(faults: Faults) -> Iterator[Callable[[Tree], Tree]]:
    """Has a tree closed after the test, checked for leftovers, and its log shown on failure."""

    def enrol(tree: Tree) -> Tree:
        faults.directories.add(tree.directory)
        return stack.enter_context(tree)

    with ExitStack() as stack:
        yield enrol
        faults.thaw()


@pytest.fixture
def supervised(
    closing_trees: Callable[[Tree], Tree], tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., Tree]:
    """`supervised(spec)` starts a tree for testing. It takes the other arguments of `start`."""

    def start(spec: Supervisor, directory: Path | None = None, **options: Any) -> Tree:
        directory = directory or tmp_path_factory.mktemp("tree")
        return closing_trees(spec.start(directory, testing=True, **options))

    return start


@pytest.fixture(params=INNER_CRASH_POINTS)
def inner_crash_point(request: pytest.FixtureRequest) -> str:
    """Runs the test with a crash before each call to another server, and with one after each."""
    return str(request.param)


@pytest.fixture(params=DELIVERY_CRASH_POINTS)
def delivery_crash_point(request: pytest.FixtureRequest) -> str:
    """Runs the test with a crash of a cast's sender before the delivery, and with one after."""
    return str(request.param)


@pytest.fixture(params=LETTER_CRASH_POINTS)
def letter_crash_point(request: pytest.FixtureRequest) -> str:
    """Runs the test with a crash as a dead letter is to be kept, and with one as it is resumed."""
    return str(request.param)
