"""`health`."""

import json
import resource
import shutil
import subprocess
from contextlib import closing
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from supervisor._commands.checkup import Checkup
from supervisor._commands.observer import Observer
from supervisor._store import scanning
from supervisor.errors import DiskError, SupervisorError
from supervisor.server import Server, every
from supervisor.tree import Child, Family, Supervisor
from tests.casting import Node
from tests.helpers import child, wait_until
from tests.keeping import Forgetful
from tests.servers import note, notes, raise_at_once

ODD = 'f "å\\n"'


@pytest.fixture
def tree(supervised, shell):
    spec = Supervisor([Child("a", Node), Family("f", Node), Family(ODD, Node)])
    return supervised(spec, shell.data, timeout=60)


def problems(shell):
    done = shell.run("health", "data", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["healthy"]) == ((1, False) if report["problems"] else (0, True))
    return [(problem["cause"], problem["path"]) for problem in report["problems"]]


def damage(log):
    log.write_bytes(log.read_bytes().replace(b'"put"', b'"pot"', 1))


def test_a_tree_that_is_frozen_or_not_running_is_not_healthy(shell, tree, faults):
    assert shell("health", "data") == "healthy\n"
    for path in "a", "f", "":
        pid = faults.freeze(tree, path)
        assert problems(shell) == [("frozen", path)]
        faults.thaw()
        assert tree.pid(path) == pid
    tree.close()
    done = shell.run("health", "data")
    assert (done.returncode, done.stdout) == (1, "not_running: the tree is not running\n")


def test_a_failed_member_and_damaged_or_missing_logs(shell, tree):
    for path in "a", "f/x", "f/y":
        tree.proxy(path).put(1), tree.proxy(path).put("long" * 5000)
    tree.sleep_child("f/x"), tree.sleep_child("f/y")
    wait_until((shell.data / "a.snapshot").exists)
    damage(shell.data / "a.jsonl"), damage(shell.data / "f/x.jsonl")
    (shell.data / "f/y.jsonl").unlink()
    for path in "f/x", "f/y":
        with pytest.raises(SupervisorError):
            tree.proxy(path).items()
    assert problems(shell) == [("failed", "f/x"), *(("damaged", x) for x in ("a", "f/x", "f/y"))]


def test_a_child_that_keeps_dying_has_failed(shell, supervised, diary):
    supervised(Supervisor([Child("w", raise_at_once, (diary,))], max_restarts=None), shell.data)
    wait_until(lambda: problems(shell) == [("failed", "w")])


def test_overdue_work_of_members_that_sleep_or_are_stopped(shell, tree, faults):
    tree.terminate_child("a")
    for name in "xy":
        tree.proxy(f"f/{name}").send("a", 1)
    wait_until(lambda: b'["a"]' in (shell.data / ".supervisor/index/f/y.due").read_bytes())
    tree.sleep_child("f/y")
    tree.proxy("f/z").send_later(100, "", 1), tree.terminate_child("f/z")
    assert problems(shell) == []
    faults.skip_time(tree, 61)
    assert problems(shell) == [("overdue", "f/x"), ("overdue", "f/y")]
    faults.skip_time(tree, 100)
    late = [("overdue", f"f/{name}") for name in "xyz"]
    assert problems(shell) == late
    tree.terminate_child("f")
    assert problems(shell) == late
    shutil.rmtree(shell.data / ".supervisor/index")
    assert problems(shell) == late
    for path in "a", "f", "f/z":
        tree.restart_child(path)
    wait_until(lambda: problems(shell) == [])


def test_it_reads_no_file_of_a_sleeping_member_whose_timer_is_to_come(tree, monkeypatch):
    tree.proxy("f/x").send_later(3600, "", 1), tree.sleep_child("f/x")
    read, real = [], scanning.latest_bookkeeping
    monkeypatch.setattr(scanning, "latest_bookkeeping", lambda log: read.append(log) or real(log))
    with closing(Observer(tree.directory)) as observer:
        observer.observe("")
        wait_until(lambda: observer.observe("f").sleepers == [])
        assert Checkup(observer).problems == []
    assert read == [f"{tree.directory}/a.jsonl"]


def test_a_sleeping_members_log_that_could_not_be_cut(shell, supervised, faults):
    tree = supervised(Supervisor([Family("f", Forgetful, keep=timedelta(minutes=1))]), shell.data)
    tree.proxy("f/Åsa").add(1), faults.skip_time(tree, 61)
    with pytest.raises(SupervisorError):
        tree.compact()
    tree.sleep_child("f/Åsa")
    assert problems(shell) == [("uncut", "f/Åsa")]
    tree.erase("f/Åsa")
    assert problems(shell) == []


def test_a_full_disk(shell, tree, faults):
    with faults.disk_full(a := tree.proxy("a")):
        with pytest.raises(DiskError):
            a.put(1)
        assert problems(shell) == [("disk_full", "")]
    assert problems(shell) == []

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    shown = shell.start("health", "data", stdout=subprocess.PIPE, preexec_fn=limit).communicate()[0]
    assert shown.startswith("disk_full: the disk of")


def test_many_letters_make_few_lines_and_no_series_for_a_member(shell, tree):
    paths = [f"{ODD}/{number}" for number in range(12)]
    for path in paths:
        tree.proxy(path).send("a", "refuse", "refuse")
    wait_until(lambda: len(tree.dead_letters()) == 24)
    for path in paths:
        tree.sleep_child(path)
    lines = shell.run("health", "data").stdout.splitlines()
    assert (len(lines), lines[-1]) == (11, "letter: and 2 more")
    done = shell.run("health", "data", "--prometheus")
    samples = {
        (sample.name.removeprefix("supervisor_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(done.stdout)
        for sample in family.samples
    }
    assert done.returncode == 1 and {key: value for key, value in samples.items() if value} == {
        ("up",): 1,
        ("problems", "letter"): 12,
        ("dead_letters", ODD): 24,
        ("servers_awake", "a"): 1,
    }
    assert {key[1] for key in samples if key[0] == "dead_letters"} == {"", "a", "f", ODD}
    assert not any(child(tree, path) for path in paths)


def test_a_job_that_runs_long_is_not_overdue(supervised, shell, faults, diary):
    class Job(Server):
        @every(timedelta(days=1))
        def run(self):
            note(diary, "begun")
            wait_until(lambda: "go" in notes(diary))

    tree = supervised(Supervisor([Child("a", Job)]), shell.data)
    faults.skip_time(tree, 86400)
    wait_until(lambda: notes(diary))
    faults.skip_time(tree, 3600)
    assert shell("health", "data") == "healthy\n"
    note(diary, "go")
