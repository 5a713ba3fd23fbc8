"""Class attributes behave as in plain Python, and an undone call leaves nothing in them."""
# ruff: noqa: RUF012

import logging
import threading
from collections import Counter, deque
from dataclasses import dataclass, field

import pytest

from supervisor._serving.class_state import ClassState
from supervisor.server import Refusal, Server
from supervisor.tree import Child, Supervisor

REQUIRED = object()
REGISTRY = {}


class Basket(Server):
    FIELDS = {"name": REQUIRED}
    handlers = REGISTRY
    items = []
    count = 0

    def put(self, item):
        self.emit(item)
        if item == "bad":
            raise Refusal

    def smuggle(self):
        self.items.append("smuggled")

    def apply(self, event):
        self.items.append(event)
        REGISTRY[event] = Basket.count = Basket.count + 1

    def look(self):
        assert self.FIELDS["name"] is REQUIRED
        assert self.handlers is REGISTRY and self.items is Basket.items and not vars(self)
        return self.items, self.handlers


@pytest.fixture
def basket(supervised):
    return supervised(Supervisor([Child("a", Basket)])).proxy("a")


def test_an_undone_call_and_a_twin_leave_no_trace_and_keep_identities(basket, faults):
    basket.put("first")
    with pytest.raises(Refusal):
        basket.put("bad")
    faults.assert_replays(basket)
    basket.put("last")
    assert basket.look() == (["first", "last"], {"first": 1, "last": 2})


def test_a_change_without_an_event_is_found_and_left_as_it_was(basket, faults):
    basket.smuggle()
    with pytest.raises(AssertionError, match="smuggled"):
        faults.assert_replays(basket)
    assert basket.look() == (["smuggled"], {})


def test_data_is_reset_at_any_depth_and_resources_are_left_alone():
    @dataclass(slots=True)
    class Box:
        items: list = field(default_factory=list)
        size: int = 0

    class Pool:
        def __init__(self):
            self.lock, self.open = threading.Lock(), []

    class Deep(Server):
        nested = ({"a": deque([1])}, Counter(a=2), {1}, bytearray(b"a"))
        box, pool, log = Box(), Pool(), logging.getLogger("deep")

    state = ClassState(Deep)
    old = state.new(())
    old.nested[0]["a"].append(2), old.nested[1].update("ab"), old.nested[2].add(2)
    old.nested[3].append(2), old.box.items.append(1), old.pool.open.append(1)
    old.box.size, old.log.propagate, Deep.added = 1, False, 1
    new = state.new(())
    assert new.nested == ({"a": deque([1])}, {"a": 2}, {1}, b"a")
    assert new.box == Box() and not hasattr(new, "added")
    assert new.pool.open == [1] and not new.log.propagate
