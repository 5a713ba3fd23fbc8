"""Promises 1 and 2: an answered call is on disk, and takes effect once."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor._core import records
from supervisor.errors import DiskError, Diverged, NotRunning
from supervisor.tree import Child, Supervisor, this_tree
from tests.cases import around_the_commit
from tests.conftest import ROOT
from tests.helpers import in_threads, log_lines, raw_call, raw_mailbox, wait_until
from tests.servers import Counter, Rogue, note, notes


def test_a_call_counts_once_wherever_its_server_dies(a, log, faults, crash_point):
    a.add(5)
    with faults.crash_at(a, crash_point):
        assert a.add_twice() == 7
    assert a.value() == 7
    assert [len(line["events"]) for line in log_lines(log)[1:]] == [1, 2]


def test_a_resent_call_gets_its_own_reply_though_others_came_between(tree, a, faults):
    others = [tree.proxy("a") for _ in range(4)]
    for _ in range(10):
        with faults.crash_at(a, "after_sync"):
            before = a.value()
            replies = in_threads(4, lambda n: others[n].add())
        assert sorted(replies) == [before + 1, before + 2, before + 3, before + 4]


def test_a_storm_on_the_whole_tree_loses_and_doubles_nothing(tree, faults):
    servers = [tree.proxy("a"), tree.proxy("b")]

    def caller(number):
        replies = []
        while storm.kills < 30:
            replies.append(servers[number % 2].add())
        return replies

    with faults.storm(tree, seed=1) as storm:
        replies = in_threads(6, caller)
    for number, server in enumerate(servers):
        heard = sorted(reply for own in replies[number::2] for reply in own)
        assert heard == list(range(1, server.value() + 1))


def test_a_call_in_flight_outlives_its_supervisor(tree, a, faults, diary):
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.add_when, diary)
        wait_until(lambda: notes(diary))
        faults.kill(tree)
        note(diary, "go")
        assert call.result() == 1
    assert a.value() == 1


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, TimeoutError])
def test_a_reply_never_reaches_the_call_after_an_interrupted_one(a, diary, interruption):
    def interrupt(*_):
        raise interruption

    def signal_once_begun():
        wait_until(lambda: notes(diary))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with ThreadPoolExecutor(1) as thread, pytest.raises(interruption):
            thread.submit(signal_once_begun)
            a.add_when(diary)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    note(diary, "go")
    assert a.echo("mine") == "mine"
    assert a.value() == 1


def test_the_caller_gets_the_same_value_live_as_from_the_log(a, faults):
    assert a.add_and_return(lambda: (1, {2: 3})) == (1, {2: 3})
    with faults.crash_at(a, "mid_reply"):
        assert a.add_and_return(lambda: (1, {2: 3})) == (1, {2: 3})


def test_a_power_cut_takes_no_answered_call(a, faults):
    for count in range(1, 4):
        assert a.add() == count
        assert faults.power_cut(a) == 0
    assert a.value() == 3


@pytest.mark.parametrize("keep", [0, 0.3, 0.95])
def test_a_power_cut_that_drops_or_tears_an_unsynced_record_takes_only_that(
    tree, a, log, faults, keep
):
    a.add()
    with open(log, "ab") as file:
        file.write(records.encode(2, 0.0, "unanswered", ['{"added":100}'], "101"))
    assert faults.power_cut(a, keep=keep) > 0
    assert a.add() == 2


def test_power_cuts_among_busy_callers_take_no_answered_call(tree, a, faults):
    done = threading.Event()

    def caller(_):
        return [a.add() for _ in iter(done.is_set, True)]

    with ThreadPoolExecutor(1) as thread:
        callers = thread.submit(in_threads, 4, caller)
        try:
            for keep in [0, 0.5, 0.9] * 5:
                mark = a.value()
                wait_until(lambda mark=mark: a.value() > mark)
                faults.power_cut(a, keep=keep)
        finally:
            done.set()
    assert sorted(n for own in callers.result() for n in own) == list(range(1, a.value() + 1))


def test_a_failed_sync_cuts_the_log_back_and_says_that_it_may_have_counted(tree, a, log, faults):
    a.add()
    before, pid = log.read_bytes(), tree.pid("a")
    with faults.sync_fails(a), pytest.raises(DiskError, match="Input/output.*may have") as caught:
        a.add()
    assert caught.value.maybe_applied
    assert (a.value(), log.read_bytes()) == (1, before)
    assert tree.pid("a") != pid


def test_a_record_is_written_then_synced_then_answered(tmp_path):
    seen = []  # In the server, this is a copy that both functions share.

    class Spied(Counter):
        def watch(self):
            sys.setprofile(lambda _, event, what: event == "c_call" and seen.append(what.__name__))

        def steps(self):
            return [name for name in seen if name in ("write", "fsync", "fdatasync", "send")]

    with Supervisor([Child("a", Spied)]).start(tmp_path) as tree:
        a = tree.proxy("a")
        a.watch(), a.add(), a.add()
        one_call = ["write", "fdatasync", "send"]
        assert a.steps() == ["send", "fsync", *one_call, *one_call]


def test_the_kernel_sees_write_then_sync_then_reply(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    script = f"""
import os
from supervisor.tree import Child, Supervisor
from tests.servers import Rogue
with Supervisor([Child("a", Rogue)]).start({str(tmp_path / "state")!r}) as tree:
    tree.proxy("a").store("MARK")
    os.kill(tree.pid("a"), 9)
    print(tree.pid("a"))
    tree.proxy("a").echo("MARK")
