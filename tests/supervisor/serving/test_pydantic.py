"""pydantic models in real trees."""

from datetime import datetime, timedelta
from typing import Generic, TypeVar
from uuid import UUID, uuid4

import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator

from supervisor._core.draft import Draft
from supervisor._core.values import Values
from supervisor.calls import once
from supervisor.errors import KeyReused
from supervisor.server import Server, cast
from supervisor.tree import Child, Supervisor

T = TypeVar("T")


class Order(BaseModel):
    cents: int
    at: datetime
    tags: set[str] = set()
    id: UUID = Field(default_factory=uuid4)

    @field_validator("cents")
    @classmethod
    def double(cls, cents):
        return cents * 2


class Page(BaseModel, Generic[T]):
    rows: list[T]


class Book(Server):
    def __init__(self):
        self.orders = []

    def add(self, order: Order):
        self.emit(order)
        return order

    def forward(self, order: Order):
        other = self.tree.proxy("b", Book)
        cast(other.add, order)
        return self.add(other.add(order))

    def page(self):
        return Page[Order](rows=self.orders)

    def apply(self, event: Order):
        self.orders.append(event)

    def snapshot(self):
        return self.page()

    def restore(self, state):
        self.orders = state.rows


def test_models_outlast_kills_in_events_replies_keys_casts_inner_calls_and_bases(
    supervised, faults
):
    spec = Supervisor([Child("a", Book), Child("b", Book, keep=timedelta(minutes=1))])
    tree = supervised(spec)
    a, b = tree.proxy("a", Book), tree.proxy("b", Book)
    order = Order(cents=1, at="2026-01-01T00:00:00Z", tags={"x", "y"})
    with faults.crash_at(a, "after_inner_call"), once("first"):
        assert a.forward(order) == order
    faults.settle(tree)
    faults.skip_time(tree, 120)
    tree.compact()
    assert '"base"' in (tree.directory / "b.jsonl").read_text()
    faults.kill(a)
    faults.kill(b)
    with once("first"):
        assert a.forward(order) == order
    with once("first"), pytest.raises(KeyReused):
        a.forward(order.model_copy(update={"cents": 5}))
    assert (a.page().rows, b.page().rows, type(b.page())) == ([order], [order] * 2, Page[Order])
    faults.assert_replays(a)
    faults.assert_replays(b)
    faults.assert_opens(spec, tree.directory)


def test_a_model_that_a_test_defines_validates_in_the_server(supervised, faults):
    tree = supervised(Supervisor([]))  # A local that cannot be pickled, and that pydantic notes.

    class Line(BaseModel):
        count: int = Field(gt=0)
        parts: Page["Line"] | None = None

    class Cart(Server):
        def add(self, count):
            self.emit(Line(count=count))
            return self.line

        def apply(self, event: Line):
            self.line = event

    tree = supervised(Supervisor([Child("cart", Cart)]))
    cart = tree.proxy("cart", Cart)
    assert cart.add("2") == Line(count=2)
    with pytest.raises(ValidationError, match="greater than 0"):
        cart.add(0)
    faults.assert_replays(cart)


SCRIPT = """
    from __future__ import annotations
    import sys
    from typing import Generic, TypeVar
    import pydantic
    from supervisor.server import Server
    from supervisor.tree import Child, Supervisor

    T = TypeVar("T")

    class Page(pydantic.BaseModel, Generic[T]):
        rows: list[T]

    class Line(pydantic.BaseModel):
        price: Price
        parts: Page[Line] | None = None
        names: Names | None = None
        _mark: int = 7

    class Names(pydantic.RootModel[list[str]]):
        @pydantic.model_validator(mode="after")
        def sort(self):
            self.root.sort()
            return self

    @pydantic.dataclasses.dataclass
    class Price:
        cents: int

    class Cart(Server):
        def __init__(self):
            self.lines = []

        def add(self, data):
            self.emit(Line.model_validate(data))
            return self.lines

        def apply(self, event: Line):
            self.lines.append(event)

    data = {"price": {"cents": "1"}, "names": ["b", "a"]}
    data["parts"] = {"rows": [data.copy()]}
    with Supervisor([Child("cart", Cart)]).start(sys.argv[1]) as tree:
        lines = tree.proxy("cart", Cart).add(data)
        print(lines.count(Line(**data)), Line(**data).model_dump() == lines[0].model_dump())
"""


def test_the_models_of_a_script_are_read_by_its_next_run(run, tmp_path):
    assert [run(SCRIPT, tmp_path / "data") for _ in range(2)] == ["1 True", "2 True"]


def test_pydantic_is_not_imported_for_those_who_do_not_use_it(run, tmp_path):
    source = """
        import sys
        from dataclasses import dataclass
        from supervisor.server import Server
        from supervisor.tree import Child, Supervisor

        @dataclass
        class Paid:
            cents: int

        def loaded():
            return [name for name in sys.modules if name.startswith("pydantic")]

        class Till(Server):
            def pay(self, paid: Paid):
                self.emit(paid)
                return loaded()

            def apply(self, event): ...

        with Supervisor([Child("till", Till)]).start(sys.argv[1]) as tree:
            print(tree.proxy("till", Till).pay(Paid(1)) + loaded())
    """
    assert run(source, tmp_path / "data") == "[]"


def test_a_log_moves_to_format_3_with_its_first_model():
    assert Draft().format_for(Values(Book).encode(Page[Order](rows=[]))[0].encode()) == 3
