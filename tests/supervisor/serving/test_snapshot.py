import os
import py_compile
import re
import signal
import subprocess
import sys
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from importlib import import_module
from types import SimpleNamespace

import pytest

from supervisor._store import operator_log
from supervisor.errors import Refusal, StartError
from supervisor.tree import Child, Supervisor
from tests.cases import around_the_commit
from tests.conftest import ROOT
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


@around_the_commit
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
        ({"snapshot": lambda self: defaultdict(lambda: 0, n=self.count)}, "a defaultdict would"),
        ({"snapshot": lambda self: dict.fromkeys("ab", [])}, "appears twice"),  # noqa: RUF024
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


@pytest.mark.parametrize(
    "flaw",
    [
        {"snapshot": lambda self: {"count": self.count // (2 - self.count)}},  # The second fails.
        {"restore": lambda self, state: 1 / 0},
    ],
)
def test_an_undone_call_does_not_renew_a_failed_snapshot(supervised, flaw):
    def refuse(self):
        self.add()
        raise Refusal("no")

    tree = supervised(Supervisor([Child("a", type("Flawed", (Saver,), flaw | {"refuse": refuse}))]))
    a = tree.proxy("a")
    a.store("x" * 20_000), a.store("x" * 20_000)
    for _ in range(5):
        with pytest.raises(Refusal):
            a.refuse()
    assert a.value() == 2
    assert operator_log.tail(tree.directory).count("ZeroDivisionError") == 1


def test_a_servers_own_sigterm_handler_ends_it_during_a_snapshot(supervised, tmp_path):
    class Signalled(Saver):
        def snapshot(self):
            if not (sent := tmp_path / "sent").exists():
                sent.touch()
                signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
                signal.raise_signal(signal.SIGTERM)
            return super().snapshot()

    tree = supervised(Supervisor([Child("a", Signalled)]))
    a, pid = tree.proxy("a"), tree.pid("a")
    a.store("x" * 20_000)
    assert a.value() == 1
    assert tree.pid("a") != pid


@pytest.mark.parametrize("hook", ["apply", "on_start"])
def test_a_failure_after_restore_falls_back_to_a_full_replay(supervised, faults, hook):
    def fail_if_restored(self, *args):
        assert not hasattr(self, "restored"), "a flaw"
        getattr(Saver, hook)(self, *args)

    members = {hook: fail_if_restored, "restore": lambda self, state: setattr(self, "restored", 1)}
    tree = supervised(Supervisor([Child("a", type("Flawed", (Saver,), members))]))
    a = tree.proxy("a")
    a.store("x" * 20_000), a.add()
    faults.kill(a)
    assert a.value() == 2
    assert re.search("ignored the snapshot.*a flaw", operator_log.tail(tree.directory))


@dataclass
class Total:
    amount: Decimal


class Typed(Saver):
    def snapshot(self):
        return {(1, 2): Total(Decimal(self.count))}

    def restore(self, state):
        self.count = int(state[1, 2].amount.to_integral())


def test_the_state_keeps_its_types(supervised, faults):
    a = supervised(Supervisor([Child("a", Typed)])).proxy("a")
    a.store("x" * 20_000), a.value()
    faults.kill(a)
    assert (a.value(), a.replayed()) == (1, 0)


def test_the_bookkeeping_comes_back_untouched_and_counts_toward_the_size(run):
    script = """
        import os
        from types import SimpleNamespace
        from supervisor._core import records
        from supervisor._core.values import Values
        from supervisor._serving.snapshots import Snapshots
        from supervisor._store.log import Log
        from tests.servers import Saver

        log = Log(os.path.abspath("a.jsonl"), create=True)
        list(log.replay(log.beginning()))
        log.append(records.encode(1, 0, "call", [], "0" + " " * 9000))
        assignment = SimpleNamespace(spec=SimpleNamespace(code=b"", name="a", is_member=False))
        assignment.path, heartbeat = "a", SimpleNamespace(begin=len)
        snapshots = Snapshots(log, assignment, Saver, Values(Saver), heartbeat, ".")
        snapshots.save(Saver(), kept := {"$set": ["x" * 50_000]})
        state, found, cursor = snapshots.load(verified=False)
        print(state, found == kept, cursor.seq, snapshots.due > 59_000)
    """
    assert run(script) == "{'count': 0} True 1 True"


SCRIPT = """
import dataclasses, enum, os
from decimal import Decimal
from tests.servers import Saver

@dataclasses.dataclass
class Rule:
    rate: int = dataclasses.field(repr=False)
class Helper(enum.Enum):
    RATE = {helper}
rule, table, outside = Rule({field}), dict(rate=Decimal({table})), int(os.environ["RATE"])

class Weighted(Saver):
    def __init__(self, argument): self.count, self.argument = 0, argument
    def apply(self, event):
        Saver.applied += 1
        rate = rule.rate * table["rate"] * Helper.RATE.value * outside * self.argument.rate
        self.count += int(rate * {body})

from supervisor.tree import Child, Supervisor
with Supervisor([Child("a", Weighted, (Rule({argument}),))]).start("state") as tree:
    a = tree.proxy("a")
    a.value() or a.store("x" * 20_000)
    print(a.value(), a.replayed())
"""


def test_a_snapshot_outlasts_its_script_but_no_change_to_the_code_or_arguments(tmp_path):
    same = dict.fromkeys(re.findall(r"{(\w+)}", SCRIPT), 1)

    def run(rate="1", **changes):
        (tmp_path / "script.py").write_text(SCRIPT.format_map(same | changes))
        env = os.environ | {"PYTHONPATH": str(ROOT), "RATE": rate}
        command = [sys.executable, "script.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True, timeout=90)

    run()
    snapshot = tmp_path / "state" / "a.snapshot"
    saved = snapshot.read_bytes()
    assert run() == "1 0\n"
    for change in {"rate": "2"}, *({name: 2} for name in same):
        snapshot.write_bytes(saved)
        assert run(**change) == "2 1\n", change


RATED = """
from tests.servers import Saver
{top}
class Rated(Saver):
    def apply(self, event):
        Saver.applied += 1
        if "huge" not in event:
            from pricing import rates
            self.count += rates.RATE
    def pad(self):
        self.emit({{"huge": "x" * 20_000}})
"""


@pytest.fixture(params=["imported", "lazy", "preloaded"])
def shop(request, tmp_path, monkeypatch, supervised):
    """A server whose rate is in another module. Every edit keeps that file's size and mtime."""
    rates = tmp_path / "pricing" / "rates.py"
    rates.parent.mkdir()
    (rates.parent / "__init__.py").touch()
    top = "" if request.param == "lazy" else "import pricing.rates"
    (tmp_path / "rated.py").write_text(RATED.format(top=top))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    trees = []

    def set_rate(rate):
        rates.write_text(f"RATE = {rate}")
        os.utime(rates, (1e9, 1e9))

    def start():
        if trees:
            trees.pop().close()
        spec = Supervisor([Child("a", import_module("rated").Rated)])
        preload = ["rated"] if request.param == "preloaded" else []
        trees.append(supervised(spec, tmp_path / "state", preload=preload))
        return trees[0].proxy("a")

    set_rate(1)
    yield SimpleNamespace(start=start, set_rate=set_rate, rates=rates, how=request.param)
    for name in "rated", "pricing", "pricing.rates":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("bytecode", [False, True])
def test_a_snapshot_outlasts_its_tree(shop, monkeypatch, bytecode):
    if bytecode:  # The first tree reads the source, and the second the .pyc that the first wrote.
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE")
    a = shop.start()
    a.add(), a.pad(), a.value()
    a = shop.start()
    assert (a.value(), a.replayed()) == (1, 0)


def test_a_change_to_another_module_voids_a_snapshot_and_those_built_on_it(shop, tmp_path):
    a = shop.start()
    a.add(), a.pad(), a.value()
    a = shop.start()
    a.pad(), a.value()  # This process has had no need to import the rate.
    shop.set_rate(2)
    assert shop.start().value() == 2
    assert "the module pricing.rates has changed" in operator_log.tail(tmp_path / "state")


def test_a_snapshot_goes_by_the_code_that_was_loaded_and_not_by_the_disk(shop, faults):
    a = shop.start()
    a.add()
    shop.set_rate(2)
    a.pad(), a.value()
    faults.kill(a)
    assert (a.value(), a.replayed()) == ((1, 0) if shop.how == "preloaded" else (2, 2))
    assert shop.start().value() == 2


def test_a_snapshot_made_by_a_stale_pyc_goes_with_it(shop):
    pyc = py_compile.compile(shop.rates, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    shop.set_rate(2)
    a = shop.start()
    a.add()
    os.unlink(pyc)
    a.pad()
    assert a.value() == 1
    assert shop.start().value() == 2


def test_a_module_that_is_now_found_elsewhere_voids_a_snapshot(shop, tmp_path, monkeypatch):
    a = shop.start()
    a.add(), a.pad(), a.value()
    monkeypatch.syspath_prepend(tmp_path / "release.zip")
    for rate in 2, 30:
        with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
            archive.writestr("pricing/__init__.py", "")
            archive.writestr("pricing/rates.py", f"RATE = {rate}")
        assert shop.start().value() == rate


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
