"""`step`, `now` and `cast_at`."""

from datetime import UTC, date, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import TypeAdapter, ValidationError

from supervisor._core import step_errors
from supervisor._core.receipts import is_up_to
from supervisor._core.values import Values
from supervisor.calls import once
from supervisor.errors import DiskError, Diverged
from supervisor.server import cast_at, now, step
from supervisor.tree import Child, Family, Supervisor
from tests.cases import around_the_commit, in_one_test
from tests.servers import notes
from tests.supervisor.serving.outsiders import ApiError, Payer

DAY = timedelta(days=1)


@pytest.fixture
def spec():
    return Supervisor([Child("a", Payer), Family("all", Payer)])


@around_the_commit
def test_a_rerun_gets_what_its_steps_gave(a, faults, crash_point, diary):
    with faults.crash_at(a, crash_point):
        a.pay(diary)
    assert (a.events(), len(notes(diary))) == ([2], 2)


def test_a_step_runs_again_only_if_it_was_not_recorded(a, faults, inner_crash_point, diary):
    with faults.crash_at(a, inner_crash_point):
        a.pay(diary)
    time, key = dict.fromkeys(notes(diary))
    runs = 2 if inner_crash_point == "after_inner_call" else 1
    assert notes(diary) == [time] * runs + [str(UUID(key))] * runs


def test_the_time_is_the_same_in_a_thread_and_in_a_rerun(a, diary):
    began, *same, number = a.pay_and_die(diary)
    assert (same, number, began.tzinfo) == ([began, began], 1, UTC)
    assert notes(diary) == [str(began), "bool"]
    assert a.time() > began


def test_a_resumed_call_runs_the_step_that_raised_with_the_same_time_and_id(tree, a, diary):
    with once("k"), pytest.raises(ConnectionError) as raised:
        a.pay(diary, 1)
    [letter] = tree.dead_letters()
    assert (raised.value.errno, letter.done) == (104, (("", "step uuid4"), ("", "step provider")))
    with once("k"):
        a.pay(diary, 1)
    _, key, again = notes(diary)
    assert (again, a.events(), tree.dead_letters()) == (key, [3], [])


def test_a_step_that_raised_may_get_mended_arguments(tree, a, diary):
    with pytest.raises(ConnectionError):
        a.pay_by_card(diary)
    a.add("new card")
    tree.retry(*tree.dead_letters())
    assert (notes(diary), tree.dead_letters()) == (["old", "new"], [])


def test_an_error_that_was_made_up_for_stands(tree, a, diary):
    with pytest.raises(ConnectionError):
        a.make_up(diary)
    tree.retry(*tree.dead_letters())
    assert (notes(diary), tree.dead_letters()) == (["first", "second", "third", "third"], [])


def test_a_step_with_other_arguments_in_a_rerun_is_not_run(a, diary):
    with pytest.raises(Diverged, match="step provider with other arguments"):
        a.pay_another_amount(diary)
    assert notes(diary) == ["False"]


@pytest.mark.parametrize("how", ["object", "callable", "client", "part", "variable"])
def test_no_step_gets_the_result_of_another(tree, a, diary, how):
    for path in diary, f"{diary}2":
        with pytest.raises(ConnectionError):
            a.bill(path, how)
    same, changed = tree.dead_letters()
    tree.retry(same)
    a.add("new card")
    tree.retry(changed)
    [letter] = tree.dead_letters()
    assert (letter.id, letter.cause[:8]) == (changed.id, "Diverged")
    assert (notes(diary), notes(f"{diary}2")) == (["old", "last", "last"], ["old", "last"])


@in_one_test(
    ("function", "seen"),
    [
        ("fail_with_a_socket", "URLError: <urlopen error [Errno 111] refused>"),
        ("fail_with_a_response", "ApiError: closed: False"),
        ("fail_in_a_group", "ExceptionGroup: all (1 sub-exception)"),
    ],
)
def test_an_error_that_is_not_stored_whole_keeps_its_class_and_message(a, diary, function, seen):
    a.catch(diary + function, function)
    assert notes(diary + function) == ["failed", seen, seen]


