"""The servers of the tree in data/format-2, which a version that wrote log format 2 left behind.

That directory cannot be made again, so the names and signatures here must stay as they are.
"""

from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, StrEnum
from typing import NamedTuple

from supervisor.server import Refusal, Server, cancel, cast, cast_after
from supervisor.tree import Child, Family, Supervisor


class Side(Enum):
    CREDIT = 1


class Size(StrEnum):
    LARGE = "large"


class Point(NamedTuple):
    x: int
    y: int


@dataclass
class Price:
    amount: Decimal
    side: Side


class Diary(Server):
    def __init__(self):
        self.events = []

    def write(self, event):
        self.emit(event)
        return len(self.events)

    def order(self, item, count=1):
        self.emit({"ordered": item, "count": count})
        return len(self.events), item

    def pay(self, amount):
        self.emit({"paid": amount})
        return Price(amount, Side.CREDIT)

    def read(self):
        return self.events

    def apply(self, event):
        self.events.append(event)


class Account(Server):
    def __init__(self, name):
        self.cents, self.frozen = 100, False

    def deposit(self, cents):
        if self.frozen:
            raise Refusal("the account is frozen")
        self.emit({"cents": cents})

    def withdraw(self, cents):
        self.emit({"cents": -cents})

    def freeze(self, frozen):
        self.emit({"frozen": frozen})

    def send(self, path, method, *args):
        cast(getattr(self.tree.proxy(path), method), *args)

    def send_after(self, seconds, path, method, *args):
        return cast_after(seconds, getattr(self.tree.proxy(path), method), *args)

    def cancel(self, timer):
        cancel(timer)

    def balance(self):
        return self.cents

    def apply(self, event):
        self.cents += event.get("cents", 0)
        self.frozen = event.get("frozen", self.frozen)


class Teller(Server):
    def __init__(self):
        self.moves = []

    def move(self, payer, payee, cents):
        self.tree.proxy(f"accounts/{payer}").withdraw(cents)
        self.tree.proxy(f"accounts/{payee}").deposit(cents)
        self.emit([payer, payee, cents])
        return len(self.moves)

    def moved(self):
        return self.moves

    def apply(self, event):
        self.moves.append(event)


SPEC = Supervisor(
    [
        Child("diary", Diary),
        Child("inbox", Diary),
        Family("accounts", Account),
        Child("teller", Teller),
        Child("clerk", Teller),
    ]
)
