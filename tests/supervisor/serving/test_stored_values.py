"""Events and replies keep their types through the log, and old logs stay as they are."""

import sys
from collections import Counter
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

import pytest

from supervisor.calls import once
from supervisor.server import Server
from supervisor.tree import Child, Supervisor
from tests.helpers import log_lines

LOOKALIKE = {"$decimal": "no number"}


@dataclass(frozen=True)
class Deposited:
    amount: Decimal
    day: date


class Point(NamedTuple):
    x: int
    y: int


class Size(StrEnum):
    LARGE = "large"


class Purse(Server):
    def __init__(self):
        self.events = []

    def put(self, *events):
        for event in events:
            self.emit(event)
        return events[-1]

    def past(self):
        return self.events, [event for _, event in self.logged_events()][::-1]

    def put_huge(self):
        sys.set_int_max_str_digits(0)
        self.emit(7**6000)

    def put_itself(self, as_reply):
        sys.setrecursionlimit(10**8)
        ring = []
        ring.append(ring)
        self.emit("before" if as_reply else ring)
        return ring

    def apply(self, event: Deposited | dict):
        self.events.append(event)


DEPOSIT = Deposited(Decimal("1.50"), date(2026, 1, 2))


@pytest.fixture
def preload():
    return [__name__]


@pytest.fixture
def spec():
    return Supervisor([Child("a", Purse)])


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
