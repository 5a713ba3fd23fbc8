"""A tree as a service: guests, `wait`, deploys, and the operator's log."""

import asyncio
import logging
import os
import pickle
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor._store import operator_log
from supervisor.calls import acall
from supervisor.errors import GaveUp, NotRunning, StartError, UnknownChild
from supervisor.tree import Child, Family, Supervisor, connect, running_pid
from tests.casting import Node
from tests.helpers import is_alive, let_pass, wait_until
from tests.servers import Counter, Rogue, note, notes


def test_a_guest_needs_no_spec_and_does_not_hold_the_tree_open(supervised, spec):
    tree = supervised(spec, timeout=1)
    guest, root = connect(tree.directory), tree.pid()
    a = pickle.loads(pickle.dumps(guest.proxy("a")))
    assert (a.add(), guest.pid()) == (1, root)
    tree.close()
    assert not is_alive(root)
    with pytest.raises(NotRunning, match="no tree is running"):
        a.add()
    assert running_pid(tree.directory) is None


def test_a_guest_makes_nothing_where_no_tree_is(tmp_path):
    for directory in tmp_path, tmp_path / "missing":
        with pytest.raises(NotRunning, match="no tree is running"):
            connect(directory)
    assert list(tmp_path.iterdir()) == []


def test_a_guest_waits_one_timeout_for_a_root_and_launches_none(supervised, spec, faults):
    tree = supervised(spec, timeout=2)
    faults.kill(tree)
    with pytest.raises(NotRunning, match="has no root"):
        connect(tree.directory)
    with ThreadPoolExecutor(1) as thread:
        guest = thread.submit(connect, tree.directory)
        assert tree.pid() == guest.result().pid()


def test_a_guests_calls_wait_while_the_tree_is_stopped_and_started(supervised, spec, diary):
    tree = supervised(spec, timeout=30)
    a = connect(tree.directory).proxy("a")
    with ThreadPoolExecutor(1) as thread:
        replies = thread.submit(lambda: [a.add() for _ in iter(lambda: bool(notes(diary)), True)])
        try:
            for _ in range(2):
                wait_until(lambda before=a.value(): a.value() > before)  # noqa: B008
                tree.stop(), let_pass(0.3)
                tree = supervised(spec, tree.directory, timeout=30)
        finally:
            note(diary, "enough")
    assert replies.result() == list(range(1, a.value() + 1))


def test_a_guests_calls_wait_their_timeout_together_and_fail_with_one_cause(supervised, spec):
    async def main():
        calls = asyncio.gather(*(acall(a.add) for _ in range(200)), return_exceptions=True)
        return await asyncio.wait_for(calls, 60)  # One after the other, they would take 200 s.

    tree = supervised(spec, timeout=1)
    guest = connect(tree.directory)
    a = guest.proxy("a")
    tree.stop()
    assert {type(error) for error in asyncio.run(main())} == {NotRunning}
    began = time.monotonic()
    with pytest.raises(NotRunning, match="no tree is running") as raised:
        guest.pid()
    assert time.monotonic() - began >= 1 and raised.value.__context__ is None


def test_a_guests_wait_returns_when_the_tree_is_stopped(supervised, spec):
    guest = connect((tree := supervised(spec, timeout=600)).directory)
    with ThreadPoolExecutor(1) as thread, guest:
        waiting = thread.submit(guest.wait)
        tree.stop()
        assert waiting.result(30) is None


def test_a_guest_may_stop_the_tree(tree, a):
    root = tree.pid()
    connect(tree.directory).stop()
    assert not is_alive(root)
    with pytest.raises(NotRunning, match="stopped"):
        a.add()


@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_wait_replaces_a_root_with_nobody_calling_and_records_its_death(supervised, spec, harm):
    tree = supervised(spec, timeout=1)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(tree.wait)
        os.kill(root := tree.pid(), harm)
        wait_until(lambda: running_pid(tree.directory) not in (None, root))
        connect(tree.directory).stop()
        assert waiting.result() is None
    assert f"the root (pid {root}) died" in operator_log.tail(tree.directory)


def test_a_root_that_ends_in_order_is_not_recorded_as_dead(tree, spec, supervised):
    tree.restart(), tree.close(), supervised(spec, tree.directory)
    assert "died" not in operator_log.tail(tree.directory)


def test_wait_raises_if_the_tree_gives_up(supervised, faults):
    tree = supervised(Supervisor([Child("a", Counter)], max_restarts=0))
    faults.kill(tree, "a")
    with pytest.raises(GaveUp):
        tree.wait()


