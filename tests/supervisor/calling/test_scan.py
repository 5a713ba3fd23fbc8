import json
import subprocess
import sys
from datetime import timedelta

import psutil
import pytest

from supervisor.errors import LogDamaged, LogGone, Refusal, Unanswered, UnknownChild
from supervisor.testing import faults
from supervisor.tree import Child, Family, Supervisor, connect
from tests.conftest import ROOT
from tests.helpers import is_alive, wait_until
from tests.supervisor.serving.tallies import Tally, Telltale

TOTALS = {"ann": 1, "Bo Ek": 2, "cy": 3}


@pytest.fixture
def spec():
    family = Family("all", Tally, keep=timedelta(minutes=1))
    return Supervisor([Child("sum", Tally), family, Family("told", Telltale)])


@pytest.fixture(autouse=True)
def members(tree):
    for name, number in TOTALS.items():
        tree.proxy(f"all/{name}").add(number)
        tree.sleep_child(f"all/{name}")


def contents(tree):
    return {file: file.read_bytes() for file in (tree.directory / "all").iterdir()}


def test_a_scan_answers_for_each_member_and_wakes_and_writes_nothing(tree):
    before = contents(tree)
    with connect(tree.directory) as guest:
        assert dict(guest.scan("all", "sum", 10)) == {n: 10 * t for n, t in TOTALS.items()}
    assert [info.path for info in tree.which_children("all") if info.pid] == []
    assert contents(tree) == before
    with pytest.raises(UnknownChild, match="no family 'sum'"):
        tree.scan("sum", "total")
    with pytest.raises(AttributeError, match="no method 'apply'"):
        tree.scan("all", "apply")


@pytest.mark.parametrize(
    ("how", "error"),
    [
        *[(how, RuntimeError) for how in ("emit", "cast", "call")],
        ("refuse", Refusal),
        ("exit", Unanswered),
    ],
)
def test_a_method_that_does_not_just_answer_raises_with_its_member(tree, how, error):
    with pytest.raises(error, match="The scan was at 'all/"):
        next(tree.scan("all", "misbehave", how))
    assert tree.proxy("sum").total() == 0


def test_a_member_that_cannot_be_read_raises(tree):
    log = tree.directory / "all" / "cy.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"events":[3]', b'"events":[4]'))
    with pytest.raises(LogDamaged, match="'all/cy' cannot be read"):
        list(tree.scan("all", "total"))
    log.unlink()
    with pytest.raises(LogGone, match="'all/cy' is gone"):
        list(tree.scan("all", "total"))


def test_a_snapshot_is_used_only_if_it_is_valid(tree):
    tree.proxy("sum").send("told/ann", 101)
    wait_until(lambda: tree.proxy("told/ann").total() == 101)
    tree.sleep_child("told/ann")
    assert dict(tree.scan("told", "replayed"))["ann"] < 101
    (snapshot := tree.directory / "told" / "ann.snapshot").write_bytes(b"torn")
    assert dict(tree.scan("told", "replayed"))["ann"] == 101
    assert snapshot.read_bytes() == b"torn"


def test_a_scan_reads_a_cut_log_and_leaves_out_the_erased(tree):
    faults.skip_time(tree.directory, 120)
    tree.compact("all/ann")
    tree.proxy("all/ann").add(5)
    tree.erase("all/cy")
    assert dict(tree.scan("all", "total")) == {"ann": 6, "Bo Ek": 2}
    assert dict(tree.scan("all", "history")) == {"ann": [5], "Bo Ek": [2]}


def test_a_scan_waits_for_its_consumer_and_ends_when_dropped(tree):
    for number in range(4):
        tree.proxy(f"all/m{number}").add()
    before = set(psutil.Process().children())
    found = tree.scan("all", "bulk")
    next(found)
    (scanner,) = set(psutil.Process().children()) - before
    (fork,) = scanner.children()
    wait_until(lambda: scanner.status() == fork.status() == psutil.STATUS_SLEEPING)
    assert [len(next(found)[1]) for _ in range(2)] == [1 << 20] * 2
    del found
    assert not is_alive(scanner.pid)
    wait_until(lambda: not is_alive(fork.pid))  # If its group was killed, nobody waited for it.


def test_the_command_prints_json_lines_and_names_a_member_that_fails(tree):
    def scan(*args):
        command = [sys.executable, "-m", "supervisor", "scan", tree.directory, "all", *args]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)

    rows = map(json.loads, scan("total", "-1").stdout.splitlines())
    assert {row["name"]: -row["reply"] for row in rows} == TOTALS
    failed = scan("misbehave", '"refuse"')
    assert failed.returncode == 1
    assert failed.stderr.startswith("supervisor: Refusal: no (The scan was at 'all/")


def test_a_scan_whose_family_has_moved_raises(tree):
    found = tree.scan("all", "total")
    moved = Supervisor([Child("sum", Tally), Family("new", Tally, formerly="all")])
    with moved.start(tree.directory, replace=True), pytest.raises(LogGone, match="incomplete"):
        list(found)
