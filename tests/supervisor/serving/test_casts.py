"""Casts, timers and dead letters."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from supervisor._core import context
from supervisor._serving.courier import Courier
from supervisor.errors import NotRunning, TooLarge, UnknownChild
from supervisor.server import Refusal, cast, cast_after
from supervisor.tree import Child, Family, Supervisor
from tests.banking import die_once
from tests.cases import at_each_crash_point, in_one_test
from tests.casting import Node, Picky, Price, Shy, Watched
from tests.helpers import child, log_lines, wait_until
from tests.servers import note, notes


@pytest.fixture
def preload():
    return ["tests.casting", "supervisor.tree"]


@pytest.fixture
def spec():
    return Supervisor([Child("a", Node), Child("b", Node), Family("f", Node)])


@pytest.fixture
def b(tree):
    return tree.proxy("b", Node)


def test_casts_arrive_in_order_and_keep_their_types(tree, a, b, faults):
    a.send("b", *range(50), Price(Decimal("1.50")))
    faults.settle(tree)
    assert b.items() == [*range(50), Price(Decimal("1.50"))]


@at_each_crash_point("victim", ["b", "a"])
def test_a_cast_arrives_once_wherever_a_side_dies(tree, a, b, faults, crash_point, victim):
    with faults.crash_at(tree.proxy(victim), crash_point):
        a.send("b", 1, 2)
        faults.settle(tree)
    assert b.items() == [1, 2]


@pytest.mark.parametrize(
    ("delivery_crash_point", "target"),
    [("before_delivery", "b"), ("after_delivery", "f/x"), ("after_delivery", "")],
)
def test_a_cast_arrives_once_if_its_sender_dies_around_the_delivery(
    tree, a, faults, delivery_crash_point, target
):
    with faults.crash_at(a, delivery_crash_point):
        a.send(target, 1, 2)
        faults.settle(tree)
    assert tree.proxy(target or "a").items() == [1, 2]


def test_a_cast_goes_out_only_if_its_call_returns(tree, a, b, log, faults):
    with pytest.raises(Refusal):
        a.run(lambda node: (node.send("b", 1), node.put("refuse")))
    faults.settle(tree)
    assert (b.items(), len(log_lines(log))) == ([], 1)


def test_two_servers_may_cast_to_each_other_in_a_storm(tree, a, b, faults):
    heard, done = [], threading.Event()

    def send():
        while not done.is_set():
            a.send("b", len(heard)), b.send("a", len(heard))
            heard.append(len(heard))

    # The storm ends by its count alone: on a busy machine it could starve a call for ever.
    with ThreadPoolExecutor(1) as thread:
        sender = thread.submit(send)
        try:
            with faults.storm(tree, seed=1, interval=0.05) as storm:
                wait_until(lambda: storm.kills >= 20, 120)
        finally:
            done.set()
    sender.result()
    faults.settle(tree)
    assert a.items() == b.items() == heard != []


def test_a_target_that_is_down_is_waited_for_and_holds_up_no_other(tree, a, b, faults):
    tree.terminate_child("b")
    a.send("b", 1, 2), a.send("f/x", 3)
    wait_until(tree.proxy("f/x").items)
    with pytest.raises(AssertionError, match=r"undelivered .*put\(\) to 'b'"):
        faults.settle(tree, seconds=0.3)
    tree.restart_child("b")
    faults.settle(tree)
    assert (b.items(), tree.dead_letters()) == ([1, 2], [])


@pytest.mark.parametrize(
    ("target", "item", "cause"),
    [
        ("b", "refuse", "closed"),
        ("", "bug", "ZeroDivision"),
        ("b", "die", "died each time"),
        ("", "die", "died each time"),
        ("b", "hang", "timeout"),
    ],
)
def test_a_bad_cast_becomes_a_dead_letter_and_the_rest_go_on(
    supervised, spec, faults, target, item, cause
):
    tree = supervised(spec, timeout=0.5)
    tree.proxy("a").send(target, 1, item, 2)
    faults.settle(tree)
    [letter] = tree.dead_letters()
    assert letter[1:6] == ("a", target or "a", "put", (item,), {})
    assert cause in letter.cause
    assert tree.proxy(target or "a").items() == [1, 2]


@pytest.mark.parametrize("method", ["put", "offer"], ids=["refused", "ignored"])
def test_a_cast_that_changed_nothing_is_not_run_again_once_it_would(supervised, faults, method):
    spec = Supervisor([Child("a", Node), Child("b", Shy)])
    with supervised(spec) as tree:
        tree.proxy("b").close(True), tree.terminate_child("b")
        tree.proxy("a").send("b", 1, method=method)
        undelivered = (log := tree.directory / "a.jsonl").read_bytes()
        tree.restart_child("b")
        faults.settle(tree)
        tree.proxy("b").close(False)
    log.write_bytes(undelivered)  # As if the sender had died before it noted the answer.
    faults.settle(tree := supervised(spec, tree.directory))
    assert (tree.proxy("b").items(), len(tree.dead_letters())) == ([], method == "put")


def note_at_each_delivery(node, diary, text):
    """Notes whether the synced part of the log holds this text, or else the cast's own id."""
    send, log = Courier.send, context.runtime.journal.log

    def note_and_send(courier, target, call):
        note(diary, (text or call.id) in Path(log.path).read_text()[: log.synced_size])
        return send(courier, target, call)

    Courier.send = note_and_send


