"""Families: any number of servers, of which few are awake."""

import os
import shutil

import pytest

from supervisor import logs, repair
from supervisor._store.index import Index
from supervisor._store.log import Log
from supervisor.errors import ChildExists, LogGone, UnknownChild
from supervisor.tree import Child, Family, Supervisor
from tests.cases import around_the_commit
from tests.casting import Forwarder, Node
from tests.helpers import raw_call, raw_mailbox, wait_until
from tests.servers import note, notes

NAMES = ["ann", "Ann", "Åsa", "..", "a.b", 'say "hi"', "名前", "x" * 5000, "+", " "]


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Supervisor([Family("f", Node)], name="n")])


def awake(tree):
    return sorted(info.path for info in tree.which_children("n/f"))


def test_any_name_is_a_member_of_its_own(tree, spec, supervised):
    for name in NAMES:
        assert tree.proxy(f"n/f/{name}", Node).put(name) == 1
    tree.close()
    tree = supervised(spec, tree.directory)
    assert (tree.members("n/f"), awake(tree)) == (sorted(NAMES), [])
    for name in NAMES:
        member = tree.proxy(f"n/f/{name}")
        assert (member.who(), member.items()) == (name, [name])


def test_a_proxy_wakes_nobody_and_a_member_that_was_only_read_leaves_no_file(tree, faults):
    member = tree.proxy("n/f/ann")
    assert awake(tree) == []
    assert member.run(lambda node: node.tree.proxy("a").items()) == member.items() == []
    faults.kill(member)
    assert member.items() == []
    assert (tree.members("n/f"), list(tree.directory.glob("n/f/*"))) == ([], [])


@around_the_commit
def test_a_members_first_record_counts_once(tree, faults, crash_point):
    with faults.crash_at(member := tree.proxy("n/f/ann"), crash_point):
        assert member.put(1) == 1
    assert member.items() == [1]


def test_a_log_that_goes_missing_is_no_empty_member_until_repair_clears_it(tree):
    tree.proxy("n/f/ann").put(1)
    tree.sleep_child("n/f/ann")
    (log := tree.directory / logs.path_of("n", "f", "ann")).unlink()
    with pytest.raises(LogGone):
        tree.proxy("n/f/ann").items()
    repair.clear(log)
    assert tree.proxy("n/f/ann").put(2) == 1


def test_idle_members_sleep_past_max_live_and_wake_for_their_timers(supervised, spec, faults):
    tree = supervised(spec, max_live=2)
    for number in range(8):
        tree.proxy(f"n/f/m{number}").send_later(100, "a", number)
    wait_until(lambda: len(awake(tree)) == 2)
    faults.skip_time(tree, 100)
    faults.settle(tree)
    assert sorted(tree.proxy("a").items()) == list(range(8))


def test_opening_reads_no_log_and_wakes_only_those_with_something_due(
    tree, spec, supervised, faults
):
    tree.proxy("n/f/idle").put(1), tree.proxy("n/f/done").send("a", "done")
    for name, seconds in ("due", 50), ("later", 5000):
        tree.proxy(f"n/f/{name}").send_later(seconds, "a", name)
    faults.settle(tree)
    tree.close()
    assert {e.name for e in Index.of_family(tree.directory, "n/f").entries()} == {"due", "later"}
    tree = supervised(spec, tree.directory)
    faults.skip_time(tree, 100)
    faults.settle(tree)
    assert (awake(tree), tree.proxy("a").items()) == (["n/f/due"], ["done", "due"])


def test_a_death_just_after_the_record_is_written_loses_no_timer(tree, faults):
    member = tree.proxy("n/f/ann")

    def set_timer_and_die_with_the_family(node):
        append = Log.append
        Log.append = lambda *given: (
            append(*given),
            os.kill(os.getppid(), 9),
            os.kill(os.getpid(), 9),
        )
        node.send_later(100, "a", "fired")

    mailbox, family = raw_mailbox(member), tree.pid("n/f")
    mailbox.send(raw_call("run", set_timer_and_die_with_the_family))
    wait_until(lambda: tree.pid("n/f") != family)
    faults.skip_time(tree, 100)
    assert tree.proxy("a").take() == "fired"


def test_an_index_that_is_deleted_under_a_running_family_is_built_again(tree, faults):
    tree.proxy("n/f/ann").send_later(100, "a", "fired")
    tree.sleep_child("n/f/ann")
    shutil.rmtree(tree.directory / ".supervisor" / "index")
    faults.skip_time(tree, 100)
    assert tree.proxy("a").take() == "fired"


@pytest.mark.parametrize("has_index", [True, False])
def test_a_members_interrupted_call_is_finished_with_nobody_calling(
    supervised, faults, diary, has_index
):
    spec = Supervisor([Child("a", Node), Family("f", Forwarder)])
    with supervised(spec) as tree:
        (mailbox := raw_mailbox(tree.proxy("f/Åsa"))).send(raw_call("forward", diary))
        wait_until(lambda: notes(diary))
        faults.kill(tree), mailbox.close()
    note(diary, "go")
    if not has_index:
        shutil.rmtree(tree.directory / ".supervisor")
    a = supervised(spec, tree.directory).proxy("a")
    assert [a.take(), a.take(), a.items()] == [1, 2, []]


@pytest.mark.parametrize(
    ("act", "error", "message"),
    [
        (lambda tree: tree.proxy("n/f/"), UnknownChild, "a path is names"),
        (lambda tree: tree.proxy("n/f/\x1b"), ValueError, "printable"),
        (lambda tree: tree.pid("n/f/\x1b"), ValueError, "printable"),
        (lambda tree: tree.members("n/ff"), UnknownChild, "did you mean 'n/f'"),
        (lambda tree: tree.start_child(Child("x", Node), under="n/f"), ChildExists, "member's"),
        (lambda tree: tree.start_child(Family("g", Node)), TypeError, "must be listed"),
        (lambda tree: Family("g", print), TypeError, "Server class"),
    ],
)
def test_a_mistake_is_named(tree, act, error, message):
    with pytest.raises(error, match=message):
        act(tree)
