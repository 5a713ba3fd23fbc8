"""A child's life, with no process."""

import re
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from supervisor._core.lifecycle import (
    TABLE,
    Action,
    Event,
    Facts,
    Note,
    Record,
    State,
    admit,
    next_moves,
    step,
)
from supervisor._core.messages import Exit
from supervisor._core.spec import Restart, Status
from supervisor.errors import LogGone
from tests.conftest import ROOT

CLEAN, CRASH, KILL = Exit("done", clean=True), Exit("bug"), Exit("kill", killed=True)
RESTART = [Action.COUNT_RESTART]


def exits(state, exit, now=10.0, **facts):
    state, effects = step(state, Event.EXITED, Facts(now, exit, **facts))
    return state, [effect for effect in effects if not isinstance(effect, Note)]


def after(state, *events, now=10.0):
    for event in events:
        state, _ = step(state, event, Facts(now))
    return state


@pytest.mark.parametrize(
    ("restart", "exit", "over_budget", "status", "effects"),
    [
        ("permanent", CLEAN, False, "waiting", RESTART),
        ("permanent", CRASH, False, "waiting", RESTART),
        ("permanent", CRASH, True, "waiting", [Action.GIVE_UP]),
        ("transient", CLEAN, False, "stopped", [Record("stopped")]),
        ("transient", CLEAN, True, "stopped", [Record("stopped")]),
        ("transient", CRASH, False, "waiting", RESTART),
        ("temporary", CLEAN, False, "gone", [Record("gone")]),
        ("temporary", CRASH, True, "gone", [Record("gone")]),
    ],
)
def test_what_follows_a_death(restart, exit, over_budget, status, effects):
    state, found = exits(State(restart, status="running"), exit, over_budget=over_budget)
    assert (state.status, found) == (status, effects)


@pytest.mark.parametrize(
    ("before", "exit", "status", "effects"),
    [
        ({}, CRASH, "waiting", RESTART),
        ({"failing_since": 9.5}, CRASH, "failed", []),
        ({"failing_since": 9.5}, KILL, "waiting", RESTART),
        ({"restart": "temporary"}, CRASH, "gone", []),
        ({"first_start": True}, CRASH, "failed", [Action.FAIL_BOOT]),
        ({"first_start": True, "listed": False}, CRASH, "gone", []),
        ({"first_start": True}, KILL, "waiting", RESTART),
        ({"first_start": True, "streak": 10}, KILL, "failed", [Action.FAIL_BOOT]),
        ({"listed": False}, Exit("no log", error=LogGone), "gone", []),
        ({"listed": True}, Exit("no log", error=LogGone), "waiting", RESTART),
    ],
)
def test_what_follows_a_failed_start(before, exit, status, effects):
    state, found = exits(State(status="starting", **before), exit)
    assert (state.status, found) == (status, effects)


def test_quick_deaths_back_off_until_a_call_is_answered():
    state, delays = State(), []
    for answered in False, False, False, True:
        state, _ = exits(after(state, Event.FORKED, Event.READY), CRASH, answered=answered)
        delays.append(round(state.due - 10, 3))
    assert (delays, state.restarts) == ([0, 0.01, 0.02, 0], 4)


@pytest.mark.parametrize(("exit", "due"), [(KILL, 0), (CRASH, 11)])
def test_a_caller_ends_the_back_off_only_after_a_kill_from_outside(exit, due):
    state, _ = exits(after(State(streak=20), Event.FORKED, Event.READY), exit)
    assert after(state, Event.WANTED).due == due


def test_a_failed_child_is_tried_again_when_wanted_but_not_at_once():
    failed, _ = exits(State(status="starting", failing_since=0.0), CRASH)
    statuses = [after(failed, Event.WANTED, now=now).status for now in (10.5, 11)]
    assert statuses == ["failed", "waiting"]


@pytest.mark.parametrize(
    ("order", "status"),
    [
        (Event.TERMINATE, "stopped"),
        (Event.SLEEP, "gone"),
        (Event.SIBLING_DIED, "waiting"),
        (Event.SHUTDOWN, "waiting"),
    ],
)
def test_a_child_that_is_stopped_on_purpose_serves_until_its_turn_and_costs_no_budget(
    order, status
):
    state = after(State(status="running"), order)
    assert state.status == "running"
    state, effects = step(state, Event.TURN_TO_STOP, Facts(10))
    assert (state.status, effects) == ("stopping", [Action.ASK_TO_STOP])
    state, effects = exits(state, CRASH, over_budget=True)
    assert (state.status, effects) == (status, [])


@pytest.mark.parametrize(
    ("asked_for", "on_record", "status"),
    [
        (False, None, "waiting"),
        (False, "stopped", "stopped"),
        (False, "gone", "gone"),
        (True, "stopped", "waiting"),
        (True, "gone", "waiting"),
    ],
)
def test_what_was_done_on_purpose_holds_unless_the_child_is_added_anew(
    asked_for, on_record, status
):
    state = State(listed=False, first_start=asked_for, may_create=asked_for)
    assert admit(state, on_record, on_demand=False).status == status


@given(
    st.sampled_from(get_args(Restart)),
    st.lists(st.tuples(st.sampled_from(Event), st.sampled_from([CLEAN, CRASH, KILL]))),
)
def test_only_a_fork_gives_a_process_and_only_an_exit_ends_one(restart, story):
    state, has_process = State(restart, may_create=True), False
    for now, (event, exit) in enumerate(story):
        if event in TABLE[state.status]:
            has_process = {Event.FORKED: True, Event.EXITED: False}.get(event, has_process)
        state, _ = step(state, event, Facts(now, exit))
        assert (state.status in ("starting", "running", "stopping")) == has_process
        assert has_process or state.then is None
        assert not (state.status == "running" and state.may_create)


def test_the_docs_show_every_status_and_event():
    page = (ROOT / "docs" / "internals.md").read_text()
    assert set(TABLE) == set(get_args(Status))
    assert {*TABLE, *(event.name for event in Event)} <= set(re.findall(r"`(\w+)`", page))


WAITING, STARTING = State(in_turn=True), State(status="starting", in_turn=True)
FREE, LEAVING = State(), State(status="running", then="waiting")
ADDED = LEAVING._replace(listed=False)


@pytest.mark.parametrize(
    ("states", "in_order", "stop", "start"),
    [
        ([WAITING, WAITING], True, [], [0]),
        ([STARTING, WAITING], True, [], []),
        ([STARTING, WAITING, FREE, FREE], False, [], [2, 3]),
        ([WAITING, LEAVING, LEAVING], True, [2], []),
        ([LEAVING, LEAVING._replace(status="stopping")], True, [], []),
        ([LEAVING, ADDED, ADDED], True, [1, 2], []),
        ([LEAVING, LEAVING, FREE], False, [0, 1], [2]),
    ],
)
def test_which_children_move_next(states, in_order, stop, start):
    children = [SimpleNamespace(state=state, place=place) for place, state in enumerate(states)]
    moves = next_moves(children, in_order)
    assert [[child.place for child in move] for move in moves] == [stop, start]


def test_a_first_start_that_dies_in_its_snapshot_is_tried_again():
    state, effects = exits(State(status="starting", first_start=True), CRASH, in_snapshot=True)
    assert (state.status, effects) == ("waiting", RESTART)
