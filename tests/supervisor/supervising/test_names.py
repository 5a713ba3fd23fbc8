"""A request that describes one child never reaches another."""

from pathlib import Path

import pytest

from supervisor.errors import ChildExists, StartError, StartOnDamagedLog
from supervisor.tree import Child, Supervisor
from tests.servers import Counter, Owned, Rogue, wait_for_ever

ANN = Child("x", Owned, ("ann",), log=("ann",))
OTHERS = {
    "target": Child("x", Counter, log=("ann",)),
    "arguments": Child("x", Owned, ("bo",), log=("ann",)),
    "log": Child("x", Owned, ("ann",), log=("bo",)),
}


@pytest.mark.parametrize(
    ("owner", "differs"), [("listed", "target"), ("added", "arguments"), ("on demand", "log")]
)
def test_a_proxy_on_demand_does_not_reach_another_child_of_its_name(supervised, owner, differs):
    tree = supervised(Supervisor([ANN] if owner == "listed" else []))
    if owner == "added":
        tree.start_child(ANN)
    ann = tree.on_demand(ANN) if owner == "on demand" else tree.proxy("x")
    assert ann.add() == 1
    other = tree.on_demand(OTHERS[differs])
    with pytest.raises(ChildExists, match="another child.*did not take effect"):
        other.add()
    with pytest.raises(ChildExists):
        tree.pid(other)
    assert tree.on_demand(ANN).add() == 2


def test_arguments_that_do_not_compare_by_value_may_differ(tree):
    for count, extra in enumerate([object(), Counter()], 1):
        assert tree.on_demand(Child("x", Owned, ("ann", extra))).add() == count


def test_another_path_in_the_arguments_makes_another_child(tree):
    assert tree.on_demand(Child("x", Owned, (Path("a"),))).add() == 1
    with pytest.raises(ChildExists, match=r"Path\('a'\).*Path\('b'\)"):
        tree.on_demand(Child("x", Owned, (Path("b"),))).add()
    assert tree.on_demand(Child("x", Owned, (Path("a"),))).add() == 2


def test_another_path_in_the_arguments_makes_another_tree(supervised):
    tree = supervised(Supervisor([Child("x", Owned, (Path("a"),))]))
    with pytest.raises(StartError, match="another tree"):
        supervised(Supervisor([Child("x", Owned, (Path("b"),))]), tree.directory)


def test_an_added_child_keeps_its_name_until_it_is_brought_back(tree, faults):
    tree.start_child(ANN)
    ann = tree.proxy("x")
    faults.kill(tree)
    with pytest.raises(ChildExists):
        tree.on_demand(OTHERS["arguments"]).add()
    assert ann.add() == 1


def test_a_name_that_has_passed_on_must_be_looked_up_anew(tree, spec, supervised):
    other = supervised(spec, tree.directory)
    tree.start_child(ANN), tree.start_child(Child("f", wait_for_ever))
    ann = tree.proxy("x")
    for name in "xf":
        other.terminate_child(name), other.delete_child(name)
        other.start_child(Child(name, Rogue))
    with pytest.raises(ChildExists):
        ann.add()
    for order in tree.terminate_child, tree.restart_child, tree.sleep_child:
        with pytest.raises(ChildExists):
            order("f")
    assert tree.proxy("x").echo(1) == 1
    tree.which_children()
    tree.terminate_child("f")


@pytest.mark.parametrize("nested", [False, True])
def test_a_first_start_on_a_damaged_log_says_so_by_its_type(tmp_path, nested):
    spec = Supervisor([Supervisor([ANN], name="n") if nested else ANN])
    spec.start(tmp_path).close()
    with open(tmp_path / "ann.jsonl", "a") as log:
        log.write("junk\njunk\n")
    with pytest.raises(StartOnDamagedLog, match="ann.jsonl"):
        spec.start(tmp_path)
