"""Servers that cast, set timers and wait."""

import os
import signal
import threading
import time
from dataclasses import dataclass
from decimal import Decimal

from supervisor.server import NotYet, Refusal, Server, cancel, cast, cast_after
from tests.banking import pause
from tests.servers import note


@dataclass
class Price:
    amount: Decimal


class Node(Server):
    def __init__(self, name=""):
        self.name, self.got, self.is_closed = name, [], False

    def put(self, item):
        if self.is_closed or item == "refuse":
            raise Refusal("closed")
        if item == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "hang":
            time.sleep(600)
        self.emit({"put": 1 / 0 if item == "bug" else item})
        return len(self.got)

    def close(self, is_closed):
        self.emit({"closed": is_closed})

    def take(self, seconds=30):
        if not self.got:
            raise NotYet(seconds)
        item = self.got[0]
        self.emit({"taken": True})
        return item

    def items(self):
        return self.got

    def who(self):
        return self.name

    def send(self, path, *items, method="put"):
        for item in items:
            cast(getattr(self.tree.proxy(path) if path else self, method), item)

    def send_later(self, seconds, path, item):
        return cast_after(seconds, (self.tree.proxy(path) if path else self).put, item)

    def cancel(self, timer):
        cancel(timer)

    def count_down(self, left):
        self.put(left)
        if left:
            cast_after(0, self.count_down, left - 1)

    def run(self, function, *args):
        return function(self, *args)

    def apply(self, event):
        if "put" in event:
            self.got.append(event["put"])
        elif "taken" in event:
            self.got.pop(0)
        else:
            self.is_closed = event["closed"]

    def snapshot(self):
        return [self.got, self.is_closed]

    def restore(self, state):
        self.got, self.is_closed = state


class Sender(Node):
    def __init__(self, name, diary):
        super().__init__(name)
        self.diary = diary

    def on_start(self):
        note(self.diary, self.name)


class Shy(Node):
    def offer(self, item):
        if not self.is_closed:
            self.put(item)


class Odd(Refusal):
    pass


class Picky(Node):
    def pick(self, item):
        if item == "odd":
            raise Odd(threading.Lock)  # It cannot be stored.
        if item == "exit":
            raise SystemExit(0)
        self.put(item)


class Watched(Node):
    def await_count(self, count, diary):
        note(diary, len(self.got))
        if len(self.got) != count:
            raise NotYet(30)


class Forwarder(Node):
    def forward(self, diary):
        self.tree.proxy("a").put(1), pause(diary), self.tree.proxy("a").put(2)


class Payer(Node):
    def pay_each(self, diary):
        for paid, name in enumerate({f"name {number}" for number in range(12)}):
            if paid == 6:
                pause(diary)
            self.tree.proxy("payees").put(name)
