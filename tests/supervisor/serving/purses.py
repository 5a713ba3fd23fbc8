"""A server that stores any value. Here, its process need not import pytest."""

import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from supervisor.server import Server


@dataclass(frozen=True)
class Deposited:
    amount: Decimal
    day: date


class Point(NamedTuple):
    x: int
    y: int


class Size(StrEnum):
    LARGE = "large"


class Purse(Server):
    def __init__(self):
        self.events = []

    def put(self, *events):
        for event in events:
            self.emit(event)
        return events[-1]

    def past(self):
        return self.events, [event for _, event in self.logged_events()][::-1]

    def put_huge(self):
        sys.set_int_max_str_digits(0)
        self.emit(7**6000)

    def put_itself(self, as_reply):
        sys.setrecursionlimit(10**8)
        ring = []
        ring.append(ring)
        self.emit("before" if as_reply else ring)
        return ring

    def apply(self, event: Deposited | dict):
        self.events.append(event)
