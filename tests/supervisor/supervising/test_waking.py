"""A family's decisions on whom to wake, with no process."""

import pickle

from supervisor._core.bookkeeping import AT_ONCE
from supervisor._store.index import Entry
from supervisor._supervising.waking import MOST_PROBES, TURN, Waking


class Family:
    def __init__(self, *entries):
        self.index = {}
        self.waking = Waking(lambda name: self.index.get(name, Entry(name)))
        for entry in entries:
            self.sleeps(entry)

    def sleeps(self, entry):
        self.index[entry.name] = entry
        self.waking.sleeps(entry)

    def woken(self, ticks=1, now=10.0, room=100):
        return [name for _ in range(ticks) for name in self.waking.tick(now, room)]


def waiting(names, *targets):
    return [Entry(name, waits_for=targets) for name in names]


def test_members_are_woken_once_in_the_order_of_their_times_as_there_is_room():
    family = Family(Entry("a", 3.0), Entry("b", 1.0), Entry("c", 2.0), Entry("d", 11.0))
    assert [family.woken(room=2) for _ in range(3)] == [["b", "c"], ["a"], []]


def test_only_a_members_newest_time_counts():
    family = Family(Entry("a", 1.0), Entry("a", 20.0), Entry("b", 1.0), Entry("b"), Entry("c", 1.0))
    family.waking.wakes("c")
    assert (family.woken(), family.woken(now=20.0)) == ([], ["a"])


def test_a_timer_that_is_set_anew_again_and_again_takes_no_more_memory():
    waking = Waking(Entry)
    for turn in range(10_000):
        waking.wakes("a"), waking.sleeps(Entry("a", 1e9 + turn))
    assert len(pickle.dumps(waking)) < 5000


def test_one_member_is_woken_for_a_target_and_the_rest_when_it_gets_through():
    family = Family(*waiting("abc", "x"), *waiting("de", "y"))
    assert (family.woken(10 * TURN), family.waking.probes) == (["a", "d"], {"a", "d"})
    del family.index["a"]
    assert (family.woken(10 * TURN), family.waking.probes) == (["b", "c"], {"d"})


def test_a_member_that_waits_is_woken_for_its_other_work():
    family = Family(*waiting("a", "x"), Entry("b", 20.0, waits_for=("x",)))
    assert (family.woken(), family.woken(now=20.0)) == (["a"], ["b"])


def test_a_member_that_waits_for_two_targets_is_woken_when_either_is_back():
    family = Family(*waiting("a", "x"), *waiting("b", "y"), *waiting("c", "x", "y"))
    assert family.woken() == ["a", "b"]
    del family.index["b"]
    assert family.woken() == ["c"]


def test_a_probe_that_is_lost_is_replaced():
    family = Family(*waiting("abc", "x"))
    assert family.woken() == ["a"]
    family.waking.forget("a")
    assert family.woken() == ["b"]
    family.sleeps(family.index["b"])
    assert (family.woken(), family.waking.probes) == (["c"], {"c"})


def test_a_probe_whose_entry_is_due_gets_time_to_try():
    family = Family(*waiting("ab", "x"))
    assert family.woken() == ["a"]
    family.index["a"] = Entry("a", AT_ONCE)
    assert (family.woken(TURN - 1), family.woken()) == ([], ["b"])


def test_many_targets_take_turns_at_a_few_probes():
    family = Family(*(Entry(f"{n} {m}", waits_for=(str(n),)) for n in range(20) for m in "ab"))
    woken = []
    for _ in range(6 * TURN):
        before = family.waking.probes
        woken += family.woken()
        assert len(family.waking.probes) == MOST_PROBES
        for name in before - family.waking.probes:
            family.sleeps(family.index[name])
    assert {name.split()[0] for name in woken} == set(map(str, range(20)))
    assert len(woken) <= 6 * MOST_PROBES
