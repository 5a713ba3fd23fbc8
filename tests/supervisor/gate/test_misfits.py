"""What the gate refuses, and how it says so."""

import json
import os
import pty
import subprocess
import sys

import pytest

from supervisor._calling import gate
from supervisor._core import records
from supervisor._store.pending import Intent, Pending, PendingFile
from supervisor.calls import once
from supervisor.errors import StartError
from tests.conftest import ROOT

RENAMED_FIELD = ("    cents: int", "    amount: int"), ("event.cents", "event.amount")
DATED = ("    cents: int", "    cents: int\n    at: datetime = field(default_factory=datetime.now)")
RENAMED_METHOD = ("def renew(", "def extend(")
RENAMED_CLASS = ("Plan", "Tariff")


@pytest.fixture
def shop(release, supervised, data):
    tree = supervised(release(), data)
    for name in "ann", "Bob B", "cy":
        customer = tree.proxy(f"customers/{name}")
        customer.pay(5), customer.subscribe()
    return tree


def check(release, data, *options, **streams):
    command = [sys.executable, "-m", "supervisor", "check", data, "--against", "shop:SPEC"]
    streams = streams or {"capture_output": True, "text": True}
    env = os.environ | {"PYTHONPATH": str(ROOT)}  # The shop imports from the tests.
    return subprocess.run([*command, *options], cwd=release.folder, env=env, timeout=60, **streams)


def causes(spec, data):
    return gate.check(spec.to_spec(), data).lines()


def test_a_misfit_is_refused_and_the_old_processes_serve_on(shop, release, supervised, data):
    pids = shop.pid(), shop.pid("customers/ann")
    for changes, words in [
        (RENAMED_FIELD, r"'customers/.*__upgrade__.*record 1; 3 cases in 3 servers"),
        ([DATED], r"Paid.*__upgrade__"),
        ([RENAMED_METHOD], r'has a timer.*@formerly\("renew"\).*record 2; 3 cases'),
        ([RENAMED_CLASS], r"has a timer.*Plan.*formerly"),
    ]:
        with pytest.raises(StartError, match=words):
            supervised(release(*changes), data, replace=True)
    assert (shop.pid(), shop.pid("customers/ann")) == pids
    assert shop.proxy("customers/ann").pay(1) == 6


def test_with_the_cures_all_goes_on_and_a_rollback_is_refused(shop, release, supervised, data):
    upgrade = "Paid.__upgrade__ = staticmethod(lambda fields: {'amount': fields['cents']})"
    new = release(
        *RENAMED_FIELD,
        ("def renew(", "@formerly('renew')\n    def extend("),
        ('Child("mail", Mail, ("mail",))', 'Child("post", Mail, ("mail",), formerly="mail")'),
        ('"customers", Customer', '"clients", Customer, formerly="customers"'),
        more=upgrade,
    )
    assert gate.check(new.to_spec(), data)[:2] == (4, [])
    tree = supervised(new, data, replace=True)
    assert tree.proxy("clients/ann").pay(1) == 6
    with pytest.raises(StartError, match=r"'clients/ann' cannot start.*amount.*record 3"):
        supervised(release(('"customers"', '"clients"')), data, replace=True)
    assert tree.proxy("clients/ann").pay(1) == 7


def test_every_cause_is_told_once(shop, release, data):
    with once("k"):
        shop.proxy("mail").choose("gold")
    found = causes(release(*RENAMED_FIELD, RENAMED_METHOD, RENAMED_CLASS), data)
    words = "__upgrade__", "'mail' could not answer choose()", "arguments of renew()", "no method"
    assert [[word in line for line in found].count(True) for word in words] == [1] * len(found)
    (unbound,) = causes(release(("self, plan", "self, plan, months")), data)
    assert "Mail.renew() does not take the stored arguments" in unbound
    unlisted = 'Child("mail", Mail, ("mail",)), ', ""
    dropped, lost = causes(release(unlisted), data)
    assert "no longer listed" in dropped and "there is no server at 'mail'" in lost
    assert causes(release(unlisted, more="OPTIONS['retired'] = ['mail']"), data) == []


