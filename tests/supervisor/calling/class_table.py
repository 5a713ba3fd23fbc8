"""A script that tries each kind of class in each place, and prints the cells that go wrong."""

import abc
import collections
import dataclasses
import enum
import functools
import sys
import threading
import typing

import msgspec

from supervisor.server import Refusal, Server
from supervisor.tree import Child, Supervisor

T = typing.TypeVar("T")


class Plain:
    def __init__(self, n):
        self.n = n


class Slotted:
    __slots__ = ("__hidden", "n")

    def __init__(self, n):
        self.n = self.__hidden = n


@dataclasses.dataclass
class Data:
    n: int
    more: list[Plain] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(slots=True, frozen=True)
class Frozen:
    n: int


class Typed(typing.NamedTuple):
    m: int
    unit: str = "cm"

    @property
    def n(self):
        return self.m


class GenericTuple(typing.NamedTuple, typing.Generic[T]):
    n: T


Untyped = collections.namedtuple("Untyped", "n")


class Extended(collections.namedtuple("Extended", "n")):
    __slots__ = ()


class Colour(enum.Enum):
    RED = 7
    ROUGE = RED

    @property
    def n(self):
        return self.value


class Rights(enum.Flag):
    READ = 1
    WRITE = 2
    RUN = 4
    EDIT = 3

    @property
    def n(self):
        return self.value


class Locked(enum.Enum):
    DOOR = 7

    def __init__(self, n):
        self.lock, self.n = threading.Lock(), n


class Base(typing.TypedDict):
    n: int


class Keyed(Base, total=False):
    note: str


class Cached(Plain):
    @functools.lru_cache(maxsize=2)  # noqa: B019
    def count(self, n):
        return n and 1 + self.count(n - 1)

    @functools.cached_property
    def counted(self):
        return self.count(self.n)


class Shape(abc.ABC):
    @abc.abstractmethod
    def sides(self): ...


class Heptagon(Shape):
    def __init__(self, n):
        self.n = n

    def sides(self):
        return self.n


class Sided(typing.Protocol[T]):
    def sides(self) -> T: ...


class Box(Plain, Sided[int], typing.Generic[T]):
    pass


class Failed(Exception):
    @property
    def n(self):
        return self.args[0]


class Refused(Failed, Refusal):
    pass


class Rule(Plain):
    def rate(self):
        return self.n


Old = Rule


class Rule(Old):
    def rate(self):
        return super().rate() + 1


class Struct(msgspec.Struct):
    n: int


class Unpicklable:
    lock = threading.Lock()


class Unloadable:
    class Fuse:
        def __reduce__(self):
            return int, ("no number",)

    fuse = Fuse()


@dataclasses.dataclass
class Annotated:
    n: int
    a: Struct | None = None
    b: Unpicklable | None = None
    c: Unloadable | None = None

    def method(self, a: Struct, b: Unpicklable) -> Unloadable: ...


def n(value):
    return value.n


# Each class, with what finds the 7 in `cls(7)`.
STORABLE = dict.fromkeys(
    [Data, Frozen, Typed, GenericTuple, Untyped, Extended, Colour, Rights, Locked, Annotated], n
)
KINDS = STORABLE | dict.fromkeys([Plain, Slotted, Box, Failed, Refused], n)
KINDS |= {
    Cached: lambda value: value.counted,
    Heptagon: lambda value: value.sides(),
    Old: lambda value: value.rate(),
    Rule: lambda value: value.rate() - 1,
}
if sys.version_info >= (3, 12):
    exec("class Modern[U: Plain](Plain):\n def get(self) -> U: ...\nKINDS[Modern] = n")
if sys.version_info >= (3, 14):
    exec("class Lazy(Plain):\n x: Missing\n def get(self) -> sys.missing: ...\nKINDS[Lazy] = n")
STAY_BEHIND = [Struct, Unpicklable, Unloadable]