def test_a_deploy_changes_the_children_and_other_programs_lose_no_call(
    tree, a, supervised, faults, diary
):
    def add_until_told():
        return [a.add() for _ in iter(lambda: bool(notes(diary)), True)]

    tree.start_child(Child("c", Counter))
    nested = Supervisor([Child("d", Counter)], name="n")
    new = Supervisor([Child("a", Rogue), Child("c", Rogue), nested, Family("f", Node)])
    with ThreadPoolExecutor(1) as thread:
        replies = thread.submit(add_until_told)
        try:
            supervised(new, tree.directory, replace=True).close()
        finally:
            note(diary, "enough")
    assert replies.result() == list(range(1, a.value() + 1))
    faults.kill(tree)
    assert (tree.proxy("c").echo(1), tree.proxy("n/d").add(), tree.proxy("f/x").put(1)) == (1, 1, 1)
    with pytest.raises(UnknownChild):
        tree.proxy("b")
    assert supervised(new, tree.directory).pid() == tree.pid()


def test_a_deploy_that_fails_the_gate_stops_nothing(tree, a, supervised):
    pid = tree.pid("a")
    with pytest.raises(StartError, match="'x' cannot start: TypeError"):
        supervised(Supervisor([Child("x", Counter, ("unwanted",))]), tree.directory, replace=True)
    assert (a.add(), tree.pid("a")) == (1, pid)


def test_a_deploy_where_no_tree_is_open_is_a_start(supervised, spec):
    assert supervised(spec, replace=True).proxy("a").add() == 1


def test_each_line_of_output_has_its_time_and_path(tree, a):
    a.call(print, "one", "two\nthree"), tree.proxy("b").call(logging.error, "four")
    lines = re.findall(r"(?m)^[\d :.-]{24}\| (.*)", operator_log.tail(tree.directory))
    assert lines == ["a: one two", "a: three", "b: ERROR:root:four"]


def test_no_amount_of_output_pushes_a_death_out_of_the_record(tree, a, faults):
    a.call(os.write, 1, b"no newline")
    pid = faults.kill(a)
    a.value()
    assert "no newline\n" in operator_log.tail(tree.directory)
    line = "2026-03-02 10:00:00.123 UTC [77] LOG: checkpoint starting\n    and an indented line\n"
    log = tree.directory / "supervisor.log"
    for flood in print, lambda text: os.write(1, text.encode()):
        for _ in range(3):
            a.call(flood, line * 20_000)
            wait_until(lambda: log.stat().st_size <= operator_log.LIMIT)
    older = log.with_suffix(".log.1")
    wait_until(lambda: f"a (pid {pid}) ended: killed by SIGKILL" in older.read_text())


def test_a_kill_at_any_point_of_a_trim_loses_no_note(program, tmp_path):
    source = """
        import itertools, os, pathlib, signal, sys
        from supervisor._store import operator_log

        def kill_at_a_line(frame, *_):
            if frame.f_code.co_name == "trim":
                if next(lines) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return kill_at_a_line

        for step in itertools.count():
            (folder := pathlib.Path(sys.argv[1], str(step))).mkdir(parents=True)
            if os.fork() == 0:
                os.dup2(os.open(folder / "supervisor.log", os.O_RDWR | os.O_CREAT | os.O_APPEND), 2)
                for text, trace in ("first death", None), ("second death", kill_at_a_line):
                    operator_log.note(text), os.write(2, b"x" * operator_log.LIMIT + b"\\n")
                    lines = itertools.count()
                    sys.settrace(trace)
                    operator_log.trim(folder)
                os._exit(0)
            if os.wait()[1] == 0:
                break
    """
    assert program(source, tmp_path / "trims").wait(60) == 0
    folders = list((tmp_path / "trims").iterdir())
    assert len(folders) > 5
    for folder in folders:
        text = "".join((folder / f"supervisor.log{end}").read_text() for end in ("", ".1"))
        assert "first death" in text and "second death" in text, folder


def test_a_bug_is_logged_with_its_own_chain_and_no_other(tree, a):
    def fail():
        try:
            {}["first"]
        except KeyError:
            divmod(1, 0)

    with pytest.raises(ZeroDivisionError):
        a.call(fail)
    a.value()
    story = operator_log.tail(tree.directory, 200)
    assert "KeyError: 'first'" in story and story.count("Traceback") == 2 and "Failed" not in story


class Talker(Counter):
    def __init__(self):
        super().__init__()
        print("hello")


def test_the_gates_output_has_its_time_and_path(supervised):
    (tree := supervised(Supervisor([Child("a", Talker)]))).restart()
    assert re.search(
        r"(?m)^[\d :.-]{24}\| the gate at a: hello$", operator_log.tail(tree.directory)
    )


def test_a_root_says_why_it_ends(tree):
    tree.restart()
    os.kill(root := tree.pid(), signal.SIGTERM)
    wait_until(lambda: not is_alive(root))
    tree.pid("a"), tree.close()
    assert re.findall("the tree ends: (.*)", operator_log.tail(tree.directory)) == [
        "it is restarted, to load new code",
        "its root got SIGTERM or SIGINT",
        "no program has it open",
    ]
