from dataclasses import dataclass

import pytest

from supervisor._core.policy import Death, backoff, bystanders, decide, next_moves


@pytest.mark.parametrize(
    ("death", "action"),
    [
        (Death("permanent", "finished"), "restart"),
        (Death("permanent", "crashed"), "restart"),
        (Death("transient", "finished"), "leave"),
        (Death("transient", "crashed"), "restart"),
        (Death("temporary", "finished"), "forget"),
        (Death("temporary", "crashed"), "forget"),
        (Death("temporary", "failed_to_start"), "forget"),
        (Death("permanent", "failed_to_start", failing_for=0.0), "restart"),
        (Death("permanent", "failed_to_start", failing_for=0.5), "fail"),
        (Death("permanent", "crashed", failing_for=99), "restart"),
        (Death("permanent", "crashed", recent_restarts=10**6), "restart"),
        (Death("permanent", "crashed", recent_restarts=2, max_restarts=3), "restart"),
        (Death("permanent", "crashed", recent_restarts=3, max_restarts=3), "give_up"),
        (Death("permanent", "crashed", max_restarts=0), "give_up"),
        (Death("permanent", "failed_to_start", recent_restarts=3, max_restarts=3), "give_up"),
        (Death("transient", "finished", max_restarts=0), "leave"),
        (Death("temporary", "crashed", max_restarts=0), "forget"),
    ],
)
def test_what_follows_a_death(death, action):
    assert decide(death) == action


@pytest.mark.parametrize(
    ("streak", "pause"), [(0, 0), (1, 0), (2, 0.01), (3, 0.02), (8, 0.64), (9, 1), (10**9, 1)]
)
def test_back_off_starts_at_once_and_ends_at_a_second(streak, pause):
    assert backoff(streak) == pause


@pytest.mark.parametrize(
    ("strategy", "others"), [("one_for_one", ""), ("one_for_all", "acd"), ("rest_for_one", "cd")]
)
def test_who_restarts_with_a_dead_child(strategy, others):
    assert bystanders(strategy, "abcd", "b") == list(others)


@dataclass
class Member:
    status: str
    leaving: bool = False
    listed: bool = True
    in_turn: bool = True


ADDED, FREE = ("running", True, False), ("waiting", False, True, False)


@pytest.mark.parametrize(
    ("members", "in_order", "stop", "start"),
    [
        ([("waiting",), ("waiting",)], True, [], [0]),
        ([("starting",), ("waiting",)], True, [], []),
        ([("starting",), ("waiting",), FREE, FREE], False, [], [2, 3]),
        ([("waiting",), ("running", True), ("running", True)], True, [2], []),
        ([("running", True), ("stopping", True)], True, [], []),
        ([("running", True), ADDED, ADDED], True, [1, 2], []),
        ([("running", True), ("running", True), FREE], False, [0, 1], [2]),
    ],
)
def test_which_children_move_next(members, in_order, stop, start):
    children = [Member(*member) for member in members]
    places = {id(child): place for place, child in enumerate(children)}
    moves = next_moves(children, in_order)
    assert [[places[id(child)] for child in move] for move in moves] == [stop, start]
