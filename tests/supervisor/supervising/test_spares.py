"""A process that is forked ahead."""

import pytest

from supervisor.tree import Child
from tests.helpers import child, is_alive, spares, wait_until
from tests.servers import Counter


@pytest.fixture
def spare(tree, a):
    [spare] = wait_until(lambda: spares(tree))
    return spare


def test_each_restart_takes_it_and_another_is_forked(tree, faults, spare):
    for count in 1, 2, 3:
        faults.kill(tree, "b")
        assert (tree.proxy("b").add(), tree.pid("b")) == (count, spare.pid)
        [spare] = wait_until(lambda: spares(tree))


def test_a_sleeping_child_wakes_in_it(tree, spare):
    assert tree.pid(tree.on_demand(Child("sleeper", Counter))) == spare.pid


@pytest.mark.parametrize("harm", ["kill", "suspend"])
def test_one_that_is_killed_or_frozen_harms_nothing(tree, a, faults, spare, harm):
    getattr(spare, harm)()
    wait_until(lambda: harm == "suspend" or not spares(tree))
    faults.kill(a)
    assert (a.add(), child(tree, "a").restarts) == (1, 1)


def test_it_ends_with_its_tree(tree, spare):
    tree.close()
    assert not is_alive(spare.pid)
