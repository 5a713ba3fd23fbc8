"""A method that calls other servers comes out as if nothing had died."""

import os
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from supervisor._os import files
from supervisor.errors import DiskError, Diverged, Unanswered, UnknownChild
from supervisor.server import Refusal
from supervisor.tree import Child, Supervisor, this_tree
from tests.banking import Account, Bank, Frozen, Memo, Payroll, die_once, pause, some_names
from tests.cases import around_the_commit
from tests.helpers import child, let_pass, raw_call, raw_mailbox, wait_until
from tests.servers import note, notes


@pytest.fixture
def preload():
    return ["tests.banking", "supervisor.tree"]


@pytest.fixture
def spec():
    """The bank starts first, so it must not wait for the accounts before it is ready."""
    return Supervisor([Child("bank", Bank), Child("ann", Account), Child("bob", Account)])


@pytest.fixture
def bank(tree):
    tree.proxy("ann").deposit(100)
    return tree.proxy("bank", Bank)


def balances(tree):
    return tree.proxy("ann").balance(), tree.proxy("bob").balance()


def letters(tree):
    return tree.dead_letters()


def abandon(bank, diary, *args):
    """Leave a transfer of 80 between its withdrawal and its deposit, with no caller."""
    mailbox = raw_mailbox(bank)
    mailbox.send(raw_call("transfer", 80, diary, *args))
    wait_until(lambda: notes(diary))
    mailbox.close()


def test_a_transfer_survives_a_death_around_each_inner_call(tree, bank, faults, inner_crash_point):
    with faults.crash_at(bank, inner_crash_point):
        assert bank.transfer(80) == 1
    assert (balances(tree), child(tree, "bank").restarts) == ((20, 80), 3)


@around_the_commit
def test_a_transfer_survives_a_death_around_its_own_record(tree, bank, faults, crash_point):
    with faults.crash_at(bank, crash_point):
        assert bank.transfer(80) == 1
    assert (balances(tree), bank.count()) == ((20, 80), 1)


def test_a_refusal_stays_one_though_its_cause_has_gone(tree, bank, diary, faults):
    def pay_or_refund(ann, bob):
        ann.withdraw(80)
        try:
            bob.deposit(80)
        except Frozen:
            ann.deposit(80)
        pause(diary)

    tree.proxy("bob").freeze(True)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(bank.run, pay_or_refund)
        wait_until(lambda: notes(diary))
        tree.proxy("bob").freeze(False)
        faults.kill(bank)
        note(diary, "go")
        call.result()
    assert balances(tree) == (100, 0)


def test_a_call_is_finished_before_any_other_though_its_caller_is_dead(tree, bank, diary, faults):
    abandon(bank, diary)
    faults.kill(bank)
    note(diary, "go")
    assert (bank.count(), balances(tree)) == (1, (20, 80))


