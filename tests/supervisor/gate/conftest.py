import sys
import textwrap
from importlib import import_module
from itertools import count

import pytest

from supervisor._core import records

SHOP = """
import os, time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from supervisor.server import Server, cast_after, formerly
from supervisor.tree import Child, Family, Supervisor
from tests.servers import note

HERE = Path(__file__).parent.parent

@dataclass
class Paid:
    cents: int

@dataclass
class Plan:
    name: str

class Customer(Server):
    def __init__(self, name):
        self.name, self.total = name, 0

    def pay(self, cents):
        self.emit(Paid(cents))
        return self.total

    def choose(self, name):
        self.emit(0)
        return Plan(name)

    def subscribe(self):
        cast_after(3600, self.tree.proxy("mail").renew, Plan("gold"))

    def apply(self, event):
        self.total += event if isinstance(event, int) else event.cents

class Mail(Customer):
    def renew(self, plan):
        pass

CHILDREN, OPTIONS = [Child("mail", Mail, ("mail",)), Family("customers", Customer)], {}
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    """The spec of the shop with these changes to its text, from a folder of its own."""
    numbers = count()

    def make(*changes, more=""):
        source = SHOP
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        (folder := tmp_path / f"release{next(numbers)}").mkdir()
        source += f"{textwrap.dedent(more)}\nSPEC = Supervisor(CHILDREN, **OPTIONS)\n"
        (folder / "shop.py").write_text(source)
        monkeypatch.syspath_prepend(folder)
        sys.modules.pop("shop", None)
        make.folder = folder
        return import_module("shop").SPEC

    yield make
    sys.modules.pop("shop", None)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def write_log(data):
    """Writes the log of a path directly, with one record for each event."""

    def write(path, events):
        (log := data / f"{path}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        lines = (records.encode(n, 1.0, f"c-{n}", [str(e)], "0") for n, e in enumerate(events, 1))
        log.write_bytes(records.encode_header(path.encode().hex(), 1.0) + b"".join(lines))
        return log

    return write


@pytest.fixture
def files(data):
    """All that the directory holds, and when it was written."""

    def state(path):
        return path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)

    return lambda: {path: state(path) for path in data.rglob("*")}