def test_an_interrupted_call_must_fit_and_a_dead_letter_is_only_named(release, data, write_log):
    def interrupt(name, call_id):
        intent = Intent(call_id, "", 0, "gone", [[], {}], [], False, name, 0, None, None, "")
        (file := PendingFile(f"{data}/customers/{name}.pending")).note(
            Pending(intent), None, sync=False
        )
        file.close()

    letter = {"id": "x", "to": "mail", "method": "lost", "arguments": [[], {}]}
    with open(write_log("customers/ann", [1]), "ab") as log:
        log.write(records.encode(2, 1.0, "", [], "0", f',"letter":{json.dumps(letter)}'))
    interrupt("ann", "c-1")  # It has its record, and so has ended.
    verdict = gate.check((spec := release()).to_spec(), data)
    (line,) = verdict.lines()
    assert line.startswith("note: 'customers/ann' has a dead letter") and not verdict.error()
    interrupt("new", "c-1")  # Its first call: it has no log yet.
    assert causes(spec, data)[0].startswith("'customers/new' has an interrupted call")


def test_a_members_damage_is_named_and_a_later_format_is_refused(release, data, write_log):
    log = write_log("customers/ann", [1, 2])
    log.write_bytes(log.read_bytes().replace(b"[1]", b"[7]"))
    verdict = gate.check((spec := release()).to_spec(), data)
    assert not verdict.error() and "supervisor repair" in verdict.lines()[0]
    log = write_log("customers/bob", [])
    log.write_bytes(records.upgrade_header(log.read_bytes(), 9))
    assert "'customers/bob' cannot start: LogTooNew" in str(
        gate.check(spec.to_spec(), data).error()
    )


def test_a_record_written_behind_the_gate_fails_loudly(release, supervised, data, write_log):
    write_log("customers/ann", [1])
    tree = supervised(release(), data)
    # Listed servers are replayed after families, so this comes too late to be checked.
    late = """
        def write_late(self, name):
            from supervisor._core import records
            if not (mark := HERE / "written").exists():
                mark.touch()
                with open(HERE / "data/customers/ann.jsonl", "ab") as log:
                    log.write(records.encode(2, 1.0, "c-2", ['"text"'], "0"))
        Mail.__init__ = write_late
    """
    supervised(release(more=late), data, replace=True)
    with pytest.raises(StartError, match="record 2"):
        tree.proxy("customers/ann").pay(1)


def test_check_changes_nothing_beside_a_tree_or_in_a_copy(shop, release, data, files, faults):
    root, spec = shop.pid(), release(*RENAMED_FIELD, more="print('loaded')")
    report = check(release, data, "--json")
    (misfit,) = json.loads(report.stdout)["misfits"]
    assert (report.returncode, misfit["servers"], misfit["record"], shop.pid()) == (1, 3, 1, root)
    shop.close()
    subprocess.run(["rm", "-r", data / ".supervisor", data / "supervisor.log"], check=True)
    before = files()
    with pytest.raises(AssertionError, match="__upgrade__"):
        faults.assert_opens(spec, data)
    faults.assert_opens(spec := release(), data)
    report = check(release, data)
    assert (report.returncode, report.stdout) == (0, "Logs replayed: 4. shop:SPEC fits.\n")
    assert files() == before
    with pytest.raises(AssertionError, match="holds no logs"):
        faults.assert_opens(spec, data / "typo")


def test_progress_is_shown_on_a_terminal(release, data, write_log):
    write_log("customers/ann", [1])
    release(more="Customer.apply = lambda *_: time.sleep(0.8)")
    screen, terminal = pty.openpty()
    assert check(release, data, stderr=terminal).returncode == 0
    os.close(terminal)
    with open(screen, "rb", 0) as shown:
        assert b"the gate has replayed 0 logs, and is at 'customers'" in shown.read(4096)
