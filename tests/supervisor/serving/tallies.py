"""Servers for the tests of forgotten casts and of scans."""

import os
from contextlib import suppress

from supervisor.errors import Refusal
from supervisor.server import Server, cancel, cast, cast_after, formerly


class Tally(Server):
    def __init__(self, name=""):
        self.count = 0

    def add(self, number=1):
        self.emit(number)

    def send(self, to, times=1):
        for _ in range(times):
            cast(self.tree.proxy(to).add)

    def ask(self, whom):
        return self.tree.proxy(whom).total()

    def remind(self, to, times):
        for _ in range(times):
            cast_after(0, self.tree.proxy(to).add)

    def call_off(self, timer):
        cancel(timer)

    @formerly("sum")
    def total(self, factor=1):
        return self.count * factor

    def history(self):
        return [event for _, event in self.logged_events()]

    def bulk(self):
        return bytes(1 << 20)

    def misbehave(self, how):
        with suppress(RuntimeError):
            if how == "emit":
                self.emit(1)
            elif how == "cast":
                cast(self.add)
            elif how == "call":
                self.tree.proxy("sum").add()
        if how == "refuse":
            raise Refusal("no")
        if how == "exit":
            os._exit(3)

    def apply(self, event):
        self.count += event

    def snapshot(self):
        return self.count

    def restore(self, state):
        self.count = state


class Telltale(Tally):
    """It shows how many events were applied since it was made."""

    applied = 0

    def replayed(self):
        return self.applied

    def apply(self, event):
        super().apply(event)
        self.applied += 1
