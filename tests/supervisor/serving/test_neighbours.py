"""Casts, members and reruns, each beside something that could get in their way."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from supervisor._core.messages import PARKED
from supervisor._os.mailbox import LOST
from supervisor._store.index import Index
from supervisor.server import Refusal
from supervisor.tree import Child, Family, Supervisor
from tests.banking import die_once
from tests.casting import Node
from tests.helpers import raw_call, raw_mailbox, wait_until

POOL = ThreadPoolExecutor(1)


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Child("b", Node), Family("f", Node)])


def park(member):
    """The mailbox of a call that waits for ever, or None if the member fell asleep before it."""
    mailbox = raw_mailbox(member)
    with suppress(*LOST):
        mailbox.send(raw_call("take", float("inf")))
        assert mailbox.wait(30) == PARKED
        return mailbox
    return None


def test_members_that_stay_awake_hold_up_no_sleepers_timer(supervised, spec, faults):
    tree = supervised(spec, max_live=1, preload=["tests.casting"])
    tree.proxy("f/sleeper").send_later(100, "a", "fired")
    tree.sleep_child("f/sleeper")
    polls = [wait_until(partial(park, tree.proxy(f"f/{number}"))) for number in range(20)]
    faults.skip_time(tree, 100)
    assert tree.proxy("a").take() == "fired"
    for mailbox in polls:
        mailbox.close()


def test_an_index_that_is_deleted_under_an_awake_member_loses_no_timer(tree, faults):
    member = tree.proxy("f/ann")
    member.send("b", 1)
    faults.settle(tree)
    shutil.rmtree(tree.directory / ".supervisor" / "index")
    wait_until(Index.of_family(tree.directory, "f").is_complete)
    member.send_later(100, "a", "fired")
    faults.kill(tree)
    faults.skip_time(tree, 100)
    assert tree.proxy("a").take() == "fired"


def test_stray_files_and_copies_neither_hide_nor_double_a_dead_letter(tree, a, log, faults):
    a.send("b", "refuse")
    faults.settle(tree)
    (tree.directory / "export.jsonl").write_text("{}\n")
    shutil.copy(log, tree.directory / "a-copy.jsonl")
    assert [letter.args for letter in tree.dead_letters()] == [("refuse",)]


def put_from_the_pool(node, item, diary=None):
    POOL.submit(node.tree.proxy("b").put, item).result()
    return diary and die_once(diary)


def test_a_lasting_pools_calls_are_recognised_after_an_undo_too(tree, a, diary):
    a.run(put_from_the_pool, 1)
    with pytest.raises(Refusal):
        a.run(lambda node: (node.put(1), node.put("refuse")))
    a.run(put_from_the_pool, 2, diary)
    assert tree.proxy("b").items() == [1, 2]


def test_a_constructor_may_make_a_proxy_to_an_added_child(tree):
    class Eager(Node):
        def __init__(self):
            super().__init__()
            self.other = self.tree.proxy("added")

    tree.start_child(Child("added", Node)), tree.start_child(Child("eager", Eager))
    assert tree.proxy("eager").run(lambda node: node.other.put(1)) == 1
