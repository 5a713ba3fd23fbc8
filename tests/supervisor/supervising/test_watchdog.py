"""Slow is not hung."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from supervisor._store import operator_log
from supervisor.errors import Unanswered
from supervisor.server import progress
from supervisor.tree import Child, Supervisor
from tests.helpers import child, wait_until
from tests.servers import Saver, note, notes


def mail_then_sleep(diary, seconds):
    note(diary, "mail")
    time.sleep(seconds)
    return "sent"


@pytest.mark.early
def test_by_default_a_slow_call_runs_once_and_a_stopped_process_is_replaced(tree, a, diary, faults):
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(a.call, mail_then_sleep, diary, 6)
        faults.freeze(tree, "b")
        assert (tree.proxy("b").add(), slow.result(), notes(diary)) == (1, "sent", ["mail"])
    assert "stopped, and made no progress for 5 s" in child(tree, "b").last_exit


@pytest.mark.parametrize("on_a_thread", [False, True])
def test_progress_buys_more_time(supervised, spec, on_a_thread):
    def work():
        for _ in range(15):
            time.sleep(0.1)
            progress()

    def delegate():
        (thread := threading.Thread(target=work)).start()
        thread.join()

    tree = supervised(spec, timeout=1)
    tree.proxy("a").call(delegate if on_a_thread else work)
    assert child(tree, "a").restarts == 0


@pytest.mark.early
def test_calls_that_overrun_are_not_run_again_and_those_behind_them_succeed(
    supervised, spec, diary
):
    a = supervised(spec, timeout=0.5).proxy("a")
    with ThreadPoolExecutor(16) as threads:
        slow = [threads.submit(a.call, mail_then_sleep, diary, 600) for _ in range(10)]
        wait_until(lambda: notes(diary))
        quick = [threads.submit(a.add) for _ in range(6)]
        assert sorted(call.result() for call in quick) == [1, 2, 3, 4, 5, 6]
        for call in slow:
            with pytest.raises(Unanswered, match=r"timeout.*progress\(\).*may have taken effect"):
                call.result()
    assert notes(diary) == ["mail"] * 10


def test_a_call_whose_process_was_stopped_halfway_is_resent(supervised, spec, diary, faults):
    a = supervised(spec, timeout=1).proxy("a")
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.add_when, diary)
        wait_until(lambda: notes(diary))
        faults.freeze(a)
        note(diary, "go")
        assert call.result() == 1


def test_waiting_for_a_cpu_does_not_count(supervised, spec):
    def compute(seconds):
        end = time.process_time() + seconds
        while time.process_time() < end:
            pass

    tree, core = supervised(spec, timeout=0.5), {min(os.sched_getaffinity(0))}
    os.sched_setaffinity(tree.pid("a"), core)
    with ExitStack() as stack:
        for _ in range(8):
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-Sc", "while 1: pass"]))
            stack.callback(rival.kill)
            os.sched_setaffinity(rival.pid, core)
        tree.proxy("a").call(compute, 0.2)
    assert child(tree, "a").restarts == 0


def test_a_snapshot_may_take_longer_than_a_call(supervised):
    class Slow(Saver):
        def snapshot(self):
            time.sleep(1.5)
            return super().snapshot()

    tree = supervised(Supervisor([Child("a", Slow)]), timeout=0.5)
    a = tree.proxy("a")
    a.store("x" * 20_000)
    assert (a.value(), child(tree, "a").restarts) == (1, 0)
    assert (tree.directory / "a.snapshot").exists()


@pytest.mark.early
def test_a_snapshot_that_never_ends_costs_one_restart(supervised):
    class Stuck(Saver):
        def snapshot(self):
            time.sleep(600)

    tree = supervised(Supervisor([Child("a", Stuck)]), timeout=0.5)
    a = tree.proxy("a")
    a.store("x" * 20_000)
    assert (a.value(), child(tree, "a").restarts) == (1, 1)
    assert "ran out of time" in operator_log.tail(tree.directory)
