import enum
import json
import random
import subprocess
import sys
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from supervisor._core.values import Values
from supervisor.server import Refusal, Server


@dataclass(frozen=True, slots=True)
class Deposited:
    cents: Any


@dataclass
class Order:
    item: Any
    total: int = field(init=False)

    def __post_init__(self):
        self.item, self.total = [self.item], 7  # A second run would show.


class Point(NamedTuple):
    x: Any
    y: Any = 0


class Side(enum.StrEnum):
    CREDIT = "c"


class Right(enum.IntFlag):
    READ = 1
    WRITE = 2


class Short(Refusal):
    def __init__(self, *, by):
        super().__init__(f"short by {by}")
        self.by = by


class Bank(Server):
    def apply(self, event: Deposited): ...


values = Values(Bank)
HASHABLE = [
    *(None, True, 0, -(10**40), -0.0, 1e300, "", "$set", "å\U0001f600\ud800", b"\0\xff"),
    *(date.min, datetime.max, timedelta(-1, 2, 3), Decimal("1.50"), Decimal("-1E+9"), UUID(int=5)),
    datetime(2024, 1, 1, tzinfo=UTC),
    datetime(2024, 1, 1, fold=1, tzinfo=timezone(timedelta(hours=-5), "EST")),
    datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Stockholm")),
    *(Side.CREDIT, Right(0), Right.READ | Right.WRITE, Right(9)),
]


def any_value(rng, depth, hashable=False):
    def some(hashable=hashable):
        return [any_value(rng, depth - 1, hashable) for _ in range(rng.randrange(4))]

    makers = [
        lambda: rng.choice(HASHABLE),
        lambda: tuple(some()),
        lambda: frozenset(some(True)),
        lambda: Deposited(tuple(some())),
        lambda: Point(*some()[:1] or [1]),
        some,
        lambda: set(some(True)),
        lambda: dict(zip(some(True), some(), strict=False)),
        lambda: {rng.choice(["$dict", "$Order", "a"]): item for item in some()},
        lambda: Order(some()),
        lambda: Counter(some(True)),
        lambda: OrderedDict(zip(some(True), some(), strict=False)),
        lambda: defaultdict(rng.choice([None, int, list, Counter]), {"a": some()}),
    ]
    return rng.choice(makers[: 1 if depth == 0 else 5 if hashable else None])()


def shape(value):
    if isinstance(value, set | frozenset):
        return type(value), sorted(repr(shape(item)) for item in value)
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        return type(value), getattr(value, "default_factory", None), [*map(shape, items)]
    if isinstance(value, Deposited | Order):
        return type(value), [shape(getattr(value, name)) for name in value.__dataclass_fields__]
    return type(value), repr(value)


def nested(depth, wrap=lambda inner: [inner]):
    value = 0
    for _ in range(depth):
        value = wrap(value)
    return value


def through_log(value):
    """What a replay gets, which must be what `apply` got at first."""
    text, is_tagged, copy = values.encode(value)
    replayed = values.decode(json.loads(text)) if is_tagged else json.loads(text)
    assert shape(replayed) == shape(copy)
    return replayed


