import importlib
import pickle
import subprocess
import sys
from textwrap import dedent

import pytest

from supervisor._core.classes import Classes

EVENTS = """
from __future__ import annotations
import dataclasses, enum
class Side(enum.Enum):
    CREDIT = 1
@dataclasses.dataclass
class Paid:
    sides: list[Side]
"""


@pytest.fixture
def classes(tmp_path, monkeypatch):
    """The classes of the server `S` in some source text, which may import the package `shop`."""
    (tmp_path / "shop").mkdir()
    for name, text in {
        "__init__": "",
        "events": EVENTS,
        "rival": EVENTS,
        "till": "from shop import events\nclass Till:\n def last(self) -> 'events.Paid': ...",
    }.items():
        (tmp_path / "shop" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        (tmp_path / "shop" / "server.py").write_text(dedent(source))
        return Classes(importlib.import_module("shop.server").S)

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    "source",
    [
        "from shop.events import Paid\nclass S: ...",
        "from shop import events\nclass S: ...",
        "import shop.events\nclass S:\n def f(self): shop.events.Paid([])",
        "import shop.events\nclass S:\n def f(self, x: 'dict[str, shop.events.Paid] | None'): ...",
        "import shop.events\nclass S:\n def f(self) -> list[shop.events.Paid | None]: ...",
        "from shop.till import Till\nclass S: ...",
        "class S:\n from shop.events import Paid",
    ],
)
def test_a_class_is_found_with_those_of_its_fields(classes, source):
    found = classes(source)
    assert [found.find(name).__module__ for name in ("Paid", "Side")] == ["shop.events"] * 2


def test_what_somebody_else_imported_is_not_found(classes):
    importlib.import_module("shop.events")
    with pytest.raises(LookupError, match="names no"):
        classes("import shop\nclass S: ...").find("Paid")


def test_an_annotated_class_wins_a_clash(classes):
    found = classes("from shop import events, rival\nclass S:\n def f(self, x: rival.Paid): ...")
    assert found.find("Side").__module__ == "shop.rival"


def test_any_other_clash_is_an_error(classes):
    with pytest.raises(LookupError, match="shop.events and shop.rival"):
        classes("from shop import events, rival\nclass S: ...").find("Paid")


def test_a_server_that_travelled_by_value_knows_the_classes_that_it_names():
    script = """if True:
        import dataclasses, sys
        from supervisor._core.by_value import dump_code
        @dataclasses.dataclass
        class Paid: ...
        class S:
            def pay(self): return Paid()
        sys.stdout.buffer.write(dump_code(S, "__main__"))
    """
    code = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    server = pickle.loads(code)
    assert Classes(server).find("Paid") is type(server().pay())
