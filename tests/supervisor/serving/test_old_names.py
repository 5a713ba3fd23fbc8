"""New code over what old code stored, and called by programs that still run the old."""

import importlib
import sys

import pytest

from supervisor._core.records import seal, to_json
from supervisor._store.paths import digest
from supervisor.calls import once
from supervisor.errors import KeyReused, NotRunning, StartError
from supervisor.testing.processes import wait_until
from supervisor.tree import Child, Supervisor
from tests.helpers import log_lines

COMMON = """
import os, threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import NamedTuple
from supervisor.server import Refusal, Server, cast, cast_after, formerly

class Ledger(Server):
    def __init__(self): self.events = []
    def apply(self, event): self.events.append(event)
    def seen(self): return [getattr(event, "cents", event) for event in self.events]
    def echo(self, value): return repr(value), value
"""
TELLER = """
class Teller(Ledger):
    def later(self, seconds, amount):
        cast_after(seconds, self.tree.proxy(TILL).PAY, PAID(amount))
    def remind(self, seconds): cast_after(seconds, self.note, "reminded")
    def note(self, text): self.emit(text)
    def move(self, hold=""):
        till = self.tree.proxy(TILL)
        till.PAY(PAID(1))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(till.PAY, PAID(2)).result()
        if hold and not os.path.exists(hold):
            open(hold, "w").close()
            threading.Event().wait()
        self.tree.proxy("last").PAY(PAID(3))
        self.emit("moved")
"""
OLD = """
@dataclass(frozen=True, slots=True)
class Paid:
    amount: int
class Span(NamedTuple):
    start: int
    end: int
class Level(Enum):
    LOW = 1
    HIGH = 2
@dataclass
class Note:
    text: str
class Broke(Refusal): pass
class Till(Ledger):
    def pay(self, paid): self.emit(paid); return len(self.events)
    def tip(self, amount): self.emit(amount); return len(self.events)
    def refuse(self): raise Broke("no")
""" + TELLER.replace("PAY", "pay").replace("PAID", "Paid")
NEW = """
@formerly("Paid")
@dataclass(frozen=True, slots=True)
class Payment:
    cents: int
    currency: str = "EUR"
    @staticmethod
    def __upgrade__(fields):
        return {"cents": fields["amount"]}
class Span(NamedTuple):
    end: int
    start: int
    step: int = 1
class Level(Enum):
    NONE = 1
    LOW = 2
    HIGH = 3
@dataclass
class Note:
    body: str
@formerly("Broke")
class Overdrawn(Refusal): pass
class Till(Ledger):
    @formerly("pay")
    def charge(self, payment): self.emit(payment); return len(self.events)
    def tip(self, cents, waiter=None): self.emit(cents); return len(self.events)
    def refuse(self): raise Overdrawn("no")
""" + TELLER.replace("PAY", "charge").replace("PAID", "Payment")