def run(script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("seed", range(5))
def test_any_value_comes_back_equal_and_of_the_same_types(seed):
    rng = random.Random(seed)
    for _ in range(400):
        value = any_value(rng, 4)
        text = values.encode_exact(value)
        copy = values.decode(json.loads(text))
        assert text.isascii() and copy == value and shape(copy) == shape(value)
        assert values.encode_exact(copy, unshared=True) == text
        assert shape(through_log(value)) == shape(value)


@pytest.mark.parametrize(
    "value", [5, None, "\U0001f600\ud800", {"a": [1.0, True, {}], "$b": "c"}, nested(800)]
)
def test_what_json_gives_back_exactly_is_stored_as_plain_json(value):
    assert values.encode(value) == (json.dumps(value, separators=(",", ":")), False, value)


@pytest.mark.parametrize("args", [[], [1, "a", None], [True], [10**30], ["é"], [(1,)], [[1]]])
@pytest.mark.parametrize("kwargs", [{}, Counter(), {"a": (1,)}])
def test_arguments_are_tagged_as_their_parts_are(args, kwargs):
    tagged = values.tag([args, kwargs])
    assert repr(tagged) == repr([values.tag(args), values.tag(kwargs)])
    assert tagged[0] is not args and tagged[1] is not kwargs


def test_the_copy_shares_nothing_that_can_change():
    part = [1]
    copy = values.encode({"a": part, "b": [part, {"c": part}]})[2]
    part.append(2), copy["a"].append(3)
    assert copy == {"a": [1, 3], "b": [[1], {"c": [1]}]}


@pytest.mark.parametrize(
    "part",
    [
        *((1, 2), Point(1), Side.CREDIT, Right.READ, Counter("aab"), OrderedDict(b=1, a=2)),
        *({key: 5} for key in (1, 1.5, True, None, Side.CREDIT)),
        {1: "number", "1": "text"},
        defaultdict(list, a=[1]),
    ],
    ids=repr,
)
def test_what_json_would_change_keeps_its_types(part):
    for value in part, [0, part], {"a": {"b": part}}:
        assert shape(through_log(value)) == shape(value)


def test_anything_else_is_tagged():
    value = Deposited(Decimal("1.50"))
    assert values.encode(value) == ('{"$Deposited":{"cents":{"$decimal":"1.50"}}}', True, value)
    assert values.encode({"b", "c", "a"})[0] == '{"$set":["a","b","c"]}'


@pytest.mark.parametrize("builtin", [date.min, Counter("a")])
def test_a_class_may_be_named_like_a_tag(builtin):
    cls = make_dataclass(type(builtin).__name__, ["day"])
    own = Values(type("Diary", (), {"Own": cls}))
    assert own.encode([cls(1), builtin])[2] == [cls(1), builtin]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [Deposited(object())]}, r"value\['a'\]\[0\].cents: a object has no stored form"),
        (defaultdict(lambda: 0), "defaultdict would lose this factory"),
        ([type("Bag", (dict,), {})()], "Bag would come back as a plain dict"),
        ([type("Row", (list,), {})()], "Row would come back as a plain list"),
        ({type("Name", (str,), {})(): 1}, "Name would come back as a plain str"),
        ({"a": type("Cents", (int,), {})()}, "Cents would come back as a plain int"),
        (type("Share", (float,), {})(), "Share would come back as a plain float"),
        (enum.StrEnum("Hue", "RED").RED, "names no dataclass, NamedTuple or enum Hue"),
        (NamedTuple("Pair", [])(), "names no dataclass, NamedTuple or enum Pair"),
        ({"\ud83d" + "\ude00": 1}, "surrogates"),
        (float("nan"), "no JSON number"),
        (Decimal("NaN"), "NaN"),
        ("\ud83d" + "\ude00", "surrogates"),
        (datetime(2024, 1, 1, tzinfo=ZoneInfo.no_cache("UTC")), "cannot be found again"),
        (make_dataclass("Stranger", [])(), "names no dataclass, NamedTuple or enum Stranger"),
        (make_dataclass("Deposited", [])(), "another of that name"),
        ((nested(200),), "nested"),
        (nested(801), "nested"),
    ],
)
def test_what_would_not_come_back_is_refused_by_name(value, message):
    for encode in values.encode, values.encode_exact:
        with pytest.raises(TypeError, match=message):
            encode(value)


def test_a_value_that_holds_itself_is_refused_whatever_the_recursion_limit():
    script = """if True:
        import sys
        from supervisor._core.values import Values
        sys.setrecursionlimit(10**8)
        ring, book, pair = [], {}, ([],)
        ring += ring, ring
        book["pages"] = [0, {"of": book}]
        pair[0].append(pair)
        for value in ring, book, pair:
            for encode in Values(object).encode, Values(object).encode_exact:
                try:
                    encode(value)
                except TypeError as error:
                    print(str(error).partition(";")[0])
    """
    assert run(script).splitlines() == [
        *["cannot store value[0]: this list holds itself"] * 2,
        *["cannot store value['pages'][1]['of']: this dict holds itself"] * 2,
        *["cannot store value[0][0]: this tuple holds itself"] * 2,
    ]


