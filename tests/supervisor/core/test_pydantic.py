import json
import sys
from dataclasses import dataclass, make_dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from types import ModuleType, SimpleNamespace
from typing import Generic, TypeVar
from uuid import UUID, uuid4

import pydantic
import pydantic.v1
import pytest
from pydantic import AnyUrl, BaseModel, Field, PrivateAttr, RootModel, SecretStr, create_model

from supervisor._commands import replies
from supervisor._core import arguments, codec, compare
from supervisor._core.values import Values
from supervisor.server import Server, formerly

T = TypeVar("T")


class Item(BaseModel, frozen=True):
    name: str

    @cached_property
    def loud(self):
        return self.name.upper()


class Order(BaseModel, extra="allow"):
    item: Item = Field(alias="Item")
    cents: int = 1
    note: str = Field("", exclude=True)
    at: datetime | None = None
    id: UUID = Field(default_factory=uuid4)
    _seen: list = PrivateAttr(default_factory=list)

    @pydantic.field_validator("cents")
    @classmethod
    def double(cls, cents):
        return cents * 2

    def model_post_init(self, context):
        self._seen.append(uuid4())


class Page(BaseModel, Generic[T]):
    rows: list[T]


class Items(RootModel[list[Item]]):
    _owner: str = "ann"


@pydantic.dataclasses.dataclass
class Price:
    amount: Decimal = Field(gt=0)


class Login(BaseModel):
    secret: SecretStr | None = None
    url: AnyUrl | None = None


class Old(pydantic.v1.BaseModel):
    pass


class Shop(Server):
    def apply(self, event: Order): ...


values = Values(Shop)
ORDER = Order(Item={"name": "tea"}, cents=2, note="n", at="2026-01-01T12:00+01:00", item=5, x=(1,))


def values_of(*classes):
    """For a server that knows just these classes."""
    scope = {"__name__": "elsewhere", "known": classes}
    exec("class Only:\n def apply(self, event: tuple[known]): ...", scope)
    return Values(scope["Only"])


def carried(value, new):
    return values_of(new).decode(values_of(type(value)).tag(value))


def lines(**state):
    return list(compare.flatten(SimpleNamespace(**state), set(), {}))


@pytest.mark.parametrize(
    "value",
    [
        ORDER,
        {Item(name="tea"): Order(Item={"name": "tea"}, at="2026-01-01T00:00Z")},
        Page[Item](rows=[{"name": "tea"}]),
        Page[dict[str, Page[int]]](rows=[{"a": {"rows": [1]}}]),
        Page(rows=[1]),
        Items([{"name": "tea"}]),
        RootModel[int](3),
        Price("1.50"),
        ORDER.at,
    ],
)
def test_a_model_comes_back_exactly_with_no_validator_run(value):
    copy = values.decode(json.loads(values.encode(value)[0]))
    assert (copy, type(copy), repr(copy)) == (value, type(value), repr(value))
    assert lines(value=copy) == lines(value=value)  # With what is set, extra and private.


def test_the_stored_form_is_the_documented_one():
    class Paid(BaseModel, extra="allow"):
        cents: int = 5

    [body] = values_of(Paid).tag(Paid(tip=1)).values()
    assert body == {"cents": 5, "$extra": {"tip": 1}, "$unset": ["cents"]}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Login(secret="x"), r"value\.secret: a SecretStr .* declare the field as str"),
        (Login(url="https://example.org"), r"value\.url: .* declare the field as str"),
        (Old(), "extend the BaseModel of pydantic 2"),
        (Item.model_construct(), "Item.name has no value"),
        (Login().model_copy(update={"x": 1}), "Login.x is no field"),
        (Page[Decimal](rows=[]), r"class Name\(Page\[Decimal\]\)"),
        (create_model("Stranger")(), "names no model Stranger"),
    ],
)
def test_what_would_not_come_back_is_refused_with_the_cure(value, message):
    with pytest.raises(TypeError, match=message):
        values.tag(value)


def test_only_a_frozen_model_may_be_shared_or_hold_a_cache():
    item, later = Item(name="tea"), ORDER.at + timedelta(1)
    assert item.loud == "TEA"
    state = {"a": item, "b": item, "c": ORDER.at, "d": later}
    assert lines(**values.decode(values.tag(state, unshared=True))) == lines(**state)
    with pytest.raises(TypeError, match="this Order appears twice"):
        values.tag([ORDER, ORDER], unshared=True)


@pytest.mark.parametrize("quoted", [False, True])
def test_classes_are_found_through_fields_and_type_arguments(quoted):
    basket = create_model(
        "Basket", __module__=__name__, page="Page[Item]" if quoted else Page[Item]
    )
    basket.__qualname__ = "Order.Basket"  # So that this module counts as its home.
    page = Page[Item](rows=[Item(name="tea")])
    assert values_of(basket).decode(values_of(basket).tag(page)) == page
    assert carried(Items([{"name": "tea"}]), Items).root == page.rows


