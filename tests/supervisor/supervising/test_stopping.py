"""How long a stop waits for a running call."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from supervisor._store import operator_log
from supervisor.server import progress
from supervisor.tree import Child, Family, Supervisor
from tests.helpers import child, raw_call, raw_mailbox, wait_until
from tests.servers import Diarist, Rogue, note, notes

SHUTDOWN = 1.0


class Till(Rogue):
    def __init__(self, name=""):
        super().__init__()
        self.last_words = None

    def charge(self, diary, seconds):
        note(diary, "charged")
        time.sleep(seconds if notes(diary) == ["charged"] else 0)
        self.last_words = diary
        return self.add()

    def toil(self, diary):
        note(diary, "begun")
        while True:
            progress(), time.sleep(0.01)

    def call_when_stopped(self, diary, path):
        note(diary, "begun")
        wait_until(lambda: f"stop {path}" in notes(diary))
        self.relay(path, "value")

    def on_stop(self):
        if self.last_words:
            time.sleep(SHUTDOWN / 5)
            note(self.last_words, "closed")


@pytest.fixture
def hasty(supervised, tmp_path, monkeypatch):
    """Starts a tree in which the default time to stop is short."""
    (tmp_path / "hasty.py").write_text(
        f"from supervisor._core import policy; policy.SHUTDOWN = {SHUTDOWN}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return lambda *children, **options: supervised(
        Supervisor(children), preload=["hasty"], **options
    )


def begin(tree, path, method, diary, *args):
    (mailbox := raw_mailbox(tree.proxy(path))).send(raw_call(method, diary, *args))
    wait_until(lambda: notes(diary))
    return mailbox


@pytest.mark.early
def test_a_deploy_lets_a_slow_call_finish(supervised, diary):
    tree = supervised(Supervisor([Family("f", Till)]))
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(tree.proxy("f/ann").charge, diary, 7)
        wait_until(lambda: notes(diary))
        tree.restart()
        assert (call.result(), notes(diary)) == (1, ["charged", "closed"])


def test_on_stop_has_its_time_after_the_call_and_no_more(hasty, diary):
    class Stuck(Till):
        def on_stop(self):
            super().on_stop()
            time.sleep(600)

    tree = hasty(Child("a", Stuck))
    with closing(begin(tree, "a", "charge", diary, 2 * SHUTDOWN)):
        tree.terminate_child("a")
    assert notes(diary) == ["charged", "closed"]
    assert "did not stop within 1 s" in operator_log.tail(tree.directory)


def test_progress_does_not_prolong_a_stop(hasty, diary):
    tree = hasty(Child("a", Till, timeout=1.5))
    with closing(begin(tree, "a", "toil", diary)):
        tree.terminate_child("a")
    assert "its call did not end within 1.5 s" in operator_log.tail(tree.directory)


@pytest.mark.parametrize(
    ("till", "path"),
    [(Child("a", Till, shutdown=0.2), "a"), (Family("f", Till, shutdown=0.2), "f/ann")],
)
def test_a_shutdown_that_is_given_holds_for_a_running_call_too(supervised, till, path, diary):
    tree = supervised(Supervisor([till]))
    with closing(begin(tree, path, "toil", diary)):
        tree.close()
    log = operator_log.tail(tree.directory)
    assert re.findall(r"(\S+) \(pid \d+\) was asked .* not stop within 0.2 s", log) == [path]


def test_a_process_that_is_frozen_in_a_call_is_not_waited_for(hasty, diary):
    tree = hasty(Child("a", Till))
    pid = tree.pid("a")
    with closing(begin(tree, "a", "toil", diary)), ThreadPoolExecutor(1) as thread:
        thread.submit(tree.terminate_child, "a")
        wait_until(lambda: child(tree, "a").status == "stopping")
        os.kill(pid, signal.SIGSTOP)
    assert "did not stop within 1 s" in operator_log.tail(tree.directory)


def test_a_call_is_not_waited_for_while_it_needs_a_server_that_has_stopped(hasty, diary):
    tree = hasty(Family("f", Till), Child("b", Diarist, (diary, "b")))
    os.unlink(diary)
    with closing(begin(tree, "f/ann", "call_when_stopped", diary, "b")):
        tree.close()
    assert "did not stop within 1 s" in operator_log.tail(tree.directory)


def test_a_call_may_finish_while_it_waits_for_a_slow_server(hasty, diary):
    class Front(Till):
        def buy(self, diary):
            note(f"{diary}.front", "ran")
            self.relay("till", "charge", diary, 2 * SHUTDOWN)
            note(f"{diary}.front", "done")

    tree = hasty(Child("till", Till), Child("front", Front))
    with closing(begin(tree, "front", "buy", diary)):
        tree.close()
    assert notes(f"{diary}.front") == ["ran", "done"]
