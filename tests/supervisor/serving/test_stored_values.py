"""Events and replies keep their types through the log, and old logs stay as they are."""

from collections import Counter
from datetime import date
from decimal import Decimal

import pytest

from supervisor.calls import once
from supervisor.tree import Child, Supervisor
from tests.cases import around_the_commit
from tests.helpers import log_lines
from tests.supervisor.serving.purses import Deposited, Point, Purse, Size

LOOKALIKE = {"$decimal": "no number"}


DEPOSIT = Deposited(Decimal("1.50"), date(2026, 1, 2))


@pytest.fixture
def preload():
    return [Purse.__module__]


@pytest.fixture
def spec():
    return Supervisor([Child("a", Purse)])


@around_the_commit
def test_an_event_and_a_reply_come_back_as_they_were(tree, a, faults, crash_point):
    with faults.crash_at(a, crash_point):
        assert a.put(LOOKALIKE, DEPOSIT) == DEPOSIT
    tree.restart()
    assert a.past() == ([LOOKALIKE, DEPOSIT],) * 2


@pytest.mark.parametrize(
    "value",
    [{"lines": {1: 5}}, {"lines": {1: Decimal(5)}}, (1, 2), Point(1, 2), Size.LARGE, Counter("aa")],
    ids=repr,
)
def test_types_are_kept_live_in_replay_and_in_a_repeated_reply(a, faults, value):
    for _ in range(2):
        with once("key"):
            assert repr(a.put(value)) == repr(value)
        assert repr(a.past()) == repr(([value],) * 2)
        faults.kill(a)


def test_a_tuple_and_what_looks_like_its_tag_stay_apart_in_one_call(a, faults):
    events = [{"$tuple": [1]}, (1,)]
    a.put(*events)
    faults.kill(a)
    assert a.past() == (events, events)


def test_a_log_stays_in_format_1_until_it_needs_more(a, log, faults):
    a.put({"lines": [1, 5]})
    assert log_lines(log)[0]["format"] == 1
    a.put(DEPOSIT)
    faults.kill(a)
    assert log_lines(log)[0]["format"] > 1
    assert a.past()[0] == [{"lines": [1, 5]}, DEPOSIT]


def test_a_plain_object_sees_the_same_values():
    purse = Purse()
    purse.put(DEPOSIT, (1, 2))
    assert purse.past() == ([DEPOSIT, (1, 2)],) * 2


def test_what_could_not_be_read_back_is_refused(a, log):
    with pytest.raises(TypeError, match="digits"):
        a.put_huge()
    assert (a.past()[0], len(log_lines(log))) == ([], 1)


@pytest.mark.parametrize("as_reply", [False, True])
def test_a_value_that_holds_itself_is_refused(a, as_reply):
    with pytest.raises(TypeError, match="this list holds itself"):
        a.put_itself(as_reply)
    assert a.past() == ([], [])