def test_a_client_from_on_start_may_change(a, diary):
    a.send_twice_and_die(diary)
    assert notes(diary) == ["sent", "sent"]


def test_such_an_error_reaches_the_caller(a, diary):
    with pytest.raises(ApiError):
        a.pass_on(diary, "fail_with_a_response")


def test_pydantics_error_keeps_its_class_and_its_report():
    with pytest.raises(ValidationError) as raised:
        TypeAdapter(dict[str, int]).validate_python({"n": "x"})
    values = Values(Payer)
    error = step_errors.read(values, step_errors.tag(values, raised.value))
    assert (type(error), error.errors()[0]["loc"]) == (ValidationError, ("n",))


def test_an_error_whose_class_is_not_loaded_comes_as_its_base(a, diary):
    a.catch(diary, "fail_with_a_late_import")
    assert notes(diary) == ["failed", "SMTPException: no mail", "OSError: no mail"]


def test_a_result_that_cannot_be_stored_is_an_error_and_no_reason_to_run_again(tree, a, diary):
    with pytest.raises(TypeError, match="has run, but must return a stored value"):
        a.return_a_lock(diary)
    tree.retry(*tree.dead_letters())
    assert (notes(diary), len(tree.dead_letters())) == (["ran"], 1)


def test_a_step_may_hold_a_step_but_nothing_that_a_rerun_would_lose(a):
    assert a.in_a_step("step") == 7
    for what in "emit", "cast", "call":
        assert "belongs after the step" in a.in_a_step(what)
    assert a.events() == []


def test_no_step_runs_that_cannot_be_noted(tree, a, faults, diary):
    with faults.disk_full(a), pytest.raises(DiskError):
        a.pay_by_card(diary)
    assert (notes(diary), tree.dead_letters()) == ([], [])


def test_apply_cannot_read_the_clock_nor_a_scan_make_a_step(tree, diary):
    (bo := tree.proxy("all/bo")).add(1)
    with pytest.raises(RuntimeError, match=r"put now\(\) in the event"):
        bo.add("clock")
    with pytest.raises(RuntimeError, match="only reads"):
        list(tree.scan("all", "pay", diary))
    assert (bo.events(), notes(diary)) == ([1], [])


def test_skipped_time_moves_now_and_brings_timers_in_the_order_of_their_moments(tree, faults):
    began = (bo := tree.proxy("all/bo")).time()
    bo.ring_at(began + 3 * DAY, "later")
    bo.ring_at((began + 2 * DAY).astimezone(ZoneInfo("Asia/Tokyo")), "sooner")
    bo.call_off(bo.ring_at(began + DAY, "never"))
    bo.ring_at(began - DAY, "at once")
    faults.settle(tree)
    assert bo.events() == ["at once"]
    faults.skip_time(tree, 3 * 86400)
    faults.settle(tree)
    assert bo.events() == ["at once", "sooner", "later"]
    for time in bo.time(), dict(tree.scan("all", "time"))["bo"]:
        assert 3 * DAY < time - began < 4 * DAY


def test_a_timer_for_the_same_moment_from_another_call_may_have_been_delivered():
    assert is_up_to([100.0, "b-1", 0], 100.0, "a-2")
    assert not is_up_to([100.0, "b-1", 0], 100.0, "b-2")


def test_outside_a_tree_a_step_is_a_call_and_now_is_the_clock(diary):
    before = datetime.now(UTC)
    (payer := Payer()).pay(diary)
    assert payer.events() == [2]
    assert before - timedelta(microseconds=1) <= now() < before + DAY


async def fetch():
    pass


@in_one_test(
    ("misuse", "error", "says"),
    [
        (lambda: cast_at(datetime(2030, 1, 1), print), ValueError, "tzinfo=UTC"),
        (lambda: cast_at(date(2030, 1, 1), print), TypeError, "takes a datetime"),
        (lambda: cast_at(60, print), TypeError, "takes a datetime"),
        (lambda: step("a result"), TypeError, r"write step\(function"),
        (lambda: step(fetch), TypeError, "asyncio.run"),
    ],
)
def test_misuse_says_what_to_write(misuse, error, says):
    with pytest.raises(error, match=says):
        misuse()
