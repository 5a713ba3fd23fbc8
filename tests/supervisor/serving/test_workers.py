"""A thread that an earlier call has left behind makes calls while another call runs."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from supervisor.calls import once
from supervisor.errors import DiskError, Diverged, NotRunning
from supervisor.server import Server
from supervisor.tree import Child, Supervisor
from tests.banking import Account, pause
from tests.helpers import wait_until
from tests.servers import note, notes


class Boss(Server):
    worker = None

    def dismiss(self):
        self.worker = None

    def hire(self):
        self.worker = ThreadPoolExecutor(1)
        self.worker.submit(int).result()

    def ping(self):
        pass

    def work(self, target, diary):
        if not Path(diary).exists():
            (self.worker or ThreadPoolExecutor(1)).submit(self.tree.proxy(target).ping)
            pause(diary)
        return "done"

    def order_work(self, target, diary):
        return self.tree.proxy("boss").work(target, diary)

    def move(self, diary):
        self.tree.proxy("payer").withdraw(30)
        try:
            self.tree.proxy("payee").deposit(30)
        finally:
            error = self.worker.submit(self.tree.proxy("a").ping).exception()
            note(diary, error and f"{type(error).__name__}, maybe applied: {error.maybe_applied}")


@pytest.fixture
def tree(supervised):
    accounts = [Child(name, Account) for name in ("payer", "payee")]
    tree = supervised(Supervisor([Child("a", Boss), Child("boss", Boss), *accounts]))
    tree.proxy("boss").hire()
    return tree


def kill_amid_a_ping(tree, faults, diary, target):
    pending, thread = tree.directory / "boss.pending", ThreadPoolExecutor(1)
    call = thread.submit(tree.proxy("a").order_work, target, diary)
    wait_until(lambda: notes(diary) and pending.exists() and '"ping"' in pending.read_text())
    faults.kill(tree, "boss")
    return call


@pytest.mark.parametrize("target", ["boss", "a"])
def test_a_rerun_does_not_wait_for_the_busy_target_of_a_workers_call(tree, faults, diary, target):
    call = kill_amid_a_ping(tree, faults, diary, target)
    assert (call.result(timeout=20), tree.dead_letters()) == ("done", [])


@pytest.mark.parametrize("target", ["boss", "a"])
def test_nor_for_that_of_its_own_threads_call_which_it_leaves_out(tree, faults, diary, target):
    tree.proxy("boss").dismiss()
    call = kill_amid_a_ping(tree, faults, diary, target)
    assert isinstance(call.exception(timeout=20), Diverged)


def test_a_worker_can_catch_the_error_of_another_calls_full_disk(tree, faults, diary):
    tree.proxy("payer").deposit(30)
    with faults.disk_full(tree.proxy("payee")), pytest.raises(DiskError):
        tree.proxy("boss").move(diary)
    assert notes(diary)[0] == "DiskError, maybe applied: False"


def test_in_a_rerun_that_error_does_not_deny_what_an_earlier_run_has_sent(tree, faults, diary):
    boss = tree.proxy("boss")
    tree.proxy("payer").deposit(30), tree.terminate_child("payee")
    with once("move"), pytest.raises(NotRunning):
        boss.move(diary)
    tree.restart_child("payee"), boss.hire()
    with faults.disk_full(tree.proxy("payee")), once("move"), pytest.raises(DiskError):
        boss.move(diary)
    assert notes(diary)[:2] == ["None", "DiskError, maybe applied: True"]
