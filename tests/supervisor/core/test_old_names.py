"""`formerly` and `__upgrade__`, with no process."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import NamedTuple

import pytest

from supervisor._core.fit import why_unfit
from supervisor._core.methods import renamed_methods
from supervisor._core.values import Values
from supervisor.server import Refusal, Server, formerly
from supervisor.tree import Child


@formerly("Paid", "Got")
@dataclass(slots=True)
class Payment:
    cents: int
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def __upgrade__(fields):
        return fields if "cents" in fields else {"cents": fields["euros"] * 100}


@dataclass
class Tip(Payment):
    pass


@dataclass
class Dated:
    cents: int
    at: datetime = field(default_factory=datetime.now)


@formerly("Pair")
class Point(NamedTuple):
    x: int
    y: int = 0


@formerly("Colour")
class Color(Enum):
    GRAY = 1
    GREY = GRAY


@formerly("Broke")
class Overdrawn(Refusal):
    pass


class Shop(Server):
    @formerly("pay")
    def charge(self, payment: Payment, tip=0):
        pass

    @formerly("add")
    @staticmethod
    def total(a, b):
        pass


values = Values(Shop)


def test_old_names_and_fields_are_read_as_the_new():
    stored = [{"$Paid": {"euros": 2}}, {"$Got": {"cents": 5}}, {"$Pair": {"x": 1}}]
    assert values.decode(stored) == [Payment(200), Payment(5), Point(1)]
    assert values.decode({"$Colour": "GREY"}) is Color.GRAY
    assert values.tag(Tip(1)) == {"$Tip": {"cents": 1, "notes": []}}
    error = {"module": __name__, "class": "Broke", "args": ["no"], "attributes": {}}
    assert type(values.decode_error(error)) is Overdrawn


@pytest.mark.parametrize(
    ("tag", "fields", "cure"),
    [
        ("$Gone", ["a"], r'@formerly\("Gone"\).*newer code'),
        ("$Dated", ["cents"], "Dated.at is not stored; its factory.*__upgrade__"),
        ("$Point", ["y"], "give it a default, or write a static __upgrade__"),
        ("$Point", ["x", "z"], "no field 'z'.*__upgrade__.*newer code"),
        ("$Paid", ["pence"], r"__upgrade__ raised KeyError in line \d+, given the fields \(pence"),
        ("$Paid", ["cents", "z"], "have Payment.__upgrade__ rename or drop it"),
    ],
)
def test_a_failure_names_its_cure_in_the_same_words_for_any_value(tag, fields, cure):
    texts = set()
    for value in 1, 2:
        with pytest.raises(ValueError, match=cure) as raised:
            values.decode({tag: dict.fromkeys(fields, value)})
        texts.add(str(raised.value))
    assert len(texts) == 1


def test_a_stored_call_fits_or_is_told_its_cure():
    def why(method, *args):
        return why_unfit(Shop, values, method, [list(args), {}])

    assert why("pay", {"$Paid": {"euros": 1}}) is why("add", 1, 2) is None
    assert '@formerly("refund")' in why("refund")
    assert '@formerly("Gone")' in why("charge", {"$Gone": {}})
    assert "default" in why("charge")


def test_an_override_keeps_a_methods_old_names():
    class Branch(Shop):
        def charge(self, payment):
            pass

    assert renamed_methods(Branch) == {"pay": "charge", "add": "total"}


@pytest.mark.parametrize(
    ("source", "cure"),
    [
        ("formerly()", "one or more old names"),
        ("@formerly\nclass A: pass", "one or more old names"),
        ("formerly('a b')", "no name"),
        ("@formerly('B')\nclass A: pass", "above @dataclass"),
        ("@formerly('A')\n@dataclass\nclass A: pass", "still has that name"),
        ("@formerly('g')\ndef f(): pass", "in no class"),
        ("class S(Server):\n @formerly('g')\n def _f(s): pass", "no proxy can call"),
        ("class S(Server):\n @formerly('g')\n def apply(s): pass", "no proxy can call"),
        ("class S(Server):\n @formerly('g')\n @property\n def f(s): pass", "not on <property"),
        ("class S(Shop):\n def pay(s): pass", "still in use"),
        ("class S(Shop):\n @formerly('pay')\n def f(s): pass", "keep it on one"),
        (
            "@dataclass\nclass Paid: pass\nclass S(Shop):\n def f(s, a: Paid): pass\nChild('s', S)",
            "let no class be named Paid",
        ),
    ],
)
def test_misuse_says_what_to_write(source, cure):
    names = {each.__name__: each for each in (formerly, dataclass, Server, Shop, Child)}
    with pytest.raises((TypeError, ValueError), match=cure):
        exec(source, names | {"__name__": __name__})
