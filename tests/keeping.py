"""Servers whose logs are cut."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from supervisor.server import Server, cast, cast_after


class Till(Server):
    def __init__(self, name=""):
        self.cents = 0

    def add(self, cents, padding=""):
        self.emit([cents, padding])
        return self.cents

    def total(self):
        return self.cents

    def recent(self):
        return [cents for _, (cents, _padding) in self.logged_events()]

    def send(self, path, cents):
        cast(self.tree.proxy(path).add, cents)

    def add_later(self, seconds, cents):
        cast_after(seconds, self.add, cents)

    def spread(self, *paths):
        for path in paths:
            self.tree.proxy(path).add(1)
        return self.add(-len(paths))

    def apply(self, event):
        self.cents += event[0]

    def snapshot(self):
        return self.cents

    def restore(self, state):
        self.cents = state


class Forgetful(Till):
    def apply(self, event):
        super().apply(event)
        self.last = event[0]


class Slow(Till):
    """A cut waits in `restore` for as long as a file exists, or dies if that says so."""

    def __init__(self, hold):
        self.cents, self.hold = 0, hold

    def restore(self, state):
        self.cents = state
        if os.path.exists(self.hold):
            Path(f"{self.hold}.reached").touch()
            if Path(self.hold).read_text() == "die":
                os._exit(1)
        while os.path.exists(self.hold):
            time.sleep(0.005)


@dataclass
class Sum:
    cents: int


class Old(Till):
    def snapshot(self) -> Sum:
        return Sum(self.cents)

    def restore(self, state):
        self.cents = state.cents


class Unfit(Till):
    def restore(self, state):
        self.cents = state["cents"]
