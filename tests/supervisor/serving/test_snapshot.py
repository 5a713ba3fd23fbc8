import re

import pytest

from supervisor._store import operator_log
from supervisor.errors import StartError
from supervisor.tree import Child, Supervisor
from tests.servers import Saver

EVENTS = 400


@pytest.fixture
def spec():
    return Supervisor([Child("a", Saver)])


@pytest.fixture
def snapshot(a, log):
    for _ in range(EVENTS):
        a.add()
    a.value()  # A snapshot is saved after the reply; this waits for it.
    return log.with_suffix(".snapshot")


def test_a_snapshot_skips_most_of_the_log(snapshot, tree, a, faults):
    for target in a, tree:
        faults.kill(target)
        assert a.value() == len(a.past()) == EVENTS
        assert a.replayed() < EVENTS / 3
    faults.assert_replays(a)


def test_calls_count_once_across_snapshots(snapshot, a, faults, crash_point):
    with faults.crash_at(a, crash_point):  # So large that the restart snapshots right after it.
        a.store("x" * 20_000)
    assert a.value() == EVENTS + 1


@pytest.mark.parametrize(
    "spoil", [lambda _: b"", lambda data: data[:-9], lambda data: data.replace(b'nt":', b'nt":1')]
)
def test_a_damaged_snapshot_is_ignored(snapshot, a, faults, spoil):
    snapshot.write_bytes(spoil(snapshot.read_bytes()))
    faults.kill(a)
    assert a.value() == a.replayed() == EVENTS


def test_a_snapshot_past_the_end_of_its_log_is_ignored(snapshot, a, log, faults):
    log.write_bytes(b"".join(log.read_bytes().splitlines(True)[:201]))
    faults.kill(a)
    assert a.value() == 200


def test_damage_under_a_snapshot_is_found_when_a_tree_opens_the_log(snapshot, tree, a, log, faults):
    log.write_bytes(log.read_bytes().replace(b'"added":1', b'"added":7', 1))
    faults.kill(tree)
    with pytest.raises(StartError, match="line 2"):
        a.value()


def test_a_snapshot_by_other_code_is_ignored(snapshot, tree, supervised):
    class Doubler(Saver):
        def apply(self, event):
            self.count += 2 * event["added"]

    tree.close()
    tree = supervised(Supervisor([Child("a", Doubler)]), tree.directory)
    assert tree.proxy("a").value() == 2 * EVENTS


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ({"snapshot": lambda self: {1: self.count}}, "JSON would change"),
        ({"snapshot": lambda self: 1 / 0}, "ZeroDivisionError"),
        ({"restore": lambda self, state: state["missing"]}, "ignored the snapshot"),
    ],
)
def test_a_flawed_hook_costs_only_time(supervised, faults, flaw, said):
    tree = supervised(Supervisor([Child("a", type("Flawed", (Saver,), flaw))]))
    a = tree.proxy("a")
    a.store("x" * 20_000), a.value()
    faults.kill(a)
    assert a.value() == 1
    assert said in operator_log.tail(tree.directory)


WEIGHTED = """
import functools
from decimal import Decimal
from tests.servers import Saver

MODULE = {module}
def helper(): return {helper}
def logged(method): return functools.wraps(method)(lambda *args: method(*args))

class Weighted(Saver):
    CLASS = {constant}
    def __init__(self, argument): self.count, self.argument = 0, int(argument)
    @staticmethod
    def static(): return {static}
    @property
    def derived(self): return {derived}
    @logged
    def apply(self, event, default={default}):
        Saver.applied += 1
        self.count += MODULE * helper() * self.CLASS * self.static() * self.derived
        self.count += default * self.argument * {body} * max({{0, {literal}}})

from supervisor.tree import Child, Supervisor
with Supervisor([Child("a", Weighted, (Decimal({argument}),))]).start("state") as tree:
    a = tree.proxy("a")
    a.value() or a.store("x" * 20_000)
    print(a.value(), a.replayed())
"""


def test_a_snapshot_outlasts_its_program_but_no_change_to_the_code_or_arguments(run, tmp_path):
    same = dict.fromkeys(re.findall(r"{(\w+)}", WEIGHTED), 1)
    run(WEIGHTED.format_map(same))
    snapshot = tmp_path / "state" / "a.snapshot"
    saved = snapshot.read_bytes()
    assert run(WEIGHTED.format_map(same)) == "2 0"
    for changed in same:
        snapshot.write_bytes(saved)
        assert run(WEIGHTED.format_map(same | {changed: 2})) == "3 1", changed


def test_a_snapshot_still_fits_after_the_server_has_filled_a_cache_in_its_argument(
    supervised, faults
):
    class Caching(Saver):
        def __init__(self, cache):
            super().__init__()
            self.cache = cache

        def apply(self, event):
            super().apply(event)
            self.cache["warm"] = True

    a = supervised(Supervisor([Child("a", Caching, args=({},))])).proxy("a")
    for _ in range(EVENTS):
        a.add()
    faults.kill(a)
    assert a.replayed() < EVENTS / 3