class Stranger(Server):
    """Knows none of the classes."""

    def __init__(self, given=None):
        self.given = given

    def run(self, function, *args):
        return function(*args)

    def read_given(self, read):
        return read(self.given), self.given


def owner_of(cls):
    class Owner(Stranger):
        def make(self):
            return cls(7)

        def owns(self, value):
            return type(value) is cls

        def fail(self):
            raise cls(7)

        def store(self):
            self.emit({"value": cls(7), "not plain JSON": b""})

        def apply(self, event):
            self.given = event["value"]

    return Owner


def annotated_with(hint):
    class Hinted(Stranger):
        def method(self, value): ...

        def hint(self):
            return typing.get_type_hints(self.method)["value"]

    Hinted.method.__annotations__ = {"value": hint}
    return Hinted


def name(cls):
    return "Old" if cls is Old else cls.__name__


def cell(cls, place, check):
    try:
        if not check():
            print(name(cls), place, "is wrong")
    except Exception as error:
        print(name(cls), place, repr(error))


def raised(call, *args):
    try:
        call(*args)
    except Exception as error:
        return error


def throw(error):
    raise error


def try_everywhere(cls, read):
    stranger, owner = tree.proxy("stranger"), tree.proxy(f"own-{name(cls)}")

    def is_right(value):
        return type(value) is cls and read(value) == 7

    def holds(server):
        seven, value = server.read_given(read)
        return seven == 7 and is_right(value)

    cell(cls, "as a reply", lambda: is_right(owner.make()))
    cell(cls, "to its owner", lambda: owner.owns(cls(7)) and owner.run(read, cls(7)) == 7)
    cell(cls, "to a stranger", lambda: stranger.run(read, cls(7)) == 7)
    cell(cls, "there and back", lambda: is_right(stranger.run(lambda value: value, cls(7))))
    cell(cls, "made by a stranger", lambda: is_right(stranger.run(cls, 7)))
    cell(cls, "in args", lambda: holds(tree.proxy(f"args-{name(cls)}")))
    if cls in STORABLE:
        cell(cls, "as an event", lambda: holds(owner))
    if issubclass(cls, Exception):
        cell(cls, "raised", lambda: is_right(raised(owner.fail)))
        cell(cls, "raised by a stranger", lambda: is_right(raised(stranger.run, throw, cls(7))))


def try_annotation(cls):
    expected = [typing.Any] if cls in STAY_BEHIND else [cls]
    cell(cls, "as an annotation", lambda: [tree.proxy(f"hint-{name(cls)}").hint()] == expected)


def try_the_rest():
    stranger = tree.proxy("stranger")
    keys = stranger.run(lambda cls: (cls.__required_keys__, typing.get_type_hints(cls)), Keyed)
    cell(Keyed, "to a stranger", lambda: keys == ({"n"}, {"n": int, "note": str}))
    for value in Struct(7), Unpicklable(), Unloadable():
        error = repr(raised(stranger.run, id, value))
        cell(type(value), error, lambda: f"class {name(type(value))} is" in error)  # noqa: B023


hinted = [*KINDS, Keyed, *STAY_BEHIND]
children = [
    Child("stranger", Stranger),
    Child("quoted", annotated_with(f"tuple[{', '.join(map(name, hinted))}]")),
    *(Child(f"own-{name(cls)}", owner_of(cls)) for cls in KINDS),
    *(Child(f"args-{name(cls)}", Stranger, [cls(7)]) for cls in KINDS),
    *(Child(f"hint-{name(cls)}", annotated_with(cls)) for cls in hinted),
]
with Supervisor(children).start("state") as tree:
    for cls in STORABLE:
        tree.proxy(f"own-{name(cls)}").store()
    for when in "at first", "after a restart":
        print(when)
        for cls, read in KINDS.items():
            try_everywhere(cls, read)
        for cls in hinted:
            try_annotation(cls)
        try_the_rest()
        if when == "at first":
            tree.restart()
