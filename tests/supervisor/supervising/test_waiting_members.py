"""Members whose casts cannot be delivered leave the tree idle, and deliver once they can."""

import pytest

from supervisor.tree import Child, Family, Supervisor
from tests.casting import Node, Sender
from tests.helpers import let_pass, wait_until
from tests.servers import notes

MEMBERS = range(8)


@pytest.fixture
def spec(diary):
    return Supervisor([Child("a", Node), Family("g", Node), Family("f", Sender, (diary,))])


@pytest.fixture
def tree(supervised, spec):
    return supervised(spec, max_live=2, preload=[Sender.__module__])


def send_all(tree, path):
    for number in MEMBERS:
        tree.proxy(f"f/{number}").send(path, number)


def comes_to_rest(tree, diary):
    def is_at_rest():
        starts = notes(diary)
        let_pass(1.5)  # Longer than the pause before a member is woken again.
        return notes(diary) == starts and len(tree.which_children("f")) <= 2

    return wait_until(lambda: len(tree.which_children("f")) <= 2) and any(
        is_at_rest() for _ in range(10)
    )


def received(tree, path):
    return sorted(tree.proxy(path).take() for _ in MEMBERS)


@pytest.mark.parametrize("family_dies", [False, True])
def test_members_sleep_while_their_target_is_stopped(tree, diary, faults, family_dies):
    tree.terminate_child("a")
    send_all(tree, "a")
    assert comes_to_rest(tree, diary)
    if family_dies:
        faults.kill(tree, "f")
        assert comes_to_rest(tree, diary)
    tree.restart_child("a")
    assert received(tree, "a") == [*MEMBERS]


def test_members_sleep_while_their_target_has_no_room(tree, diary, faults):
    with faults.disk_full(tree.proxy("a")):
        send_all(tree, "a")
        assert comes_to_rest(tree, diary)
    assert received(tree, "a") == [*MEMBERS]


def test_members_sleep_while_their_target_cannot_start(tree, diary):
    tree.proxy("g/bo").close(False)
    tree.sleep_child("g/bo")
    sound = (log := tree.directory / "g" / "bo.jsonl").read_bytes()
    log.write_bytes(sound + b"junk\njunk\n")
    send_all(tree, "g/bo")
    assert comes_to_rest(tree, diary)
    log.write_bytes(sound)
    wait_until(lambda: [info.status for info in tree.which_children("g")] == ["running"])
    assert received(tree, "g/bo") == [*MEMBERS]


def test_members_that_waited_deliver_when_the_tree_is_opened_again(tree, diary, spec, supervised):
    tree.terminate_child("a")
    send_all(tree, "a")
    assert comes_to_rest(tree, diary)
    tree.close()
    assert received(supervised(spec, tree.directory), "a") == [*MEMBERS]