def test_a_cast_leaves_only_once_its_record_is_on_disk(tree, a, faults, diary):
    a.run(note_at_each_delivery, diary, None)
    for item in range(3):
        a.send("b", item)
        faults.settle(tree)
    assert notes(diary) == ["True"] * 3


def test_a_dead_letter_is_on_disk_before_the_next_cast_leaves(tree, a, faults, diary):
    a.run(note_at_each_delivery, diary, '"letter"')
    a.send("b", "refuse", 2)
    faults.settle(tree)
    assert notes(diary) == ["False", "True"]


def count_records_at_each_sync(node, diary):
    log = context.runtime.journal.log
    flush = log.flush_to_disk
    log.flush_to_disk = lambda: (note(diary, log.cursor.seq - log.synced_seq), flush())


def test_casts_that_have_queued_up_share_a_sync(tree, a, b, faults, diary):
    b.run(count_records_at_each_sync, diary)
    a.send("b", *range(200))
    faults.settle(tree)
    shares = list(map(int, notes(diary)))
    assert sum(shares) == 200 and max(shares) > 1
    faults.power_cut(b)
    assert b.items() == list(range(200))


def test_a_batch_keeps_its_order_among_large_and_refused_casts(tree, a, b, faults):
    items = [1, 2, "x" * 20_000, 3, "refuse", "refuse", *range(4, 70), "bug", 70, 71]
    a.send("b", *items)
    faults.settle(tree)
    assert b.items() == [item for item in items if item not in ("refuse", "bug")]
    assert [letter.args for letter in tree.dead_letters()] == [("refuse",), ("refuse",), ("bug",)]


@pytest.mark.parametrize("item", ["bug", "die"])
def test_no_cast_that_a_temporary_child_took_becomes_a_dead_letter(supervised, faults, item):
    tree = supervised(Supervisor([Child("a", Node), Child("b", Node, restart="temporary")]))
    tree.proxy("a").send("b", *range(9), item, 9)
    faults.settle(tree)
    assert [letter.args for letter in tree.dead_letters()] == [(item,), (9,)]


def test_a_cast_that_fails_in_a_batch_is_a_dead_letter_at_once_with_its_own_cause(supervised):
    tree = supervised(Supervisor([Child("a", Node), Child("b", Picky, restart="transient")]))
    tree.proxy("a").send("b", 1, "odd", 2, "exit", 3, method="pick")
    wait_until(lambda: len(tree.dead_letters()) == 2)
    assert [letter.cause.partition(":")[0] for letter in tree.dead_letters()] == [
        "Odd",
        "SystemExit",
    ]


def note_each_batch(node, diary):
    send = Courier.send

    def note_and_send(courier, target, call):
        note(diary, len(call.args))
        return send(courier, target, call)

    Courier.send = note_and_send


def test_few_casts_are_encoded_for_a_target_that_takes_one_at_a_time(supervised, faults, diary):
    class Slow(Node):
        def put(self, item):
            time.sleep(0.006)

    tree = supervised(Supervisor([Child("a", Node), Child("b", Slow)]))
    tree.proxy("a").run(note_each_batch, diary)
    tree.proxy("a").send("b", *range(20))
    faults.settle(tree)
    assert max(map(int, notes(diary))) == 2


