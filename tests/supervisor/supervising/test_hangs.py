"""Promises 7 and 8: no call waits for ever, and one bad party hurts no other."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from supervisor._core.messages import Reply
from supervisor.errors import Deadlock, StartError, Unanswered
from supervisor.tree import Child, Supervisor, this_tree
from tests.helpers import child, in_threads, let_pass, raw_call, raw_mailbox, restarted, wait_until
from tests.servers import Counter, Diarist, Rogue, note, notes, raise_at_once

BIG = 5_000_000


@pytest.fixture
def hasty(supervised, spec):
    return supervised(spec, timeout=0.5)


def test_a_call_that_meets_a_frozen_server_succeeds(hasty, faults):
    a = hasty.proxy("a")
    for count, proxy in enumerate([a, a, hasty.proxy("a")], 1):  # On new and on open mailboxes.
        faults.freeze(a)
        assert proxy.add() == count
    assert "no progress for 0.5 s" in child(hasty, "a").last_exit


def test_a_call_gets_past_a_frozen_nested_supervisor(supervised, faults):
    tree = supervised(Supervisor([Supervisor([Child("a", Rogue)], name="n")]), timeout=0.5)
    a, root = tree.proxy("n/a"), tree.pid()
    faults.freeze(tree, "n")
    assert (a.add(), tree.pid()) == (1, root)


@pytest.mark.parametrize(("method", "cause"), [("die", "SIGKILL"), ("spin", "timeout.*progress")])
def test_a_call_that_always_kills_or_hangs_its_server_ends_in_an_error(hasty, method, cause):
    a, sibling = hasty.proxy("a"), hasty.pid("b")
    with pytest.raises(Unanswered, match=f"{method}.*{cause}.*may have taken effect") as caught:
        getattr(a, method)()
    assert caught.value.maybe_applied
    assert (a.add(), hasty.pid("b")) == (1, sibling)


def test_a_sound_call_gets_past_one_that_hangs_the_server(hasty, diary):
    a = hasty.proxy("a")
    with ThreadPoolExecutor(1) as thread:
        poison = thread.submit(a.spin, diary)
        wait_until(lambda: notes(diary))
        assert a.add() == 1
        assert isinstance(poison.exception(), Unanswered)


def test_a_server_that_hangs_is_killed_though_its_caller_has_gone(hasty, diary):
    mailbox, pid = raw_mailbox(hasty.proxy("a")), hasty.pid("a")
    mailbox.send(raw_call("spin", diary))
    wait_until(lambda: notes(diary))
    mailbox.close()
    assert restarted(hasty, "a", pid)


def test_a_queue_of_quick_calls_is_progress(supervised, spec):
    tree = supervised(spec, timeout=1)
    a = tree.proxy("a")
    assert sorted(in_threads(20, lambda _: a.nap(0.1))) == list(range(1, 21))
    assert child(tree, "a").restarts == 0


def test_waiting_on_a_slow_server_is_progress(supervised):
    tree = supervised(Supervisor([Child("a", Rogue), Child("b", Rogue, timeout=60)]), timeout=1)
    assert tree.proxy("a").relay("b", "nap", 2) == 1
    assert [info.restarts for info in tree.which_children()] == [0, 0]


def test_a_long_run_of_quick_calls_to_another_server_is_progress(supervised, spec):
    def poll(seconds):
        b, end = this_tree().proxy("b"), time.monotonic() + seconds
        while time.monotonic() < end:
            b.value()

    tree = supervised(spec, timeout=1)
    tree.proxy("a").call(poll, 2)
    assert child(tree, "a").restarts == 0


def test_a_start_may_take_longer_than_a_call(supervised):
    class Slow(Counter):
        def apply(self, event):
            time.sleep(0.2)
            super().apply(event)

    tree = supervised(Supervisor([Child("a", Slow)]), timeout=1)
    assert [tree.proxy("a").add() for _ in range(7)][-1] == 7
    os.kill(tree.pid("a"), signal.SIGKILL)
    assert (tree.proxy("a").value(), child(tree, "a").restarts) == (7, 1)


def test_an_impatient_program_kills_nothing(tree, spec, supervised):
    pids = tree.pid(), tree.pid("a")
    assert supervised(spec, tree.directory, timeout=0.01).proxy("a").nap(0.5) == 1
    assert (tree.pid(), tree.pid("a")) == pids


def test_a_pause_of_the_whole_tree_kills_nobody(supervised, spec, diary, faults):
    tree = supervised(spec, timeout=1)
    mailbox = raw_mailbox(tree.proxy("a"))
    mailbox.send(raw_call("add_when", diary))
    wait_until(lambda: notes(diary))
    faults.freeze(tree, "a")
    faults.freeze(tree)
    let_pass(1.5)
    faults.thaw()
    note(diary, "go")
    assert Reply.decode(mailbox.wait(30)).value == 1


def test_a_caller_that_stalls_or_dies_in_a_large_request_holds_up_nobody(tree, a):
    mailbox = raw_mailbox(a)
    assert not mailbox.send(raw_call("store", "x" * BIG))
    assert a.add() == 1
    mailbox.close()
    assert (a.add(), child(tree, "a").restarts) == (2, 0)


def test_a_caller_that_stops_reading_holds_up_nobody(tree, a):
    mailbox = raw_mailbox(a)
    mailbox.send(raw_call("make", BIG))
    assert a.add() == 1
    assert len(Reply.decode(mailbox.wait(30)).value) == BIG


def test_a_server_killed_halfway_through_a_large_request_gets_it_again(tree, a, faults):
    a.value()
    pid = faults.freeze(a)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(a.store, "x" * BIG)
        wait_until(lambda: any(box.unsent for box in tree._session.pool.mailboxes()))
        os.kill(pid, signal.SIGKILL)
        assert call.result() == "x" * BIG
    assert a.value() == 1


def test_a_server_killed_halfway_through_a_large_record_or_reply(a, faults):
    for count, point in enumerate(["mid_append", "mid_reply"], 1):
        with faults.crash_at(a, point):
            assert a.store("x" * BIG) == "x" * BIG
        assert a.value() == count


def test_a_fork_of_the_server_does_not_hide_its_death(a, faults):
    a.spawn()
    with faults.crash_at(a, "after_sync"):
        assert a.add() == 1


def test_a_child_that_cannot_start_is_failed_and_later_mended(supervised, diary, faults):
    tree = supervised(Supervisor([Child("a", Diarist, (diary, "a")), Child("b", Rogue)]))
    a, sibling = tree.proxy("a"), tree.pid("b")
    a.add()
    Path(f"{diary}.a").touch()
    faults.kill(a)
    wait_until(lambda: child(tree, "a").status == "failed")
    with pytest.raises(StartError, match="RuntimeError: a is broken.*did not take effect"):
        a.add()
    assert (tree.proxy("b").add(), tree.pid("b")) == (1, sibling)
    Path(f"{diary}.a").unlink()

    def value_or_none():
        try:
            return a.value()
        except StartError:
            return None

    assert wait_until(value_or_none) == 1


def test_a_failed_child_is_tried_at_most_once_a_second(supervised, diary, faults):
    tree = supervised(Supervisor([Child("a", Diarist, (diary, "a"))]))
    a, journal = tree.proxy("a"), tree.directory / "supervisor.log"
    Path(f"{diary}.a").touch()
    began = time.monotonic()
    faults.kill(a)
    for _ in range(200):
        with pytest.raises(StartError):
            a.value()
    assert 1 <= journal.read_text().count("marking it failed") <= 1 + time.monotonic() - began


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ("raise ImportError('no such thing')", "no such thing"),
        ("os._exit(3)", "exited with code 3"),
        ("os.abort()", "SIGABRT"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
    ],
)
def test_a_child_that_dies_at_import_is_reported(run, tmp_path, act, cause):
    (tmp_path / "fragile.py").write_text(
        "import os\nfrom supervisor._core import context\n"
        f"if context.launch: {act}\ndef job(): pass"
    )
    source = """
        import fragile, resource
        from supervisor.errors import StartError
        from supervisor.tree import Child, Supervisor
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            Supervisor([Child("job", fragile.job)]).start("state")
        except StartError as error:
            print(error)
    """
    headline = run(source).splitlines()[0]
    assert headline.startswith("'job' cannot start") and cause in headline


def test_a_module_that_cannot_be_preloaded_is_reported(spec, tmp_path):
    with pytest.raises(StartError, match="No module named 'no_such_module'"):
        spec.start(tmp_path, preload=["no_such_module"])


def test_a_function_that_always_raises_backs_off_and_hurts_nobody(supervised, diary):
    tree = supervised(Supervisor([Child("f", raise_at_once, (diary,)), Child("b", Rogue)]))
    wait_until(lambda: len(notes(diary)) >= 8)
    gaps = [float(later) - float(earlier) for earlier, later in pairwise(notes(diary))]
    assert gaps[5] >= 0.16 and gaps[6] >= 0.32
    assert "ValueError: never works" in child(tree, "f").last_exit
    assert tree.proxy("b").add() == 1


def test_a_server_that_calls_itself_raises(a):
    with pytest.raises(Deadlock, match="a -> a .the call did not take effect"):
        a.relay("a", "value")


def test_two_servers_that_call_each_other_raise(tree, a):
    with pytest.raises(Deadlock, match="a -> b -> a"):
        a.relay("b", "relay", "a", "add")
    assert a.value() == 0


def test_of_two_calls_that_wait_for_each_other_one_gives_way(tree, diary):
    with ThreadPoolExecutor(2) as threads:
        first = threads.submit(tree.proxy("a").meet_then_call, diary, "b")
        second = threads.submit(tree.proxy("b").meet_then_call, diary, "a")
        assert "wait for each other: a -> b -> a" in str(first.exception())
        assert second.result() == 0


def test_more_callers_than_fit_in_a_busy_servers_channel_are_all_served(supervised, spec, diary):
    tree = supervised(spec, timeout=60)
    a, arrived = tree.proxy("a"), []

    def caller(_):
        arrived.append(True)
        return a.value()

    with ThreadPoolExecutor(2) as threads:
        threads.submit(a.add_when, diary)
        wait_until(lambda: notes(diary))
        crowd = threads.submit(in_threads, 285, caller)
        wait_until(lambda: len(arrived) == 285 and child(tree, "a"))
        note(diary, "go")
        assert crowd.result() == [1] * 285


def test_a_server_short_of_descriptors_drops_its_oldest_mailboxes(tree):
    psutil.Process(tree.pid("a")).rlimit(psutil.RLIMIT_NOFILE, (64, 64))
    proxies = [tree.proxy("a") for _ in range(100)]
    assert [proxy.add() for proxy in proxies * 2] == list(range(1, 201))


def test_a_child_that_is_killed_at_every_start_holds_up_no_sibling(supervised, diary, faults):
    class Doomed(Counter):
        def on_start(self):
            if notes(diary):
                os.kill(os.getpid(), signal.SIGKILL)

    tree = supervised(Supervisor([Child("a", Doomed), Child("b", Counter)]))
    note(diary, "from now on")
    faults.kill(tree)
    assert tree.proxy("b").add() == 1


def test_a_sound_call_that_waits_long_outlives_two_kills(supervised, diary, faults):
    tree = supervised(Supervisor([Child("a", Rogue), Child("b", Rogue, timeout=60)]), timeout=0.3)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(tree.proxy("a").relay, "b", "add_when", diary)
        wait_until(lambda: notes(diary))
        faults.kill(tree, "a")
        let_pass(1)
        faults.kill(tree, "a")
        note(diary, "go")
        assert call.result() == 1


def test_a_ring_of_calls_through_two_trees_ends(supervised, diary):
    class Envoy(Rogue):
        def visit(self, other):
            note(diary, os.getpid())
            wait_until(lambda: len(notes(diary)) >= 2)
            return other.value()

    spec = Supervisor([Child("a", Envoy)])
    trees = [supervised(spec, timeout=0.5) for _ in range(2)]
    a, b = (tree.proxy("a") for tree in trees)
    with ThreadPoolExecutor(2) as threads:
        for call in [threads.submit(a.visit, b), threads.submit(b.visit, a)]:
            assert isinstance(call.exception(), Unanswered) or call.result() == 0
    for tree in trees:
        tree.stop()
