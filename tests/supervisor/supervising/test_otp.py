"""How a supervisor starts, restarts, gives up, stops and lists."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from pathlib import Path

import psutil
import pytest

from supervisor.errors import ChildExists, GaveUp, NotRunning, StartError, Unanswered, UnknownChild
from supervisor.tree import Child, Supervisor, running_pid, this_tree
from tests.banking import Memo
from tests.helpers import child, is_alive, let_pass, restarted, wait_until
from tests.servers import (
    Counter,
    Diarist,
    Named,
    Rogue,
    exit_on_word,
    ignore_sigterm,
    note,
    notes,
    wait_for_ever,
)


@pytest.fixture
def family(diary):
    return lambda names, **options: [Child(n, Diarist, (diary, n), **options) for n in names]


def pids(tree):
    return {info.path: info.pid for info in tree.which_children()}


def test_children_start_in_order_and_stop_in_reverse(supervised, family, diary):
    tree = supervised(Supervisor([*family("a"), Supervisor(family("bc"), name="n"), *family("d")]))
    assert notes(diary) == ["start a", "start b", "start c", "start d"]
    tree.close()
    assert notes(diary)[4:] == ["stop d", "stop c", "stop b", "stop a"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_failure_during_start_stops_those_started_and_raises(tmp_path, family, diary, nested):
    Path(f"{diary}.c").touch()
    children = family("abcd")
    with pytest.raises(StartError, match="c' cannot start: RuntimeError: c is broken"):
        Supervisor([Supervisor(children, name="n")] if nested else children).start(tmp_path / "x")
    assert notes(diary) == ["start a", "start b", "stop b", "stop a"]
    assert running_pid(tmp_path / "x") is None


def test_a_failed_start_child_leaves_no_entry_and_harms_nothing(supervised, family, diary):
    tree = supervised(Supervisor(family("a"), strategy="one_for_all", max_restarts=0))
    before = pids(tree)
    Path(f"{diary}.b").write_text("once")
    with pytest.raises(StartError, match="b is broken"):
        tree.start_child(*family("b"))
    assert pids(tree) == before
    assert tree.start_child(*family("b")) == tree.pid("b")
    with pytest.raises(ChildExists):
        tree.start_child(*family("b"))


@pytest.mark.parametrize(
    ("restart", "code", "outcome"),
    [
        ("permanent", 0, "running"),
        ("permanent", 1, "running"),
        ("transient", 0, "stopped"),
        ("transient", 1, "running"),
        ("temporary", 0, None),
        ("temporary", 1, None),
    ],
)
def test_restart_types(supervised, diary, restart, code, outcome):
    tree = supervised(Supervisor([Child("f", exit_on_word, (diary,), restart=restart)]))
    pid = tree.pid("f")
    note(diary, code)
    wait_until(lambda: pids(tree).get("f") != pid)
    wait_until(lambda: getattr(child(tree, "f"), "status", None) == outcome)
    if outcome is None:
        assert tree.start_child(Child("f", wait_for_ever))


def test_a_temporary_bystander_never_comes_back(supervised, family, faults):
    children = [*family("a"), *family("t", restart="temporary")]
    tree = supervised(Supervisor(children, strategy="one_for_all"))
    restarted(tree, "a", faults.kill(tree, "a"))
    assert list(pids(tree)) == ["a"]


@pytest.mark.parametrize(
    ("strategy", "story"),
    [
        ("one_for_one", "start b"),
        ("one_for_all", "stop d, stop c, stop a, start a, start b, start c, start d"),
        ("rest_for_one", "stop d, stop c, start b, start c, start d"),
    ],
)
def test_strategies(supervised, family, diary, faults, strategy, story):
    tree = supervised(Supervisor(family("abcd"), strategy=strategy, max_restarts=1))
    tree.proxy("d").add()
    before = pids(tree)
    faults.kill(tree, "b")
    after = {name: tree.pid(name) for name in "bacd"}
    assert ", ".join(notes(diary)[4:]) == story
    assert {n for n in after if after[n] != before[n]} == {s[-1] for s in story.split(", ")}
    assert tree.proxy("d").value() == 1


def test_a_group_restart_that_fails_halfway_is_tried_again(supervised, family, diary, faults):
    tree = supervised(Supervisor(family("abc"), strategy="one_for_all"))
    Path(f"{diary}.b").write_text("once")
    faults.kill(tree, "c")
    tree.pid("c")
    assert (
        ", ".join(notes(diary)[3:]) == "stop b, stop a, start a, stop a, start a, start b, start c"
    )


def test_a_root_that_gives_up_ends_and_is_not_replaced(supervised, family, faults):
    spec = Supervisor(family("ab"), max_restarts=2, max_seconds=600)
    tree = supervised(spec)
    a, root, sibling = tree.proxy("a"), tree.pid(), tree.pid("b")
    for _ in range(3):
        a.add()
        faults.kill(a)
    for _ in range(2):
        with pytest.raises(GaveUp, match="more than 2 restarts in 600 s.*'a': killed by SIGKILL"):
            a.value()
    assert not is_alive(root) and not is_alive(sibling)
    assert supervised(spec, tree.directory).proxy("a").value() == 3


def test_the_budget_is_a_sliding_window(supervised, family, faults):
    tree = supervised(Supervisor(family("a"), max_restarts=1, max_seconds=0.1))
    for _ in range(3):
        restarted(tree, "a", faults.kill(tree, "a"))
        let_pass(0.1)
    assert child(tree, "a").restarts == 3


def test_a_nested_supervisor_that_gives_up_is_a_crash_to_its_parent(supervised, family, faults):
    tree = supervised(
        Supervisor([Supervisor(family("ab"), name="n", max_restarts=0), *family("c")])
    )
    a, before = tree.proxy("n/a"), pids(tree)
    a.add()
    faults.kill(a)
    assert a.add() == 2
    assert [path for path, pid in pids(tree).items() if pid == before[path]] == ["c"]
    assert "gave up" in child(tree, "n").last_exit


def test_killing_a_supervisor_takes_its_subtree_which_comes_back(supervised, family, faults):
    tree = supervised(Supervisor([Supervisor([Supervisor(family("a"), name="m")], name="n")]))
    a, before = tree.proxy("n/m/a"), pids(tree)
    assert psutil.Process(before["n/m/a"]).ppid() == before["n/m"]
    a.add()
    faults.kill(tree, "n")
    assert not any(map(is_alive, before.values()))
    assert restarted(tree, "n/m/a", before["n/m/a"]) and a.value() == 1


def test_a_child_that_ignores_sigterm_is_killed_at_its_deadline(supervised, diary):
    tree = supervised(Supervisor([Child("f", ignore_sigterm, (diary,), shutdown=1)]))
    wait_until(lambda: notes(diary))
    tree.terminate_child("f")
    assert notes(diary) == ["ready", "ignored"]
    assert "did not stop within 1 s" in child(tree, "f").last_exit


def test_added_children_stop_together_and_before_the_listed(supervised, family, diary):
    class Meets(Diarist):
        def on_stop(self):
            note(self.file, "leaving")
            wait_until(lambda: notes(self.file).count("leaving") == 3)
            super().on_stop()

    tree = supervised(Supervisor(family("a")))
    for name in "xyz":
        tree.start_child(Child(name, Meets, (diary, name), shutdown=60))
    tree.close()
    assert sorted(notes(diary)[-4:-1]) == ["stop x", "stop y", "stop z"]
    assert notes(diary)[-1] == "stop a"


def test_a_supervisor_answers_while_a_child_starts(tree, diary):
    class Slow(Counter):
        def on_start(self):
            wait_until(lambda: notes(diary))

    with ThreadPoolExecutor(1) as thread:
        starting = thread.submit(tree.start_child, Child("slow", Slow))
        wait_until(lambda: getattr(child(tree, "slow"), "status", None) == "starting")
        assert tree.proxy("a").add() == 1
        note(diary, "go")
        assert starting.result() == tree.pid("slow")


@pytest.mark.parametrize("listed", [True, False])
def test_terminate_restart_and_delete(supervised, faults, listed):
    tree = supervised(Supervisor([Child("a", Counter)] * listed, max_restarts=0))
    if not listed:
        tree.start_child(Child("a", Counter))
    a = tree.proxy("a")
    a.add()
    for refused in tree.delete_child, tree.restart_child:
        with pytest.raises(ChildExists, match="running"):
            refused("a")
    tree.terminate_child("a")
    for _ in range(2):
        with pytest.raises(NotRunning, match="stopped"):
            a.add()
        faults.kill(tree)
    assert tree.restart_child("a") == tree.pid("a")
    assert a.value() == 1
    tree.terminate_child("a")
    tree.delete_child("a")
    assert tree.which_children() == []
    tree.start_child(Child("a", Counter))
    assert tree.proxy("a").value() == 1


def test_another_programs_proxy_never_revives_a_deleted_child(tree, spec, supervised, faults):
    tree.start_child(Child("x", Counter))
    x = supervised(spec, tree.directory).proxy("x")
    x.add()
    tree.terminate_child("x")
    tree.delete_child("x")
    for _ in range(2):
        with pytest.raises(UnknownChild):
            x.add()
        faults.kill(tree)


@pytest.mark.parametrize("victim", ["", "n"])
def test_added_children_come_back_after_their_supervisor(tree, faults, victim):
    tree.start_child(Supervisor(name="n"))
    tree.start_child(Child("x", Counter), under="n")
    job = tree.start_child(Child("job", wait_for_ever), under="n")
    x = tree.proxy("n/x")
    x.add()
    faults.kill(tree, victim)
    assert x.add() == 2
    assert restarted(tree, "n/job", job)


def test_which_children_gives_the_facts(supervised, family, faults):
    tree = supervised(Supervisor([Supervisor(family("a"), name="n"), Child("f", wait_for_ever)]))
    new = restarted(tree, "n/a", faults.kill(tree, "n/a"))
    tree.terminate_child("f")
    assert [info[:6] for info in tree.which_children()] == [
        ("n", "supervisor", tree.pid("n"), "running", 0, None),
        ("n/a", "server", new, "running", 1, "killed by SIGKILL"),
        ("f", "function", None, "stopped", 0, "killed by SIGTERM"),
    ]
    assert child(tree, "n/a").downtime > 0


def test_a_function_reaches_its_siblings(supervised):
    def job():
        this_tree().proxy("a").add(7)

    tree = supervised(Supervisor([Child("a", Rogue), Child("job", job, restart="transient")]))
    assert wait_until(tree.proxy("a").value) == 7


def test_sigterm_ends_the_root_in_order_and_the_next_call_starts_another(supervised, family, diary):
    tree = supervised(Supervisor(family("ab")))
    a, root = tree.proxy("a"), tree.pid()
    os.kill(root, signal.SIGTERM)
    wait_until(lambda: not is_alive(root))
    assert notes(diary)[2:] == ["stop b", "stop a"]
    assert a.add() == 1


def test_a_function_is_stopped_through_its_finally_blocks_and_waits_for_its_threads(
    supervised, diary
):
    def careful():
        try:
            note(diary, "in")
            wait_for_ever()
        finally:
            note(diary, "out")

    def threaded():
        threading.Timer(0.1, note, (diary, "thread")).start()

    tree = supervised(Supervisor([Child("t", threaded, restart="transient")]))
    wait_until(lambda: child(tree, "t").status == "stopped")
    tree.start_child(Child("f", careful))
    wait_until(lambda: "in" in notes(diary))
    tree.close()
    assert notes(diary) == ["thread", "in", "out"]


def test_a_server_may_use_an_on_demand_child_while_it_starts(supervised):
    class Needy(Counter):
        def on_start(self):
            self.tree.on_demand(Child("helper", Counter)).add()

    assert supervised(Supervisor([Child("a", Needy)])).proxy("helper").value() == 1


def test_a_group_restart_does_not_wait_for_a_member_that_calls_the_dead_one(
    supervised, diary, faults
):
    children = [Child("b", Rogue), Child("a", Rogue, shutdown=3600)]
    tree = supervised(Supervisor(children, strategy="rest_for_one"))
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(tree.proxy("a").relay, "b", "add_when", diary)
        wait_until(lambda: notes(diary))
        faults.kill(tree, "b")
        note(diary, "go")
        assert call.result() == 1


def test_a_subtree_that_gave_up_over_a_deadly_call_comes_back_unasked(supervised, family):
    nested = Supervisor(family("xy"), name="n", strategy="one_for_all", max_restarts=1)
    tree = supervised(Supervisor([nested]), timeout=1)
    with pytest.raises(Unanswered):
        tree.proxy("n/x").die()
    wait_until(lambda: [info.status for info in tree.which_children()] == ["running"] * 3)


def test_a_name_stays_with_its_last_owner_through_a_supervisors_death(
    tree, spec, supervised, faults
):
    other = supervised(spec, tree.directory)
    tree.start_child(Child("x", Rogue))
    for name in "abx":
        other.pid(name), other.terminate_child(name), other.delete_child(name)
    other.start_child(Child("a", Counter)), other.start_child(Child("x", Counter))
    with pytest.raises(StartError):
        other.start_child(Child("b", Counter, args=("unwanted",)))
    faults.kill(tree)
    with pytest.raises(UnknownChild):
        tree.proxy("x")
    with pytest.raises(ChildExists):
        other.start_child(Child("x", Rogue))
    for name in "ax":
        with pytest.raises(AttributeError, match="Counter has no method"):
            other.proxy(name).echo(1)
    assert sorted(pids(tree)) == ["a", "x"]
    assert tree.on_demand(Child("b", Counter)).add() == 1


def test_a_stopped_child_stays_stopped_for_as_long_as_the_tree_is_open(
    tree, spec, supervised, faults
):
    tree.terminate_child("a")
    faults.kill(tree)
    newcomer = supervised(spec, tree.directory)
    assert child(newcomer, "a").status == "stopped"
    faults.kill(newcomer)
    newcomer.close(), tree.close()
    assert supervised(spec, tree.directory).proxy("a").add() == 1


def test_a_call_to_a_name_that_a_function_has_taken_harms_nothing(tree, a):
    tree.terminate_child("a"), tree.delete_child("a")
    pid = tree.start_child(Child("a", wait_for_ever))
    with pytest.raises(UnknownChild, match="now a function"):
        a.add()
    assert tree.pid("a") == pid


def test_a_new_supervisor_inherits_nothing_from_a_deleted_one_of_its_name(tree, spec, supervised):
    other = supervised(spec, tree.directory)
    for _ in range(2):
        tree.start_child(Supervisor([Child("x", Counter)], name="n"))
        assert [info.path for info in other.which_children("n")] == ["n/x"]
        other.start_child(Child("f", wait_for_ever), under="n")
        assert tree.proxy("n/x").add()
        tree.terminate_child("n/x"), tree.terminate_child("n"), tree.delete_child("n")


@pytest.mark.parametrize(
    "make",
    [
        lambda word: Child("x", Named, args=(Path(word),)),
        lambda word: Child("x", Named, log=(word,)),
        lambda word: Supervisor([Child(word, Counter)], name="x"),
    ],
    ids=["arguments", "log", "children"],
)
def test_a_deleted_child_never_takes_the_place_of_its_successor(
    tree, spec, supervised, faults, make
):
    other = supervised(spec, tree.directory)
    other.start_child(make("old"))
    tree.terminate_child("x"), tree.delete_child("x")
    tree.start_child(make("new"))
    faults.kill(tree)
    with pytest.raises(UnknownChild):
        other.pid("x")
    assert tree.pid("x") == other.pid("x")


@pytest.mark.parametrize("name", ["x", "misspelt"])
def test_an_order_that_met_a_frozen_root_does_not_pass_for_done(spec, supervised, faults, name):
    owner = supervised(spec, timeout=0.5)
    stranger = supervised(spec, owner.directory)
    owner.start_child(Child("x", Counter))
    for order in stranger.terminate_child, stranger.delete_child:
        faults.freeze(stranger)
        with pytest.raises(UnknownChild):
            order(name)


def test_on_demand_proxies_whose_arguments_differ_only_in_objects_are_of_one_child(tree, faults):
    first, second = (
        tree.on_demand(Child("x", Named, args=(own,))) for own in (Counter(), object())
    )
    first.add()
    tree.terminate_child("x")
    faults.kill(tree)
    with pytest.raises(NotRunning, match="stopped"):
        second.add()


@pytest.mark.parametrize("make", [Decimal, lambda n: date(2026, 1, n), Memo, signal.Signals, range])
def test_on_demand_proxies_whose_arguments_differ_in_a_value_are_not_of_one_child(tree, make):
    first, second = (tree.on_demand(Child("x", Named, args=(make(n),))) for n in (1, 2))
    first.add()
    with pytest.raises(ChildExists):
        second.add()
