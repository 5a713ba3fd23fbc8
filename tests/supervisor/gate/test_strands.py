"""Deploys that would read all the data, and yet lose state or strand work."""

import sys
from contextlib import suppress
from dataclasses import make_dataclass
from decimal import Decimal
from importlib import import_module, invalidate_caches
from types import SimpleNamespace

import pytest

from supervisor._core import compare
from supervisor._core.steps import Step
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.calls import once
from supervisor.errors import KeyReused, StartError
from supervisor.tree import Family, Supervisor
from tests.helpers import wait_until
from tests.supervisor.gate.test_misfits import causes
from tests.supervisor.gate.test_pause import SAVING


def test_a_snapshot_must_restore_the_state(release, data, write_log):
    write_log("customers/ann", [1] * 200)
    no_state = "name, 0", "name, 0\n        self.n, self.born = 0, time.time_ns()"
    assert causes(release(no_state, more=SAVING), data) == []
    counted = "self.total += event", "self.n += 1\n        self.total += event"
    [cause] = causes(release(no_state, counted, more=SAVING), data)
    assert "another self.n after restore()" in cause
    [cause] = causes(release(more=SAVING + "Customer.restore = lambda self, n: n['n']"), data)
    assert "cannot restore its own snapshot: TypeError" in cause


def interrupt(log, *steps):
    call = Pending(Intent("c", "", 9, "subscribe", [[], {}], [], False, "ann", 0, None, None, ""))
    for at, step in enumerate(steps):
        call.put(at, step)
    file = PendingFile(str(log.with_suffix(".pending")))
    file.note(call, None, sync=False)
    file.close()


def test_an_interrupted_calls_inner_calls_must_fit(release, data, write_log):
    write_log("customers/ann", [1])
    steps = Step("1", "", "mail", "renew", "0f"), Step("2", "", "added", "any", "0f")
    interrupt(data / "customers/ann.jsonl", *steps)
    assert causes(release(), data) == []
    [cause] = causes(release(("def renew(", "def extend(")), data)
    assert "inner call" in cause and '@formerly("renew")' in cause
    [cause] = causes(release(more="del CHILDREN[0]; OPTIONS['retired'] = ['mail']"), data)
    assert "keep it until that call has ended" in cause


def test_work_in_flight_is_not_retired(release, supervised, data):
    give = "Customer.give = lambda self: cast_after(3600, self.pay, 1) and None"
    give += "\nfrom supervisor.server import cast"
    give += "\nCustomer.send = lambda self: cast(self.tree.proxy('mail').pay, 4) and None"
    tree = supervised(release(more=give), data)
    tree.terminate_child("mail")
    tree.proxy("customers/ann").give(), tree.proxy("customers/ann").send()
    new = release(more="del CHILDREN[1]; OPTIONS['retired'] = ['customers']")
    with pytest.raises(StartError, match=r"'customers/ann' has an undelivered cast of pay\(\)"):
        supervised(new, data, replace=True)
    tree.restart_child("mail")
    wait_until(lambda: not causes(new, data))  # The timer is no obstacle.
    assert tree.proxy("mail").pay(0) == 4
    tree.stop()
    interrupt(data / "mail.jsonl")
    with pytest.raises(StartError, match=r"'mail' has a call of subscribe\(\) that is half"):
        supervised(release(more="del CHILDREN[0]; OPTIONS['retired'] = ['mail']"), data)


def test_a_move_holds_without_formerly(release, supervised, data, faults):
    later = "Customer.later = lambda self: cast_after(3600, self.pay, 7) and None"
    with supervised(release(more=later), data) as tree:
        tree.proxy("customers/ann").later()
    moved = '"customers", Customer', '"clients", Customer, formerly="customers"'
    supervised(release(moved), data).stop()
    renamed = '"customers"', '"clients"'
    with pytest.raises(StartError, match="'customers' has moved to 'clients'"):
        supervised(release(renamed, more="CHILDREN += [Family('customers', Customer)]"), data)
    new = release(renamed)
    assert causes(new, data) == []
    faults.skip_time(tree := supervised(new, data), 3601)
    faults.settle(tree)
    assert (tree.proxy("clients/ann").pay(0), tree.dead_letters()) == (7, [])