def test_a_missing_field_gets_a_plain_default_or_an_empty_collection():
    new = create_model("A", a=int, b=(list, [1]), c=(dict, Field(default_factory=dict)))
    first, second = (carried(create_model("A", a=int)(a=1), new) for _ in range(2))
    assert (first, first.model_fields_set) == (new(a=1), {"a"})
    assert first.b is not second.b
    price = pydantic.dataclasses.dataclass(make_dataclass("A", [("a", int, Field(7, gt=0))]))
    assert carried(make_dataclass("A", [])(), price).a == 7


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (Field(), "give it a default"),
        (Field(default_factory=uuid4), "could differ in each replay"),
        (Field("1", validate_default=True), "does not validate its default"),
    ],
)
def test_any_other_missing_field_needs_an_upgrade(field, message):
    with pytest.raises(ValueError, match=f"A.b is not stored.*{message}.*__upgrade__"):
        carried(create_model("A")(), create_model("A", b=(Decimal, field)))


def test_a_model_is_renamed_and_upgraded_also_as_a_type_argument():
    @formerly("Item")
    class Ware(BaseModel):
        title: str
        _hits: int = 0

        @staticmethod
        def __upgrade__(fields):
            return {"title": fields["name"]}

    page = carried(Page[Item](rows=[{"name": "tea"}]), Page[Ware])
    assert (page, type(page)) == (Page[Ware](rows=[{"title": "tea"}]), Page[Ware])
    assert page.rows[0].model_fields_set == {"title"}


def test_an_extra_field_may_be_declared_later_but_is_never_dropped():
    old = create_model("A", __config__={"extra": "allow"})(tip=1)
    new = create_model("A", __config__={"extra": "allow"}, tip=(int, 0))
    assert carried(old, new) == new(tip=1)
    with pytest.raises(ValueError, match="A has no field 'tip'"):
        carried(old, create_model("A"))


def test_a_dataclass_and_a_model_take_each_others_place_or_share_a_name():
    plain, model = make_dataclass("A", ["a"]), create_model("A", a=(int, 1))
    assert (carried(plain(2), model), carried(model(), plain)) == (model(a=2), plain(1))
    both = values_of(plain, model)
    assert both.decode(both.tag([plain(1), model()])) == [plain(1), model()]


def test_equal_models_are_the_same_arguments_whichever_fields_were_set():
    one, other = Login(), Login(url=None)
    assert arguments.spell_by_value(values, one) == arguments.spell_by_value(values, other)
    exact = [arguments.spell_exactly(values, (each,), {}) for each in (one, other)]
    assert exact[0] == exact[1]


def test_a_parsed_time_can_be_read_without_pydantic(monkeypatch):
    stored = values.tag(ORDER.at)
    monkeypatch.setitem(sys.modules, "pydantic_core", None)
    assert values.decode(stored).isoformat() == "2026-01-01T12:00:00+01:00"


def test_assigning_a_field_costs_the_gate_no_fork(run):
    source = """
        from pydantic import BaseModel
        from supervisor._replaying.shared_state import SharedState

        class Tally(BaseModel):
            count: int = 0

        def main():
            shared = SharedState(Tally, ())
            Tally().count = 1
            print(shared.is_untouched())

        main()
    """
    assert run(source) == "True"


@pytest.fixture
def release(monkeypatch):
    """Puts this code in place of the module `wares`."""

    def load(source):
        monkeypatch.setitem(sys.modules, "wares", module := ModuleType("wares"))
        vars(module).update(BaseModel=BaseModel, dataclass=dataclass, Generic=Generic, T=T)
        exec(source, vars(module))
        return module

    return load


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("@dataclass\nclass A: a: int", "class A(BaseModel): a: int"),
        ("class A(BaseModel): a: int", "@dataclass\nclass A: a: int"),
        ("class A(BaseModel): a: int", "class A(BaseModel): a: int; b: int = 2; _c: int = 3"),
        ("class A(BaseModel): a: int; b: int = 2", "class A(BaseModel): a: int"),
    ],
)
def test_a_message_from_a_program_with_another_class_is_converted(release, old, new):
    message = codec.dump_shaped(release(old).A(a=1))
    wanted = release(new).A(a=1)
    assert codec.load_shaped(message, may_drop=True) == wanted


def test_a_generic_model_from_a_program_with_other_fields_is_converted(release):
    source = "class B(BaseModel): pass\nclass A(BaseModel, Generic[T]): a: T"
    old = release(source)
    message = codec.dump_shaped(old.A[old.B](a={}))
    new = release(source.replace("pass", "c: int = 3") + "; b: int = 2")
    copy = codec.load_shaped(message)
    assert (copy, type(copy)) == (new.A[new.B](a={}), new.A[new.B])


def test_the_commands_print_a_model_even_if_its_class_cannot_be_imported(release):
    value = release("class A(BaseModel, extra='allow'): a: int; _b: int = 2").A(a=1, c=3)
    message = codec.dumps(value)
    release("")
    assert replies.plain(value) == replies.plain(replies.load(message)) == {"$A": {"a": 1, "c": 3}}
