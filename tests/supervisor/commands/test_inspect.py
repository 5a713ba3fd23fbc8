"""`inspect`, the stack of a call that is killed, and what `log` shows besides events."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from supervisor._commands import backlog
from supervisor._core import methods
from supervisor._core.records import to_record
from supervisor.errors import SupervisorError
from supervisor.server import Server, every, retried
from supervisor.tree import Child, Family, Supervisor
from tests.casting import Node
from tests.helpers import child, wait_until
from tests.servers import note, notes
from tests.stuck import Stuck

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="stacks need Linux")


@pytest.fixture
def tree(supervised, shell):
    inner = Supervisor([Child("b", Stuck, log=("x", "y"))], name="in")
    return supervised(Supervisor([Child("a", Stuck), inner, Family("f", Node)]), shell.data)


@pytest.fixture
def pool(tree):
    """A test that fails leaves its call running, so this does not wait for it."""
    yield (pool := ThreadPoolExecutor())
    pool.shutdown(wait=False)


def functions(report):
    return [frame["function"] for frame in report["stack"] or ()]


@needs_linux
def test_it_shows_a_call_whom_it_waits_for_and_its_stack(shell, tree, pool, diary):
    wait_until(lambda: shell.json("inspect", "data", "a")["call"] is None)
    reply = pool.submit(tree.proxy("a").relay, "in/b", "add_when", diary)
    wait_until(lambda: notes(diary))

    def long_wait():
        call = (report := shell.json("inspect", "data", "a"))["call"]
        return call["waits_for"] and call["seconds"] > 0.3 and report

    report = wait_until(long_wait)
    assert (report["call"]["method"], report["call"]["waits_for"]) == ("relay", "in/b")
    assert "relay" in functions(report)
    assert not any(frame["file"].endswith("/fork.py") for frame in report["stack"])
    shown = shell("inspect", "data", "in/b")
    assert "Running add_when() for" in shown and "x/y.jsonl" in shown
    assert 'tests/servers.py", line' in shown and ", in add_when\n" in shown
    assert shell.json("inspect", "data", "a", "--no-stack")["stack"] is None
    note(diary, "go")
    assert reply.result() == 1 and child(tree, "in/b").restarts == 0


@needs_linux
def test_c_code_that_holds_the_gil_gives_its_stack_and_goes_on(shell, tree, pool, diary):
    os.mkfifo(fifo := shell.folder / "fifo")
    reply = pool.submit(tree.proxy("a").read_in_c, diary, str(fifo))
    wait_until(lambda: notes(diary))
    for _ in range(2):
        wait_until(lambda: functions(shell.json("inspect", "data", "a"))[-1:] == ["read_in_c"])
    fifo.write_text("x")
    assert reply.result() == 1


@needs_linux
def test_no_signal_goes_to_a_server_that_would_die_of_it(shell, tree, pool, diary):
    reply = pool.submit(tree.proxy("a").drop_handlers, diary)
    wait_until(lambda: notes(diary))
    assert "no stack" in shell("inspect", "data", "a")
    note(diary, "go")
    assert reply.result() == 1 and child(tree, "a").restarts == 0


def test_what_is_frozen_is_named_and_left_alone(shell, supervised, faults, diary):
    spec = Supervisor([Child("a", Stuck), Family("f", Node)])
    tree = supervised(spec, shell.data, timeout=60)
    tree.proxy("f/x").send_later(3600, "", 1)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(tree.proxy("a").add_when, diary)
        wait_until(lambda: notes(diary))
        faults.freeze(tree, "a"), note(diary, "go")
        report = shell.json("inspect", "data", "a")
        faults.thaw()
    assert (report["status"], report["call"]["method"], reply.result()) == ("frozen", "add_when", 1)
    for path in "f", "":
        pid = faults.freeze(tree, path)
        report = shell.json("inspect", "data", "f/x")
        assert report["status"] == "unknown" and f"(pid {pid}) is frozen" in report["note"]
        assert len(report["timers"]) == 1
        faults.thaw()
        assert tree.pid(path) == pid


@needs_linux
@pytest.mark.parametrize("method", ["spin", "sleep_in_c", "sleep_deaf"])
def test_a_call_that_is_killed_for_its_time_leaves_its_stack(supervised, diary, method):
    tree = supervised(Supervisor([Child("a", Stuck, timeout=0.5)]))
    with pytest.raises(SupervisorError):
        getattr(tree.proxy("a"), method)(diary)
    log = tree.directory / "supervisor.log"
    wait_until(lambda: "ended: killed by its supervisor: it made no progress" in log.read_text())
    assert "went on" not in notes(diary)
    assert (f", in {method}\n" in log.read_text()) == (method != "sleep_deaf")


def test_it_shows_a_member_in_any_state_and_wakes_none(shell, tree, supervised):
    def inspect(path="f/x"):
        return shell.json("inspect", "data", path)

    x = tree.proxy("f/x")
    x.send("f/y", "refuse"), wait_until(tree.dead_letters)
    timer = x.send_later(3600, "", "\x1b[2J")
    tree.sleep_child("f/x")
    report = inspect()
    assert (report["status"], child(tree, "f/x")) == ("asleep", None)
    assert [(row["id"], round(row["due"] - row["made"], -2)) for row in report["timers"]] == [
        (timer, 3600)
    ]
    assert report["letters"][0]["cause"] == "Refusal: closed"
    assert report["log"]["bytes"] == (shell.data / "f" / "x.jsonl").stat().st_size
    assert 'put("\\u001b[2J")' in shell("inspect", "data", "f/x")
    tree.proxy("f/z").put(1), tree.erase("f/z")
    assert "was erased" in shell.refusal("inspect", "data", "f/z")
    assert "no member of that name" in shell.refusal("inspect", "data", "f/nobody")
    assert "no server 'a/b'" in shell.refusal("inspect", "data", "a/b")
    tree.terminate_child("f/y"), x.send("f/y", 2), tree.terminate_child("in")
    assert inspect("f/y")["status"] == "stopped" and inspect()["casts"][0]["to"] == "f/y"
    assert inspect("in/b")["note"] == "its supervisor 'in' is stopped"
    tree.close()
    assert (inspect()["status"], inspect("in/b")["log"]["file"]) == ("not running", "x/y.jsonl")
    moved = Supervisor([Family("g", Node, formerly="f")], retired=["a", "in"])
    with supervised(moved, shell.data):
        assert (inspect()["path"], inspect()["timers"][0]["to"]) == ("g/x", "g/x")
    assert inspect()["path"] == "g/x"


def test_log_shows_casts_timers_and_letters_but_its_json_only_if_asked(shell, tree):
    x = tree.proxy("f/x")
    x.put(1), x.cancel(x.send_later(3600, "", 2)), x.send("f/y", "refuse")
    tree.discard(*wait_until(tree.dead_letters))
    kinds = ["event", "timer", "cancelled", "cast", "letter", "cleared"]
    assert [list(row)[2] for row in shell.json("log", "data", "f/x", "--all")] == kinds
    assert [line.split()[2] for line in shell("log", "data", "f/x").splitlines()][1:] == kinds[1:]
    assert [row["event"] for row in shell.json("log", "data", "f/x")] == [{"put": 1}]
    assert shell("log", "data", "f/x", "--events").count("\n") == 1


def test_a_schedule_and_a_retry_are_shown_as_such():
    call = {"to": "a", "method": "charge", "arguments": [[5], {}]}
    retry = {"id": "t", "to": "a", "method": methods.RETRY, "arguments": [["l"], {}], "due": 9}
    fields = {"seq": 1, "time": 1, "call": "", "events": [], "reply": None, "crc": ""} | {
        "casts": [retry, call | {"id": "s", "due": 9, "every": "0 3 * * * in UTC"}],
        "letter": call | {"id": "l", "tries": 2, "timer": "t", "cause": "OSError: down"},
    }
    one, other = (backlog.spell(*row) for row in backlog.Changes().of(to_record(fields)))
    assert one.startswith("retry t: charge(5)") and one.endswith("after 2 tries: OSError: down")
    assert other.startswith("timer s: charge(5)") and other.endswith("every 0 3 * * * in UTC")


def test_a_retry_and_a_schedule_are_shown_and_are_no_problem(supervised, shell, faults):
    class Nagging(Server):
        @every(timedelta(days=1))
        @retried(times=1000)
        def nag(self):
            raise OSError("no answer")

    tree = supervised(Supervisor([Child("a", Nagging)]), shell.data)
    faults.skip_time(tree, 86400)
    faults.settle(tree)
    report = shell.json("inspect", "data", "a")
    [timer], [retry] = report["timers"], report["retries"]
    assert (timer["every"], report["letters"]) == ("1 day, 0:00:00", [])
    assert (retry["method"], retry["cause"]) == ("nag", "OSError: no answer")
    assert shell.json("health", "data")["healthy"]
    assert any("retry" in row for row in shell.json("log", "data", "a", "--all"))