def test_a_key_whose_arguments_no_longer_bind_is_named(release, supervised, data):
    with supervised(release(), data) as tree, once("k"):
        tree.proxy("mail").pay(cents=5)
    new = release(("pay(self, cents)", "pay(self, amount)"), ("Paid(cents)", "Paid(amount)"))
    [cause] = causes(new, data)
    assert cause.startswith("note: 'mail' has a key") and "Mail.pay()" in cause
    with pytest.raises(KeyReused, match="no longer bind"), once("k"):
        supervised(new, data).proxy("mail").pay(amount=5)


def test_no_child_starts_on_refused_code(release, supervised, data, faults):
    tree = supervised(release(), data)
    tree.proxy("mail").pay(5)
    old = (file := release.folder / "shop.py").read_text()
    file.write_text(old.replace("cents", "pennies"))
    with pytest.raises(StartError, match="__upgrade__"):
        tree.restart()
    faults.kill(tree.proxy("mail"))
    for path in "customers/ann", "mail":
        with pytest.raises(StartError, match="put the old code back"):
            tree.proxy(path).pay(1)
    file.write_text(old)

    def totals():
        with suppress(StartError):  # A failed child is tried again after a pause.
            return [tree.proxy(path).pay(0) for path in ("customers/ann", "mail")]

    wait_until(lambda: totals() == [0, 5])


def test_assert_opens_takes_no_folder_above_or_inside_a_tree(release, supervised, data, faults):
    with supervised(spec := release(), data) as tree:
        tree.proxy("customers/ann").pay(1)
    for folder in data.parent, data / "customers":
        with pytest.raises(AssertionError, match="is not a tree's directory"):
            faults.assert_opens(spec, folder)


def test_a_refusal_stops_no_code_that_was_only_written_again(release, supervised, data):
    tree = supervised(release(), data)
    tree.proxy("mail").pay(5)
    (file := release.folder / "shop.py").write_text(file.read_text())
    with pytest.raises(StartError, match="mail"):
        Supervisor([Family("customers", sys.modules["shop"].Customer)]).start(data, replace=True)
    assert tree.proxy("customers/ann").pay(1) == 1


def test_a_refused_release_stops_no_other_that_shares_a_library(release, supervised, data):
    release()
    (library := release.folder / "shared_rates.py").write_text("")
    tree = supervised(release(more="import shared_rates"), data)
    tree.proxy("mail").pay(5)
    library.write_text("UPGRADED = True")
    with pytest.raises(StartError, match="__upgrade__"):
        release(("cents", "pennies"), more="import shared_rates").start(data, replace=True)
    assert tree.proxy("customers/ann").pay(1) == 1


PLAN = make_dataclass("Plan", ["name"], frozen=True)


@pytest.mark.parametrize(("kind", "is_alike"), [(Decimal, True), (PLAN, True), (list, False)])
def test_sharing_is_state_only_if_the_value_can_change(kind, is_alike):
    def leaves(a, b):
        return list(compare.flatten(SimpleNamespace(a=a, b=b), set(), {}))

    assert (leaves(one := kind("1"), one) == leaves(one, kind("1"))) == is_alike


def test_a_refused_edit_stops_a_child_even_if_its_class_has_moved(release, supervised, data):
    release()
    (release.folder / "own_rates.py").write_text("")
    tree = supervised(release(more="import own_rates"), data)
    tree.proxy("mail").pay(5)
    del sys.modules["own_rates"]
    folder = release.folder
    (folder / "own_rates.py").write_text("EDITED = True")
    (folder / "new_shop.py").write_text((folder / "shop.py").read_text().replace("cents", "pence"))
    del sys.modules["shop"]
    invalidate_caches()
    with pytest.raises(StartError, match="__upgrade__"):
        import_module("new_shop").SPEC.start(data, replace=True)
    with pytest.raises(StartError, match=r"refused the code in .*own_rates\.py"):
        tree.proxy("customers/ann").pay(1)
