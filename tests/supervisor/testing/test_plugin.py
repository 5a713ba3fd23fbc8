"""The plugin, as a user's test run meets it. Each of its checks must be able to fail."""

import subprocess
import sys

import pytest

from supervisor.tree import Child, Supervisor
from tests.servers import Counter

ONE_POINT = "-k", "after_sync or not counts_once"
PRELUDE = """
import subprocess, sys, threading, time, psutil, pytest
from supervisor.server import Server
from supervisor.tree import Child, Supervisor

class Box:
    def __init__(self): self.items = []

class Honest(Server):
    def __init__(self): self.box, self.lock, self.connection = Box(), threading.Lock(), None
    def on_start(self): self.connection = time.time()
    def put(self): self.emit("thing")
    def apply(self, event): self.box.items.append(event)

class Sneaky(Honest):
    def put(self): self.box.items.append("smuggled")

class Punctual(Honest):
    def apply(self, event): self.at = time.time()

def start(supervised, cls):
    return supervised(Supervisor([Child("s", cls)])).proxy("s")
"""


@pytest.fixture
def run_tests(pytester):
    def run(source, *options):
        pytester.makepyfile(test_user=PRELUDE + source)
        return pytester.runpytest_subprocess(*options, timeout=120)

    return run


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ((), 8),
        (("-n2", "--timeout=60", *ONE_POINT), 3),
        (("--import-mode=importlib", *ONE_POINT), 3),
    ],
)
def test_a_users_tests_pass(run_tests, options, passed):
    source = """
def test_a_score_counts_once(scorekeeper, faults, crash_point):
    card = scorekeeper.new_card("ann", "greed")
    with faults.crash_at(card, crash_point):
        assert card.register(dice=[1, 2, 3, 4, 6]) == 100
    assert card.total() == 100

def test_own_server(supervised, faults):
    server = start(supervised, Honest)
    server.put()
    faults.assert_replays(server)

def test_every_kind_of_target(scorekeeper, faults):
    card = scorekeeper.new_card("ann", "greed")
    assert not psutil.pid_exists(faults.kill(card))
    assert not psutil.pid_exists(faults.kill(scorekeeper))
    assert psutil.Process(faults.freeze(card)).status() == "stopped"
    assert psutil.Process(faults.freeze(scorekeeper)).status() == "stopped"
"""
    run_tests(source, *options).assert_outcomes(passed=passed)


def test_each_check_can_fail_and_the_report_says_why(run_tests):
    source = """
def test_idle_fault(scorekeeper, faults):
    card = scorekeeper.new_card("ann", "greed")
    faults.kill(card)
    with faults.crash_at(card, "mid_reply"):
        card.total()

def test_idle_disk(scorekeeper, faults):
    with faults.disk_full(scorekeeper.new_card("ann", "greed")):
        pass

@pytest.mark.parametrize("cls", [Sneaky, Punctual])
def test_replay(supervised, faults, cls):
    server = start(supervised, cls)
    server.put()
    faults.assert_replays(server)

def test_storm(scorekeeper, faults):
    with faults.storm(scorekeeper.new_card("ann", "greed"), seed=77):
        assert False

def test_leak(scorekeeper):
    global leaked
    leaked = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
"""
    result = run_tests(source, "--fault-seed=5")
    result.assert_outcomes(failed=5, errors=1, passed=1)
    for lines in (
        [
            "*mid_reply was armed on <greed card of 'ann'*never fired",
            "--fault-seed=5",
            "kill <greed*",
        ],
        ["*end of *supervisor.log*", "*ann@default*killed by SIGKILL; restarting it"],
        ["*disk_full was armed*never fired"],
        ["*+box.items[[]0[]] = 'smuggled'"],
        ["*-at = *", "*+at = *"],
        ["storm on * with seed 77"],
        ["the test left processes behind:", "*time.sleep(600)"],
    ):
        result.stdout.fnmatch_lines(lines)


def test_an_orphan_of_the_tree_fails_the_test(run_tests):
    source = """
class Escapist(Honest):
    def put(self):
        subprocess.Popen(["sleep", "600"], start_new_session=True)

def test_orphan(supervised):
    start(supervised, Escapist).put()
"""
    run_tests(source).stdout.fnmatch_lines(["the test left processes behind:", "*sleep 600"])


def test_a_test_that_times_out_is_cleaned_up(run_tests):
    source = """
@pytest.mark.timeout(2, func_only=True)
def test_stuck(open_scorekeeper, faults):
    card = open_scorekeeper(timeout=600).new_card("ann", "greed")
    faults.freeze(card)
    card.total()
"""
    run_tests(source).assert_outcomes(failed=1)


def test_tests_that_use_no_fixture_load_none_of_the_product(pytester):
    pytester.makepyfile("""
        import sys
        def test_plain():
            assert "supervisor.testing.plugin" in sys.modules
            assert not {"supervisor.tree", "scorecards.keeper", "psutil"} & set(sys.modules)
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_package_imports_without_pytest_or_a_ui_library():
    source = (
        "import sys, supervisor._main.root, supervisor._calling.proxy, supervisor._serving.faulty;"
        "from scorecards import *;"
        "print({'pytest', 'rich', 'click', 'textual'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True) == "set()\n"


def test_no_fault_can_be_armed_in_an_ordinary_tree(tmp_path, faults):
    from supervisor._store.armed_faults import ArmedFaults

    with Supervisor([Child("a", Counter)]).start(tmp_path) as tree:
        a, pid = tree.proxy("a"), tree.pid("a")
        with (
            pytest.raises(RuntimeError, match="not started for testing"),
            faults.crash_at(a, "mid_append"),
        ):
            a.add()
        ArmedFaults(tree.directory, "a").arm("mid_append")
        assert (a.add(), tree.pid("a")) == (1, pid)


def test_a_misspelt_crash_point_is_named(faults):
    with pytest.raises(ValueError, match="did you mean 'after_sync'"):
        faults.crash_at(None, "aftersync")
