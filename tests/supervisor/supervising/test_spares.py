"""A process that is forked ahead."""

import psutil
import pytest

from tests.helpers import child, is_alive, wait_until


def spares(tree):
    busy = {info.pid for info in tree.which_children()}
    return [process for process in psutil.Process(tree.pid()).children() if process.pid not in busy]


@pytest.fixture
def spare(tree, a, faults):
    assert spares(tree) == []
    faults.kill(a)
    a.add()
    [spare] = wait_until(lambda: spares(tree))
    return spare


def test_the_next_restart_takes_it(tree, a, faults, spare):
    faults.kill(tree, "b")
    assert (tree.proxy("b").add(), tree.pid("b")) == (1, spare.pid)


@pytest.mark.parametrize("harm", ["kill", "suspend"])
def test_one_that_is_killed_or_frozen_harms_nothing(tree, a, faults, spare, harm):
    getattr(spare, harm)()
    wait_until(lambda: harm == "suspend" or not spares(tree))
    faults.kill(a)
    assert (a.add(), child(tree, "a").restarts) == (2, 2)


def test_it_ends_with_its_tree(tree, spare):
    tree.close()
    assert not is_alive(spare.pid)