def test_a_call_is_finished_in_a_copy_made_after_everything_died(
    tree, bank, spec, diary, faults, supervised, tmp_path
):
    abandon(bank, diary)
    faults.kill(tree)
    tree.close()
    note(diary, "go")
    shutil.copytree(tree.directory, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    copy = supervised(spec, tmp_path / "copy")
    wait_until(lambda: balances(copy) == (20, 80))


@pytest.mark.parametrize("error", [Refusal, KeyError])
def test_a_resend_gets_the_error_of_a_call_that_took_effect(tree, bank, diary, faults, error):
    def withdraw_then_raise(ann, bob):
        ann.withdraw(1)
        note(diary, "ran")
        raise error("too late")

    with faults.crash_at(bank, "after_sync"), pytest.raises(error, match="too late"):
        bank.run(withdraw_then_raise)
    assert (balances(tree), notes(diary)) == ((99, 0), ["ran"])
    assert len(letters(tree)) == (error is KeyError)


def test_a_reply_that_cannot_be_stored_is_given_once_and_never_made_again(tree, bank, faults):
    def withdraw(ann, bob):
        ann.withdraw(1)
        return 1j

    assert bank.run(withdraw) == 1j
    with faults.crash_at(bank, "after_sync"), pytest.raises(Unanswered, match="not be stored"):
        bank.run(withdraw)
    assert balances(tree) == (98, 0)


@pytest.mark.parametrize(
    "rerun",
    [
        lambda ann, bob: None,
        lambda ann, bob: ann.withdraw(2),
        lambda ann, bob: ann.withdraw(1000),
        lambda ann, bob: (bob.deposit(1), ann.withdraw(1)),
        lambda ann, bob: (bob.deposit(5), ann.withdraw(1), bob.deposit(1)),
    ],
    ids=["omits", "changes", "is refused", "reorders", "inserts"],
)
def test_a_rerun_that_differs_diverges_and_changes_nothing_more(tree, bank, diary, rerun):
    def fickle(ann, bob):
        if Path(diary).exists():
            return rerun(ann, bob)
        ann.withdraw(1), bob.deposit(1), die_once(diary)

    with pytest.raises(Diverged, match="may have taken effect"):
        bank.run(fickle)
    assert balances(tree) == (99, 1)
    assert [letter.cause[:8] for letter in letters(tree)] == ["Diverged"]
    assert child(tree, "bank").restarts == 1


def test_a_read_with_other_arguments_is_asked_afresh(supervised, diary):
    class Clock(Account):
        def echo(self, value):
            return value

    def stamp(ann, bob):
        assert ann.echo(now := time.time()) == now
        return bob.deposit(1), die_once(diary)

    tree = supervised(Supervisor([Child("bank", Bank), Child("ann", Clock), Child("bob", Account)]))
    bank = tree.proxy("bank")
    assert bank.run(stamp) == (1, None)


@pytest.mark.parametrize("changes", [False, True])
def test_an_answer_that_could_not_be_stored_must_come_again(tree, bank, diary, faults, changes):
    def read_then_pay(ann, bob):
        return ann.statement(), bob.deposit(1), pause(diary)

    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(bank.run, read_then_pay)
        wait_until(lambda: notes(diary))
        tree.proxy("ann").deposit(int(changes))
        faults.kill(bank)
        note(diary, "go")
        assert isinstance(call.exception(), Diverged) if changes else call.result()[0] == 100
    assert tree.proxy("bob").balance() == 1


def test_arguments_that_the_method_changes_are_stored_as_they_came(supervised, faults):
    class Popper(Bank):
        def pay(self, amounts):
            while amounts:
                self.tree.proxy("bob").deposit(amounts.pop())

    tree = supervised(Supervisor([Child("bank", Popper), Child("bob", Account)]))
    with faults.crash_at(bank := tree.proxy("bank"), "after_inner_call"):
        bank.pay([1, 20, 300])
    assert tree.proxy("bob").balance() == 321


def test_a_call_that_is_never_resent_becomes_a_dead_letter(supervised, spec, diary, faults):
    tree = supervised(spec, timeout=1)
    tree.proxy("ann").deposit(100)
    abandon(bank := tree.proxy("bank"), diary, 1j)
    faults.kill(bank)
    assert (bank.count(), balances(tree)) == (0, (20, 0))
    [letter] = letters(tree)
    assert (letter.method, letter.args) == ("transfer", None)
    assert "not sent again" in letter.cause


@pytest.mark.parametrize(("how", "cause"), [("kills", "died each time"), ("hangs", "progress()")])
def test_a_call_that_cannot_finish_becomes_a_dead_letter(supervised, diary, how, cause):
    class Doomed(Bank):
        def pay(self):
            self.tree.proxy("bob").deposit(1)
            note(diary, "ran")
            os.kill(os.getpid(), signal.SIGKILL) if how == "kills" else time.sleep(600)

    tree = supervised(Supervisor([Child("bank", Doomed), Child("bob", Account)]), timeout=0.5)
    with pytest.raises(Unanswered):
        tree.proxy("bank").pay()
    assert (tree.proxy("bank").count(), tree.proxy("bob").balance()) == (0, 1)
    assert [cause in letter.cause for letter in letters(tree)] == [True]
    assert how == "kills" or notes(diary) == ["ran"]


@pytest.mark.parametrize("victim", ["", "bob"])
def test_a_server_that_the_call_waits_for_gets_in_while_it_starts(
    supervised, diary, faults, victim
):
    class Curious(Account):
        def on_start(self):
            note(f"{diary}.seen", self.tree.proxy("bank").count())

    tree = supervised(
        Supervisor([Child("bank", Bank), Child("ann", Account), Child("bob", Curious)])
    )
    tree.proxy("ann").deposit(100)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(tree.proxy("bank").transfer, 80, diary)
        wait_until(lambda: notes(diary))
        faults.kill(tree, victim)
        note(diary, "go")
        assert call.result() == 1
    assert (balances(tree), notes(f"{diary}.seen")) == ((20, 80), ["0", "0"])


def test_calls_that_only_read_grow_no_log_and_work_on_a_full_disk(tree, bank, faults):
    before = (tree.directory / "bank.jsonl").read_bytes()
    assert bank.run(lambda ann, bob: ann.balance()) == 100
    with faults.disk_full(bank):
        assert bank.run(lambda ann, bob: ann.balance()) == 100
        with pytest.raises(DiskError, match="did not take effect"):
            bank.transfer(80)
    assert (balances(tree), (tree.directory / "bank.jsonl").read_bytes()) == ((100, 0), before)


def test_a_call_that_meets_a_full_disk_halfway_is_finished_once_there_is_room(
    tree, bank, diary, faults
):
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(bank.transfer, 80, diary)
        wait_until(lambda: notes(diary))
        with faults.disk_full(bank):
            note(diary, "go")
            with pytest.raises(DiskError, match="may have taken effect"):
                call.result()
            assert (bank.count(), balances(tree)) == (0, (20, 0))
            with pytest.raises(DiskError, match="did not take effect"):
                bank.transfer(1)
    assert (bank.count(), balances(tree)) == (1, (20, 80))


def test_a_refused_call_is_not_run_after_a_restart(tree, bank, faults):
    with pytest.raises(Refusal):
        bank.run(lambda ann, bob: ann.withdraw(500))
    with pytest.raises(Refusal):
        bank.transfer(500)
    tree.proxy("ann").deposit(400)
    faults.kill(bank)
    assert (bank.count(), balances(tree)) == (0, (500, 0))


def copy_at_each_sync(ann, bob, file, copy):
    sync = files.sync

    def sync_and_copy(fd):
        sync(fd)
        if file.exists() and os.path.samestat(os.fstat(fd), file.stat()):
            shutil.copy(file, copy)

    files.sync = sync_and_copy


@pytest.fixture
def cut_power(tree, bank, spec, supervised, faults, tmp_path):
    """Kills the tree, and opens it again with the bank's pending file as it was last synced."""
    pending, synced = tree.directory / "bank.pending", tmp_path / "synced"
    synced.touch()
    bank.run(copy_at_each_sync, pending, synced)

    def cut():
        faults.kill(tree), tree.close()
        shutil.copy(synced, pending)
        return supervised(spec, tree.directory)

    return cut


def test_a_call_is_finished_after_a_power_cut_halfway(bank, diary, cut_power):
    abandon(bank, diary)
    tree = cut_power()
    note(diary, "go")
    assert (tree.proxy("bank").count(), balances(tree)) == (1, (20, 80))


def test_a_refused_call_is_not_run_after_a_power_cut(tree, bank, cut_power):
    with pytest.raises(Refusal):
        bank.transfer(500)
    tree.proxy("ann").deposit(400)
    tree = cut_power()
    assert (tree.proxy("bank").count(), balances(tree)) == (0, (500, 0))


def test_a_rerun_meets_the_children_as_its_orders_first_found_them(tree, bank, diary):
    def hire_and_fire(ann, bob):
        tree = this_tree()
        tree.start_child(Child("temp", Account))
        cents = tree.proxy("temp").deposit(5)
        tree.terminate_child("temp")
        return cents, die_once(diary)

    assert bank.run(hire_and_fire) == (5, None)


def test_a_deadly_call_is_given_up_though_each_rerun_asks_a_read_again(supervised):
    class Doomed(Bank):
        def pay(self):
            self.tree.proxy("bob").deposit(1), self.tree.proxy("bob").statement()
            os.kill(os.getpid(), signal.SIGKILL)

    tree = supervised(Supervisor([Child("bank", Doomed), Child("bob", Account)]), timeout=0.5)
    with pytest.raises(Unanswered):
        tree.proxy("bank").pay()
    assert wait_until(lambda: letters(tree))[0].method == "pay"


def test_calls_from_threads_that_a_method_starts_are_not_repeated(tree, bank, diary):
    def fan_out(ann, bob):
        with ThreadPoolExecutor(3) as threads:
            replies = sorted(threads.map(bob.deposit, [10, 10, 10]))
        return replies, die_once(diary)

    assert bank.run(fan_out) == ([10, 20, 30], None)
    assert balances(tree) == (100, 30)


def test_a_rerun_finds_a_child_missing_where_the_first_run_did(tree, bank, diary):
    def get_or_create(ann, bob):
        try:
            this_tree().proxy("cy")
        except UnknownChild:
            this_tree().start_child(Child("cy", Account))
        ann.withdraw(80), die_once(diary), this_tree().proxy("cy").deposit(80)

    bank.run(get_or_create)
    assert tree.proxy("cy").balance() == 80


def test_arguments_differ_even_where_their_repr_does_not(tree, bank, diary):
    def pay(ann, bob):
        ann.attach(Memo(os.getpid())), die_once(diary)

    with pytest.raises(Diverged):
        bank.run(pay)


def test_a_set_is_in_the_same_order_under_a_new_root(supervised, spec):
    def order(*_):
        return list({f"name {number}" for number in range(20)})

    with supervised(spec) as tree:
        first = tree.proxy("bank").run(order)
    assert supervised(spec, tree.directory).proxy("bank").run(order) == first


def test_a_rerun_waits_for_an_added_child_to_be_added_again(supervised, diary, faults):
    spec = Supervisor([Child("bank", Bank), Child("ann", Account)])
    with supervised(spec) as tree:
        tree.start_child(Child("bob", Account)), tree.proxy("ann").deposit(100)
        abandon(tree.proxy("bank"), diary)
        faults.kill(tree)
    tree = supervised(spec, tree.directory)
    wait_until(lambda: notes(diary) == ["paused"] * 2)
    note(diary, "go")
    let_pass(0.3)
    tree.start_child(Child("bob", Account))
    assert (tree.proxy("bank").count(), balances(tree)) == (1, (20, 80))


@pytest.fixture
def payroll(supervised):
    return supervised(Supervisor([Child(name, Payroll) for name in ("bank", "ann", "bob")]))


@pytest.mark.parametrize(
    "args", [(some_names(),), (frozenset(some_names()),), ()], ids=["set", "frozenset", "an answer"]
)
def test_a_rerun_meets_a_set_in_the_order_of_the_first_run(payroll, faults, diary, args):
    mailbox = raw_mailbox(bank := payroll.proxy("bank"))
    mailbox.send(raw_call("pay_all", diary, *args))
    wait_until(lambda: notes(diary))
    mailbox.close(), faults.kill(bank), note(diary, "go"), bank.balance()
    first, second = notes(f"{diary}.orders")
    assert first == second


def test_a_call_that_only_reads_gets_an_answer_though_what_it_read_has_changed(
    payroll, diary, faults
):
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(payroll.proxy("bank").look_twice, diary)
        wait_until(lambda: notes(diary))
        payroll.proxy("ann").deposit(5)
        faults.kill(payroll, "bank")
        note(diary, "go")
        assert call.result() == (Counter(cents=5), None)
    assert letters(payroll) == []


def test_calls_from_threads_are_finished_though_the_caller_is_dead(supervised, diary, faults):
    class Fan(Bank):
        def pay(self, diary):
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self.tree.proxy("bob").deposit, 1).result()
                pause(diary)
                thread.submit(self.tree.proxy("bob").deposit, 20).result()

    tree = supervised(Supervisor([Child("bank", Fan), Child("bob", Account)]))
    mailbox = raw_mailbox(bank := tree.proxy("bank"))
    mailbox.send(raw_call("pay", diary))
    wait_until(lambda: notes(diary))
    mailbox.close(), faults.kill(bank), note(diary, "go")
    assert (bank.count(), tree.proxy("bob").balance()) == (0, 21)
