"""A child ends as a Python process does. These tests also pin what that relies on in CPython."""

import atexit
import logging.handlers
import multiprocessing
import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from supervisor.server import Server
from supervisor.tree import Child, Supervisor
from tests.helpers import child, wait_until
from tests.servers import note, notes, wait_for_ever

KEPT = []
ALL = ["finalizer", "atexit", "logged"]


def leave_work(diary):
    KEPT.append(executor := ThreadPoolExecutor(1))
    executor.submit(int).result()
    file = logging.FileHandler(diary)
    KEPT.append(buffer := logging.handlers.MemoryHandler(100, target=file))
    buffer.handle(logging.makeLogRecord({"msg": "logged", "levelno": logging.INFO}))
    atexit.register(note, diary, "atexit")
    weakref.finalize(executor, note, diary, "finalizer")


class Busy(Server):
    def leave(self, diary):
        leave_work(diary)

    def linger(self):
        threading.Thread(target=wait_for_ever).start()


def last_exit(supervised, function, **options):
    spec = Supervisor([Child("f", function, restart="transient", shutdown=0.5)])
    tree = supervised(spec, **options)
    return wait_until(lambda: child(tree, "f").last_exit)


@pytest.mark.parametrize("end", [int, sys.exit])
def test_a_function_that_is_done(supervised, diary, end):
    assert last_exit(supervised, lambda: (leave_work(diary), end())) == "exited with code 0"
    assert notes(diary) == ALL


def test_a_function_that_is_stopped_does_not_wait_for_its_threads(supervised, diary):
    def work():
        leave_work(diary)
        threading.Thread(target=wait_for_ever).start()
        note(diary, "up")
        wait_for_ever()

    with supervised(Supervisor([Child("f", work)])):
        wait_until(lambda: notes(diary))
    assert notes(diary) == ["up", *ALL]


def test_an_exit_handler_that_hangs_does_not_hide_a_crash(supervised):
    assert "ZeroDivision" in last_exit(supervised, lambda: (atexit.register(wait_for_ever), 1 / 0))


def test_a_server_that_is_stopped(supervised, diary):
    with supervised(Supervisor([Child("s", Busy)])) as tree:
        tree.proxy("s").leave(diary)
    assert notes(diary) == ALL


def test_a_servers_thread_holds_up_a_stop_only_for_shutdown(supervised):
    tree = supervised(Supervisor([Child("s", Busy, shutdown=0.2)]))
    tree.proxy("s").linger()
    tree.terminate_child("s")
    assert "did not stop within 0.2 s" in child(tree, "s").last_exit


def test_the_roots_exit_handlers_are_not_run(supervised, diary, tmp_path, monkeypatch):
    (tmp_path / "early.py").write_text(
        "import atexit, weakref; from tests.servers import note\n"
        f"atexit.register(note, {diary!r}, 'root'); weakref.finalize(note, note, {diary!r}, 'root')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    last_exit(supervised, lambda: leave_work(diary), preload=["early"])
    assert notes(diary) == ALL


def test_forks_die_of_sigterm_however_early_it_comes(supervised, diary):
    def work():
        codes = set()
        for _ in range(100):
            if not (pid := os.fork()):
                wait_for_ever()
            os.kill(pid, signal.SIGTERM)
            codes.add(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        for _ in range(40):
            with multiprocessing.get_context("fork").Pool(3) as pool:
                pool.map(abs, [1])
        note(diary, str(codes))

    assert last_exit(supervised, work) == "exited with code 0"
    assert notes(diary) == ["{-15}"]


def test_a_child_may_choose_its_start_method(supervised):
    def work():
        multiprocessing.set_start_method("spawn")
        with multiprocessing.Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]

    assert last_exit(supervised, work) == "exited with code 0"
