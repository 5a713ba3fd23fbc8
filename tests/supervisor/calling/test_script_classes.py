"""A script's classes mean the same on both sides, or the error names the class."""

import sys
import textwrap
from pathlib import Path

import pytest

IMPORTS = """
import dataclasses, enum, multiprocessing, threading, typing
from supervisor.server import Refusal, Server
from supervisor.tree import Child, Supervisor
"""
CLASSES = """
class Side(enum.Enum):
    CREDIT = 1
    DEBIT = 2
    IN = 1

@dataclasses.dataclass(slots=True)
class Entry:
    side: Side

class Closed(Refusal):
    pass

class Book(Server):
    class Receipt:
        def rate(self): return RATE
    def is_credit(self, entry): return type(entry) is Entry and entry.side is Side.CREDIT
    def entry(self): return Entry(Side.DEBIT)
    def receipt(self): return self.Receipt()
    def echo(self, value): return value
    def close(self): raise Closed

RATE = 1
"""
START = """
tree = Supervisor([Child("b", Book)]).start("state")
book = tree.proxy("b")
"""
CHECK = """
assert book.is_credit(Entry(Side.CREDIT))
assert book.entry() == Entry(Side.DEBIT)
assert type(book.receipt()) is Book.Receipt
try:
    book.close()
except Closed:
    print("same")
"""
WAIT = "\ninput()\n"
TRY = """
try:
    book.is_credit(Entry(Side.CREDIT))
except TypeError as error:
    print(error)
"""


def in_main(source, runs=1):
    return f"def main():\n{textwrap.indent(source, '    ')}\n    return tree\n" + "".join(
        f"tree{n} = main()\n" for n in range(runs)
    )


@pytest.mark.parametrize("place", [str, in_main])
def test_a_second_run_joins_the_tree(program, run, place):
    source = IMPORTS + place(CLASSES + START + CHECK)
    assert program(source + WAIT).stdout.readline() == "same\n"
    assert run(source) == "same"


def test_a_cell_is_run_again(run):
    source = IMPORTS + CLASSES + START + "old = Side, Entry, Closed, Book" + CLASSES + CHECK
    assert run(source) == "same"


def test_a_class_that_has_changed_is_named(run):
    swapped = CLASSES.replace("CREDIT = 1", "CREDIT = 2").replace("DEBIT = 2", "DEBIT = 1")
    assert "class Side has (CREDIT=2" in run(IMPORTS + CLASSES + START + swapped + TRY)


def test_a_class_that_a_function_made_twice_is_named(run):
    output = run(IMPORTS + in_main(CLASSES + START + TRY, runs=2))
    assert "several classes are named main.<locals>.Entry" in output


def test_a_reply_leaves_the_callers_classes_untouched(run):
    source = """
class Maker(Book):
    def make(self):
        class Special(Book.Receipt):
            def side(self): return Side.CREDIT
        return Special()

maker = Supervisor([Child("m", Maker)]).start("state").proxy("m")
rate = Book.Receipt.rate
receipt, special = maker.receipt(), maker.make()
RATE = 2
print(Book.Receipt.rate is rate, receipt.rate(), special.rate(), special.side() is Side.CREDIT)
"""
    assert run(IMPORTS + CLASSES + source) == "True 2 2 True"


def test_a_class_that_the_server_lacks_travels_there_and_back(run):
    source = """
class Planet(enum.Enum):
    EARTH = 6, 7
    def __init__(self, mass, radius): self.mass = mass
class Guarded:
    lock = threading.Lock()
class Runner(Book):
    def run(self, function, *args): return function(*args)

book = Supervisor([Child("r", Runner)]).start("state").proxy("r")
print(book.echo(Planet.EARTH) is Planet.EARTH, book.run(lambda p: p.mass, Planet.EARTH))
try:
    book.echo(Guarded())
except TypeError as error:
    print("class Guarded" in str(error))
"""
    assert run(IMPORTS + CLASSES + source).split() == ["True", "6", "True"]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
@pytest.mark.parametrize("starter", ["parent", "worker"])
def test_a_worker_has_the_scripts_classes(run, method, starter):
    source = f"""
def start():{textwrap.indent(START, "    ")}    return book
def work(book):
    book = book or start(){textwrap.indent(CHECK, "    ")}
if __name__ == "__main__":
    book = start() if {starter == "parent"} else None
    worker = multiprocessing.get_context({method!r}).Process(target=work, args=(book,))
    worker.start(), worker.join()
"""
    assert run(IMPORTS + CLASSES + source) == "same"


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
def test_annotations_resolve_in_the_child(run, future):
    alias = "type Note = str" if sys.version_info >= (3, 12) else "Note = str"
    source = f"""
{alias}
Cents = typing.NewType("Cents", int)
class Unit(enum.Enum):
    EURO = 1
@dataclasses.dataclass
class Paid:
    cents: Cents
    units: list["Unit"]
    note: Note
class Guarded:
    lock = threading.Lock()

class Till(Server):
    def apply(self, event: "Paid | None"): pass
    def other(self, a: "Guarded", b: "Missing"): pass
    def hints(self):
        paid, _ = typing.get_args(typing.get_type_hints(self.apply)["event"])
        assert dataclasses.fields(paid)[0].default is dataclasses.MISSING
        hints = typing.get_type_hints(paid)
        return paid, hints["units"], hints["cents"].__supertype__

till = Supervisor([Child("t", Till)]).start("state").proxy("t")
print(till.hints() == (Paid, list[Unit], int))
"""
    assert run(future + IMPORTS + source) == "True"