@pytest.mark.parametrize("by", ["casts that end in a refusal", "calls that make an inner call"])
def test_a_snapshot_is_taken_even_if_no_reply_waits_for_a_sync(tree, a, b, faults, by):
    for _ in range(20):
        if by.startswith("casts"):
            a.send("b", "x" * 1000, "refuse")
            faults.settle(tree)
        else:
            b.run(lambda node: (node.tree.proxy("a").put(1), node.put("x" * 1000)))
    wait_until((tree.directory / "b.snapshot").exists)


def test_a_parked_call_sees_each_cast_of_a_batch(supervised, diary):
    tree = supervised(Supervisor([Child("a", Node), Child("b", Watched)]))
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(tree.proxy("b").await_count, 3, diary)
        wait_until(lambda: notes(diary))
        tree.proxy("a").send("b", *range(10))
        waiting.result()
    assert notes(diary) == ["0", "1", "2", "3"]


def test_a_dead_letter_can_be_retried_after_a_start_from_a_snapshot(tree, a, b, faults):
    b.close(True), a.send("b", 1)
    faults.settle(tree)
    a.put("x" * 20_000), a.items()
    assert (tree.directory / "a.snapshot").exists()
    faults.kill(a)
    b.close(False), tree.retry(*tree.dead_letters())
    faults.settle(tree)
    assert (b.items(), tree.dead_letters()) == ([1], [])


def test_a_dead_letter_is_retried_or_discarded_once(tree, b, faults):
    b.close(True)
    tree.proxy("f/x").send("b", Price(Decimal(1)), 2)
    faults.settle(tree)
    faults.kill(tree)
    first, second = tree.dead_letters()
    assert first.args == (Price(Decimal(1)),)
    b.close(False), tree.retry(first), tree.discard(second), tree.discard(second)
    with pytest.raises(Refusal, match="already"):
        tree.retry(first)
    faults.settle(tree)
    assert (b.items(), tree.dead_letters()) == ([Price(Decimal(1))], [])


def test_a_sender_restored_from_an_older_copy_has_no_new_cast_taken_for_a_repeat(
    tree, spec, a, log, supervised, faults
):
    a.send("b", 1)
    older = log.read_bytes()
    a.send("b", 2)
    faults.settle(tree)
    tree.close()
    log.write_bytes(older)
    tree = supervised(spec, tree.directory)
    tree.proxy("a").send("b", 3)
    faults.settle(tree)
    assert tree.proxy("b").items() == [1, 2, 3]


def test_a_timer_fires_once_and_not_early(tree, a, b, faults):
    a.send_later(3600, "b", "late"), a.send_later(60, "b", "soon")
    for seconds, items in (0, []), (3500, ["soon"]), (100, ["soon", "late"]):
        faults.skip_time(tree, seconds)
        faults.settle(tree)
        faults.kill(a)
        faults.settle(tree)
        assert b.items() == items


def test_a_timer_keeps_to_the_real_clock(spec, tmp_path):
    with spec.start(tmp_path) as tree:
        a, due = tree.proxy("a"), time.time() + 1.2
        a.send_later(1.2, "", "now")
        assert a.take() == "now"
    assert next(r["time"] for r in log_lines(tmp_path / "a.jsonl") if r.get("events")) >= due


@pytest.mark.parametrize("sender", ["a", "f/Åsa"])
def test_an_overdue_timer_fires_once_with_nobody_calling_from_nothing_but_the_logs(
    tree, spec, supervised, faults, tmp_path, sender
):
    node = tree.proxy(sender)
    node.send_later(100, "b", "overdue"), node.send_later(9999, "b", "not yet")
    node.put("x" * 20_000), node.items()  # So that a snapshot holds them.
    faults.kill(node), node.items()
    tree.close()
    for log in tree.directory.rglob("*.jsonl"):
        (copy := tmp_path / "copy" / log.relative_to(tree.directory)).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(log, copy)
    for directory in tree.directory, tmp_path / "copy":
        tree = supervised(spec, directory)
        faults.skip_time(tree, 1000)
        assert tree.proxy("b").take() == "overdue"
        faults.settle(tree)
        assert tree.proxy("b").items() == []


def test_a_timer_set_for_now_by_its_own_handler_fires(tree, a, faults):
    a.count_down(20)
    faults.settle(tree)
    assert a.items() == list(range(20, -1, -1))