def test_an_attribute_that_is_no_field_is_refused():
    order = Order(1)
    order.note = "rush"
    with pytest.raises(TypeError, match="Order.note is no field"):
        values.encode(order)
    counts = Counter()
    counts.note = "rush"
    with pytest.raises(TypeError, match="Counter.note is no item"):
        values.encode(counts)


@pytest.mark.parametrize("part", [[], {}, set(), Counter(), Order(1), Deposited([])])
def test_sharing_is_refused_on_request(part):
    values.encode_exact([part, part])
    values.encode_exact([Deposited(1), (1,)] * 2, unshared=True)
    with pytest.raises(TypeError, match=r"value\[1\].*appears twice"):
        values.encode_exact([part, part], unshared=True)


@pytest.mark.parametrize(
    "wrap", [lambda v: {1: v}, lambda v: Counter({1: v}), lambda v: (v,), Deposited]
)
def test_the_deepest_value_that_is_accepted_can_be_read(wrap):
    text = values.encode_exact(nested(200, wrap))
    assert values.encode_exact(values.decode(json.loads(text))) == text


def test_lifted_limits_let_in_nothing_that_a_default_interpreter_cannot_read():
    digits, depth = sys.get_int_max_str_digits(), sys.getrecursionlimit()
    sys.set_int_max_str_digits(0)
    sys.setrecursionlimit(5000)
    try:
        for value in 10**4300, [-(7**6000)], Deposited(7**6000), nested(990):
            with pytest.raises(TypeError, match="digits|nested"):
                values.encode(value)
        assert not values.encode([1 - 10**4300, "9" * 5000])[1]
    finally:
        sys.set_int_max_str_digits(digits)
        sys.setrecursionlimit(depth)


def test_a_field_added_with_a_default_is_filled_in():
    cls = make_dataclass("New", ["a", ("b", int, 2), ("c", list, field(default_factory=list))])
    assert Values(type("Shop", (), {"New": cls})).decode({"$New": {"a": 1}}) == cls(1)
    assert values.decode({"$Point": {"x": 1}}) == Point(1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"$Deposited": {}}, "Deposited.cents is not stored"),
        ({"$Point": {"x": 1, "z": 1}}, "no field 'z'"),
        ({"$Side": "DEBIT"}, "no member 'DEBIT'"),
        ({"$Bank": {}}, "names no dataclass"),
        ({"$decimal": "x"}, "no decimal"),
        ({"$set": "abc"}, "needs a list"),
        ({"$Counter()": "abc"}, "needs a dict"),
        ({"$set": [[]]}, "unhashable"),
    ],
)
def test_bad_data_is_a_value_error(data, message):
    with pytest.raises(ValueError, match=message):
        values.decode(data)


@pytest.mark.parametrize(
    "error", [Short(by=Decimal(3)), KeyError((1, 2)), FileNotFoundError(2, "gone", "a.txt")]
)
def test_an_exception_comes_back_without_its_constructor(error):
    copy = values.decode_error(json.loads(json.dumps(values.tag_error(error))))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_an_exception_that_would_change_is_refused():
    class Fickle(Exception):
        def __str__(self):
            return str(id(self))

    for error in Fickle(), Refusal(object()), SystemExit():
        with pytest.raises(TypeError, match="cannot store"):
            values.tag_error(error)


def test_the_module_of_an_exception_is_never_imported():
    with pytest.raises(ValueError, match="no exception classes"):
        values.decode_error({"module": "wave", "class": "Error", "args": [], "attributes": {}})
    assert "wave" not in sys.modules


def test_plain_values_import_nothing_heavy():
    script = """if True:
        import sys
        from supervisor._core.values import Values
        Values(object).decode([1]), Values(object).encode({"a": {1}})
        print({"dataclasses", "datetime", "decimal", "uuid", "inspect"} & set(sys.modules))
    """
    assert run(script) == "set()\n"