@pytest.fixture
def code(tmp_path, monkeypatch):
    """Writes the module that new processes import, and by default imports it here too."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(source, till="till", load=True):
        (tmp_path / "till_code.py").write_text(f"{COMMON}TILL = {till!r}\n{source}")
        if load:
            sys.modules.pop("till_code", None)
            importlib.invalidate_caches()
        return importlib.import_module("till_code")

    yield write
    sys.modules.pop("till_code", None)


def one(module):
    return Supervisor([Child("till", module.Till)])


def three(module):
    moved = module.TILL != "till"
    return Supervisor(
        [
            Child(module.TILL, module.Till, formerly=["till"] * moved),
            Child("last", module.Till),
            Child("clerk" if moved else "teller", module.Teller, formerly=["teller"] * moved),
        ]
    )


@pytest.fixture
def paid(code, supervised):
    """The directory of a till that has taken a payment and a tip, each under a key."""
    old = code(OLD)
    with supervised(one(old)) as tree:
        with once("a"):
            tree.proxy("till").pay(old.Paid(500))
        with once("b"):
            tree.proxy("till").tip(7)
    return tree.directory


def test_events_and_keys_outlast_renamed_classes_fields_methods_and_parameters(
    paid, code, supervised
):
    new = code(NEW)
    till = supervised(one(new), paid).proxy("till", new.Till)
    with once("a"):
        assert till.charge(new.Payment(500)) == till.pay(payment=new.Payment(500)) == 1
        with pytest.raises(KeyReused, match="other arguments"):
            till.charge(new.Payment(500, "USD"))
    with once("b"):
        assert till.tip(7) == till.tip(cents=7, waiter=None) == 2
    assert till.seen() == [500, 7]


def test_the_key_of_a_lost_method_is_refused_wherever_it_has_no_record(paid, code, supervised):
    new = code(NEW.replace('@formerly("pay")', ""))
    till = supervised(one(new), paid).proxy("till")
    with once("a"), pytest.raises(KeyReused, match=r'@formerly\("pay"\)'):
        till.charge(new.Payment(500))
    with once("b"):  # Its method still exists, so any other may use it.
        assert (till.tip(7), till.charge(new.Payment(1))) == (2, 3)


def test_a_digest_from_format_2_fits_under_new_names(paid, code, supervised):
    log = paid / "till.jsonl"
    record = log_lines(log)[1]
    record["key"][1] = digest('[[], {"paid": {"$Paid": {"amount": 500}}}]')
    del record["crc"]
    log.write_bytes(log.read_bytes().splitlines(True)[0] + seal(to_json(record)[:-1]))
    source = OLD.replace("Paid", "Bill").replace("@dataclass(", '@formerly("Paid")\n@dataclass(')
    new = code(source.replace("def pay", '@formerly("pay")\n    def charge'))
    with once("a"):
        assert supervised(one(new), paid).proxy("till").charge(new.Bill(500)) == 1


def test_a_new_field_is_not_filled_from_the_clock(paid, code, supervised):
    dated = "amount: int\n    at: datetime = field(default_factory=datetime.now)"
    with pytest.raises(StartError, match=r"Paid\.at is not stored.*__upgrade__"):
        supervised(one(code(OLD.replace("amount: int", dated))), paid)


def test_a_program_that_was_not_updated_is_understood_or_refused(code, supervised):
    old = code(OLD)
    code(NEW, load=False)
    till = supervised(one(old)).proxy("till", old.Till)
    assert (till.pay(old.Paid(5)), till.seen()) == (1, [5])
    assert till.echo(old.Span(1, 9)) == ("Span(end=9, start=1, step=1)", old.Span(1, 9))
    assert till.echo({old.Level.LOW}) == ("{<Level.LOW: 2>}", {old.Level.LOW})
    assert till.echo(old.Span)[1] is old.Span
    with pytest.raises(old.Broke):
        till.refuse()
    with pytest.raises(TypeError, match=r"arguments.*Note has no field 'text'.*__upgrade__"):
        till.echo(old.Note("hi"))
    with pytest.raises(TypeError, match=r"reply of echo.*Paid has no field 'cents'"):
        till.echo(old.Paid(5))


def test_timers_and_letters_follow_both_ends_to_their_new_paths(code, supervised, faults):
    with supervised(three(code(OLD))) as tree:
        teller = tree.proxy("teller")
        tree.terminate_child("till")
        for seconds, amount in (0, 1), (0, 2), (1000, 4):
            teller.later(seconds, amount)
        teller.remind(1000)
    tree = supervised(three(code(NEW, "desk")), tree.directory)
    tree.proxy("clerk").later(0, 3)
    faults.skip_time(tree, 2000)
    faults.settle(tree)
    assert (tree.proxy("desk").seen(), tree.proxy("clerk").seen()) == ([1, 2, 3, 4], ["reminded"])
    assert tree.dead_letters() == []


def test_a_timer_to_a_retired_path_becomes_a_dead_letter(code, supervised, faults):
    with supervised(three(code(OLD))) as tree:
        tree.proxy("teller").later(1000, 1)
    new = code(NEW)
    spec = Supervisor([Child("teller", new.Teller)], retired=["till", "last"])
    tree = supervised(spec, tree.directory)
    faults.skip_time(tree, 2000)
    [letter] = wait_until(tree.dead_letters)
    assert (letter.args, "retired" in letter.cause) == ((new.Payment(1),), True)
    tree.close()
    spec = Supervisor([Child("desk", new.Till, formerly="till"), *spec.children], retired=["last"])
    tree = supervised(spec, tree.directory)
    tree.retry(letter)
    assert wait_until(tree.proxy("desk").seen) == [1]


def test_an_unfinished_call_is_resumed_under_new_names(code, supervised):
    with supervised(three(code(OLD))) as tree:
        tree.terminate_child("last")
        with pytest.raises(NotRunning):
            tree.proxy("teller").move()
        tree.restart_child("last")
    tree = supervised(three(code(NEW, "desk")), tree.directory)
    [letter] = tree.dead_letters()
    tree.retry(letter)
    assert tree.dead_letters() == []
    assert [tree.proxy(path).seen() for path in ("desk", "last", "clerk")] == [
        [1, 2],
        [3],
        ["moved"],
    ]


def test_an_interrupted_call_is_rerun_under_new_names(code, supervised, tmp_path):
    old, hold = code(OLD + "    def begin(self, hold): cast(self.move, hold)"), tmp_path / "hold"
    children = [*three(old).children[:2], Child("teller", old.Teller, shutdown=0)]
    with supervised(Supervisor(children)) as tree:
        tree.proxy("teller").begin(str(hold))
        wait_until(hold.exists)
    new = code(NEW.replace("def move", '@formerly("move")\n    def shift'), "desk")
    tree = supervised(three(new), tree.directory)
    assert wait_until(tree.proxy("clerk").seen) == ["moved"]
    assert (tree.proxy("desk").seen(), tree.proxy("last").seen()) == ([1, 2], [3])
    assert tree.dead_letters() == []


def test_a_script_that_was_not_updated_sends_its_class_under_the_old_name(program, run, tmp_path):
    new = """
        from dataclasses import dataclass
        from supervisor.server import Server, formerly
        from supervisor.tree import Child, Supervisor

        @formerly("Paid")
        @dataclass
        class Payment:
            cents: int

        class Till(Server):
            @formerly("pay")
            def charge(self, payment: Payment):
                return payment == Payment(5)

        with Supervisor([Child("till", Till)]).start("data"):
            input("ready\\n")
    """
    old = """
        from dataclasses import dataclass
        from supervisor.tree import connect

        @dataclass
        class Paid:
            cents: int

        with connect("data") as tree:
            print(tree.proxy("till").pay(Paid(5)))
    """
    service = program(new)
    assert service.stdout.readline() == "ready\n"
    assert run(old) == "True"
    service.communicate("\n", timeout=30)