def test_a_cancelled_timer_does_not_fire_and_a_fired_one_is_left_alone(tree, a, log, faults):
    fired, cancelled = a.send_later(0, "", "fired"), a.send_later(60, "", "cancelled")
    a.run(lambda node: node.cancel(node.send_later(0, "", "never")))
    a.run(lambda node, timer: (time.sleep(0.05), node.cancel(timer)), a.send_later(60, "", "due"))
    a.cancel(cancelled)
    faults.kill(a)
    faults.skip_time(tree, 100)
    faults.settle(tree)
    before = log.read_bytes()
    a.cancel(fired), a.cancel("no timer")
    assert (a.items(), log.read_bytes()) == (["fired"], before)


def test_a_rerun_gives_a_timer_the_same_id(tree, a, b, diary):
    def tell_of_timer(node):
        node.tree.proxy("b").put(timer := node.send_later(60, "", 1))
        return timer, die_once(diary)

    assert a.run(tell_of_timer)[0] == b.take()


@in_one_test(
    ("act", "error", "message"),
    [
        (lambda node: node.send("b", 1j), TypeError, "must be stored"),
        (lambda node: node.send("bb", 1), UnknownChild, "did you mean 'b'"),
        (lambda node: node.send("f/x", 1, method="putt"), AttributeError, "did you mean 'put'"),
        (lambda node: node.send("", 1, method="apply"), AttributeError, "no method 'apply'"),
        (lambda node: node.send("f", 1), TypeError, "is a family"),
        (lambda node: cast(print), TypeError, "a proxy or of the server itself"),
        (lambda node: cast_after(-1, node.put, 1), ValueError, "0 or more"),
        (lambda node: cast_after(float("nan"), node.put, 1), ValueError, "finite"),
        (lambda node: cast_after("5", node.put, 1), TypeError, "number of seconds"),
        (lambda node: node.cancel(None), TypeError, "timer's id"),
        (lambda node: node.send("added", 1), TypeError, "only a listed child.*is cast to"),
        (
            lambda node: cast(node.tree.on_demand(Child("b", Node)).put, 1),
            TypeError,
            "only a listed child",
        ),
    ],
)
def test_a_bad_cast_is_an_error_and_stores_nothing(tree, a, log, act, error, message):
    if not child(tree, "added"):
        tree.start_child(Child("added", Node))
    with pytest.raises(error, match=message):
        a.run(act)
    assert len(log_lines(log)) == 1


def test_only_a_call_of_a_listed_child_or_a_member_casts(tree, b):
    tree.start_child(Child("added", Node))
    with pytest.raises(TypeError, match="only a listed child.*may cast"):
        tree.proxy("added").send("b", 1)
    with pytest.raises(RuntimeError, match="belongs in a server's call"):
        cast(b.put, 1)


def test_a_plain_objects_casts_go_nowhere():
    node = Node()
    node.send("b", 1), node.cancel(node.send_later(0, "", 2))
    assert node.items() == []
    with pytest.raises(NotRunning):
        node.tree.proxy("b").put(1)


def test_casts_past_the_limit_are_refused(tree, a):
    def fill(node, limit):
        from supervisor._serving import casts

        assert casts.MAX_UNDELIVERED == 100_000
        casts.MAX_UNDELIVERED = limit
        return [node.send_later(60, "", n) for n in range(limit)]

    timers = a.run(fill, 10)
    with pytest.raises(TooLarge, match="10 undelivered"):
        a.send("b", 1)
    a.cancel(timers[0]), a.send("b", 1)
    assert child(tree, "a").restarts == 0


def test_a_full_disk_at_the_target_only_delays_a_cast(tree, a, b, faults):
    with faults.disk_full(b):
        a.send("b", 1)
        with pytest.raises(AssertionError, match="undelivered"):
            faults.settle(tree, seconds=1)
    faults.settle(tree)
    assert (b.items(), tree.dead_letters()) == ([1], [])


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_a_timer_that_was_due_goes_before_a_later_cast_through_a_kill(
    tree, a, b, faults, from_snapshot
):
    tree.terminate_child("b")
    a.send_later(60, "b", "timer"), a.send_later(120, "b", "later timer")
    faults.skip_time(tree, 90)
    a.send("b", "cast")
    faults.skip_time(tree, 90)
    a.put("x" * 20_000 * from_snapshot), a.items()
    faults.kill(a)
    tree.restart_child("b")
    faults.settle(tree)
    assert b.items() == ["timer", "cast", "later timer"]
