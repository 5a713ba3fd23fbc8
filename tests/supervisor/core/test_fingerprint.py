import re
from collections import deque
from decimal import Decimal
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from supervisor._core.fingerprint import spell

SPELL_SETS = """
from collections import deque
from dataclasses import make_dataclass
from types import SimpleNamespace
from supervisor._core.fingerprint import spell
tags = frozenset("abcdefgh")
print(spell([make_dataclass("Order", ["tags"])(tags), SimpleNamespace(tags=tags), deque([tags])]))
print(spell([SimpleNamespace(tags=tags), deque([tags])], plain=True))
"""


class Node:
    def __init__(self, label):
        self.label = label


def test_a_set_inside_an_object_is_spelt_alike_in_every_process(run, monkeypatch):
    spellings = set()
    for seed in "123":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        spellings.add(run(SPELL_SETS))
    assert len(spellings) == 1


class Unprintable(Node):
    def __repr__(self):
        raise AttributeError


class Terse(Node):
    def __repr__(self):
        return "<Terse>"


@pytest.mark.parametrize(
    "make",
    [
        Terse,
        Path,
        Decimal,
        Node,
        Unprintable,
        lambda word: SimpleNamespace(tags={word}),
        lambda word: re.compile(f"x{{{word}}}"),
    ],
)
def test_objects_are_spelt_by_what_they_hold(make):
    assert spell(make("1")) == spell(make("1")) != spell(make("2"))


def test_objects_that_all_refer_to_each_other_can_be_spelt():
    def graph(labels):
        nodes = [Node(label) for label in labels]
        for node in nodes:
            node.neighbours = set(nodes)
        return nodes[0]

    assert spell(graph(range(30))) == spell(graph(range(30))) != spell(graph([*range(29), 99]))


class Money:
    def __init__(self, cents):
        self.cents, self.owner = cents, Node(id(self))

    def __eq__(self, other):
        return self.cents == other.cents

    @cached_property
    def text(self):
        return f"{self.cents} c"


class Word(str):
    pass


@pytest.mark.parametrize(
    "make",
    [
        Path,
        Money,
        Word,
        deque,
        re.compile,
        lambda word: {"in": [Path(word)]},
        lambda word: range(int(word)),
        lambda word: bytearray(word.encode()),
        lambda word: ip_address(f"127.0.0.{word}"),
        lambda word: SimpleNamespace(home=Path(word)),
        lambda word: ZoneInfo(f"Etc/GMT+{word}"),
        {"1": int, "2": Node}.get,
    ],
)
def test_the_plain_spelling_tells_apart_all_that_compares_by_value(make):
    one, same, other = (spell(make(word), plain=True) for word in "112")
    assert one == same != other


def test_the_plain_spelling_is_the_same_for_equal_values():
    used = Money(1)
    assert used.text
    assert spell([used, Path("a", "b")], plain=True) == spell([Money(1), Path("a/b")], plain=True)


def test_the_spelling_that_logs_depend_on_stays_as_it_is():
    assert spell([Node(1), range(3), Word("a"), int]) == "[e8e2413c, 8145a93d, e6a0e001, 5ffd5333]"