def test_two_runs_of_a_script_send_the_same_code(run):
    source = IMPORTS + CLASSES + "print(Child('b', Book).to_spec().code.hex())"
    runner = f"__file__ = 'script.py'; exec(compile({source!r}, 'script.py', 'exec'))"
    assert run(runner) == run(runner)


def test_a_server_may_make_a_class_in_each_call(run):
    source = """
import gc
class Maker(Book):
    def make(self):
        gc.collect()
        class Row: pass
        return Row()

maker = Supervisor([Child("m", Maker)]).start("state").proxy("m")
first, second = maker.make(), maker.make()
print(type(maker.echo(first)) is type(first))
"""
    assert run(IMPORTS + CLASSES + source) == "True"


def test_a_supervisor_loads_cloudpickle_once_for_the_children_that_need_it(run):
    source = """
class Probe(Server):
    def inherited(self):
        import sys
        loaded = list(sys.modules)  # In the order of their imports.
        return loaded.index("cloudpickle") < loaded.index("colorsys")

tree = Supervisor([Child("p", Probe)]).start("state", preload=["colorsys"])  # Before any fork.
print(tree.proxy("p").inherited())
"""
    assert run(IMPORTS + source) == "True"


def test_each_kind_of_class_works_in_each_place(run):
    table = Path(__file__).with_name("class_table.py").read_text()
    assert run(table).splitlines() == ["at first", "after a restart"]


RUNNER = """
class Runner(Server):
    kept = []
    def rate(self, rule):
        self.kept.append(rule)  # Or the garbage collector might take the copy of its class.
        return rule.rate()
    def echo(self, value): return value
"""


def test_a_copy_is_as_the_class_was_when_it_was_last_sent(run):
    source = """
class Base:
    bonus = 0
class Rule(Base):
    def rate(self): return RATE + self.bonus

tree = Supervisor([Child("a", Runner), Child("b", Runner)]).start("state")
a, b = tree.proxy("a"), tree.proxy("b")
RATE = 1
print(a.rate(Rule()))
RATE = 2
print(a.rate(Rule()), b.rate(Rule()))
Rule.bonus = 10
print(a.rate(Rule()))
del Rule.bonus
Base.bonus = 20
print(a.rate(Rule()))
RATE = 3
tree.restart()
print(a.rate(Rule()))
"""
    assert run(IMPORTS + RUNNER + source).split() == ["1", "2", "2", "12", "22", "23"]


RULE = """
class Rule:
    def rate(self): return 1
"""
REPLACE = """
Old = Rule
class Rule({base}):
    def rate(self): return 2
"""
KNOWER = """
class Knower(Runner):
    def make(self): return Rule()
tree = Supervisor([Child("k", Knower), Child("r", Runner)]).start("state")
"""
PASS_OLD = """
for server in tree.proxy("k"), tree.proxy("r"):
    try:
        print(server.rate(Old()), end=" ")
    except TypeError as error:
        print("unclear" if "classes are named Rule" in str(error) else error, end=" ")
"""


@pytest.mark.parametrize("base, restarted", [("Old", "1"), ("", "unclear")])
def test_a_class_that_has_lost_its_name_is_not_taken_for_its_successor(run, base, restarted):
    source = RULE + KNOWER + REPLACE.format(base=base) + PASS_OLD + "\ntree.restart()" + PASS_OLD
    source += "print(type(server.echo(Old())) is Old, server.rate(Rule()))"
    assert run(IMPORTS + RUNNER + source).split() == ["1", "1", restarted, "1", "True", "2"]


def test_a_second_run_cannot_mean_a_class_that_has_lost_its_name(program, run):
    source = IMPORTS + RUNNER + RULE + REPLACE.format(base="Old") + KNOWER + PASS_OLD + "print()"
    assert program(source + WAIT).stdout.readline().split() == ["1", "1"]
    assert run(source).split() == ["unclear", "1"]


def test_a_class_from_an_annotation_shares_the_servers_globals(run):
    source = """
SEEN = []
class Rule:
    def rate(self): return len(SEEN)
class Broken:
    lock = threading.Lock()
class Counter(Runner):
    def other(self, rule: Rule | Broken): pass
    def see(self, rule: Rule):
        SEEN.append(rule)
        return rule.rate()

print(Supervisor([Child("c", Counter)]).start("state").proxy("c").see(Rule()))
"""
    assert run(IMPORTS + RUNNER + source) == "1"


def test_reading_a_dead_letter_leaves_the_scripts_classes_in_place(run):
    source = """
import time
from supervisor.server import cast
class Poster(Book):
    def post(self): cast(self.refuse, Entry(Side.DEBIT))
    def refuse(self, entry): raise Closed

before = Entry, Poster
tree = Supervisor([Child("p", Poster)]).start("state")
tree.proxy("p").post()
deadline = time.monotonic() + 30
while not (letters := tree.dead_letters()) and time.monotonic() < deadline:
    time.sleep(0.01)
print((Entry, Poster) == before, letters[0].args == (Entry(Side.DEBIT),))
"""
    assert run(IMPORTS + CLASSES + source) == "True True"