"""
    trace = ["strace", "-ff", "-y", "-s200", "-o", tmp_path / "trace"]
    subprocess.run(
        [*trace, sys.executable, "-c", script], cwd=ROOT, check=True, capture_output=True
    )
    steps = {
        "sync folder": r"fsync\(\d+<.*/state>",
        "write": r"write\(\d+<.*/a\.jsonl>.*MARK",
        "sync": r"fdatasync\(\d+<.*/a\.jsonl>",
        "reply": r"sendto\(.*MARK",
    }
    stories = [
        [step for line in lines for step, pattern in steps.items() if re.match(pattern, line)]
        for lines in map(notes, tmp_path.glob("trace.*"))
        if any(re.match(r"flock.*jsonl", line) for line in lines)
    ]
    first = ["sync folder", "sync", "sync folder", "write", "sync", "reply"]
    assert sorted(stories) == [["sync", "reply"], first]


@around_the_commit
def test_a_transfer_with_kills_on_both_sides_doubles_no_deposit(tree, a, faults, crash_point):
    b = tree.proxy("b")
    with faults.crash_at(a, crash_point), faults.crash_at(b, crash_point):
        assert a.transfer("b", 5) == -10
    assert (a.value(), b.value()) == (-10, 10)


def test_a_call_that_is_still_queued_when_its_caller_hangs_up_does_not_run(tree, a, faults):
    """Or it could run after its caller's successor had sent it again."""
    mailbox = raw_mailbox(a)
    faults.freeze(a)
    mailbox.send(raw_call("add"))
    mailbox.close()
    faults.thaw()
    assert a.value() == 0


def test_a_rerun_that_makes_another_inner_call_raises_and_takes_nothing_twice(supervised, faults):
    class Fickle(Rogue):
        def pay(self):
            self.relay("b", "add", os.getpid())
            self.add()

    tree = supervised(Supervisor([Child("a", Fickle), Child("b", Rogue)]))
    a, first = tree.proxy("a"), tree.pid("a")
    with faults.crash_at(a, "before_append"), pytest.raises(Diverged, match="may have"):
        a.pay()
    assert (a.value(), tree.proxy("b").value()) == (0, first)


@around_the_commit
def test_a_child_started_inside_a_call_is_started_once(supervised, faults, crash_point):
    class Founder(Counter):
        def found(self):
            self.tree.start_child(Child("branch", Counter))
            return self.add()

    a = supervised(Supervisor([Child("a", Founder)])).proxy("a")
    with faults.crash_at(a, crash_point):
        assert a.found() == 1


def test_an_error_after_an_inner_call_does_not_claim_that_nothing_happened(tree, a):
    def add_then_call_a_stopped_child():
        this_tree().proxy("c").add()
        this_tree().proxy("b").add()

    tree.start_child(Child("c", Counter))
    tree.terminate_child("b")
    with pytest.raises(NotRunning, match="may have taken effect"):
        a.call(add_then_call_a_stopped_child)
    with pytest.raises(NotRunning, match="did not take effect"):
        a.transfer("b", 1)


def test_an_error_after_an_order_does_not_claim_that_nothing_happened(tree, a):
    def fire_then_call():
        this_tree().terminate_child("b")
        this_tree().proxy("b").add()

    with pytest.raises(NotRunning, match="may have taken effect"):
        a.call(fire_then_call)


def test_a_call_counts_once_in_an_older_copy_of_the_log(a, log, faults):
    a.add()
    backup = shutil.copy(log, log.with_name("backup"))
    for _ in range(5):
        a.add()
    os.replace(backup, log)
    with faults.crash_at(a, "mid_reply"):
        assert a.add() == 2
    assert a.value() == 2
