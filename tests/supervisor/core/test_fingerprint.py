import re
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from supervisor._core.fingerprint import spell

SPELL_SETS = """
from collections import deque
from dataclasses import make_dataclass
from types import SimpleNamespace
from supervisor._core.fingerprint import spell
tags = frozenset("abcdefgh")
print(spell([make_dataclass("Order", ["tags"])(tags), SimpleNamespace(tags=tags), deque([tags])]))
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
