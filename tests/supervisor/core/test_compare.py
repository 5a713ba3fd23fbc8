import random
from collections import OrderedDict, deque
from functools import cached_property
from pathlib import Path
from threading import Lock

import pytest

from supervisor._core.compare import diff, flatten
from supervisor.tree import Child, Supervisor
from tests.servers import Saver


def difference(live, other, origin, ignore):
    return diff(list(flatten(live, ignore, {})), list(flatten(other, ignore, {})), origin)


class State:
    def __init__(self):
        self.path, self.lock, self.chance = Path("/a"), Lock(), random.Random(1)
        self.cache, self.queue, self.tags = OrderedDict(a=1, b=2), deque([1]), {"x"}
        self.people = [Person() for _ in range(30)]
        for person in self.people:
            person.friends = list(self.people)

    @cached_property
    def derived(self):
        return 1


class Person:
    __slots__ = ("friends",)


def test_reading_changes_nothing():
    live = State()
    str(live.path), live.derived
    assert difference(live, State(), "replayed", set()) == ""


@pytest.mark.parametrize(
    ("change", "where"),
    [
        (lambda state: state.chance.random(), "chance"),
        (lambda state: state.cache.move_to_end("a"), "cache"),
        (lambda state: state.queue.append(2), "queue"),
        (lambda state: state.tags.add("y"), "tags"),
        (lambda state: state.people[-1].friends.append(None), "people"),
        (lambda state: setattr(state, "path", Path("/b")), "path"),
    ],
)
def test_a_change_is_found(change, where):
    change(live := State())
    assert f"\n+{where}" in difference(live, State(), "replayed", set())


def test_a_snapshot_that_forgets_something_is_found_on_a_short_log(supervised, faults):
    forgetful = type("Forgetful", (Saver,), {"restore": lambda self, state: None})
    a = supervised(Supervisor([Child("a", forgetful)])).proxy("a")
    a.add()
    with pytest.raises(AssertionError, match="restored from a snapshot"):
        faults.assert_replays(a)
