"""What `formerly` may be put on, and which names it may give."""

from types import FunctionType
from typing import Any
from weakref import WeakSet

from supervisor._core.classes import Classes, is_storable
from supervisor._core.methods import FORMERLY, old_names

renamed_classes: WeakSet[type] = WeakSet()  # Those that this process has defined.


def check(names: tuple[Any, ...]) -> None:
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError('formerly takes one or more old names as text: write @formerly("old")')
    for name in names:
        if not all(part.isidentifier() or part == "<locals>" for part in name.split(".")):
            raise ValueError(f'{name!r:.80} is no name of a class or method: write it as "old"')


def check_classes_of(server: type) -> None:
    """Raise TypeError if an old name could mean two of the classes that this server knows."""
    if renamed_classes:
        Classes(server).check_old_names()


def give(target: Any, names: tuple[str, ...]) -> None:
    if isinstance(target, staticmethod | classmethod):
        target = target.__func__
    if isinstance(target, type):
        _check_class(target, names)
        renamed_classes.add(target)
    else:
        _check_method(target, names)
    setattr(target, FORMERLY, tuple(dict.fromkeys((*names, *old_names(target)))))


def _check_class(cls: type, names: tuple[str, ...]) -> None:
    name = cls.__qualname__
    if not (is_storable(cls) or issubclass(cls, Exception)):
        raise TypeError(
            f"{name} is no dataclass, NamedTuple, enum, pydantic 2 model or exception: write "
            "@formerly above @dataclass. A server's class needs none, and its path has "
            "Child(..., formerly=...)"
        )
    if name in names:
        raise ValueError(f"{name} still has that name: give @formerly only its earlier ones")


def _check_method(method: Any, names: tuple[str, ...]) -> None:
    function = getattr(method, "__wrapped__", method)
    if not (callable(method) and isinstance(function, FunctionType)):
        raise TypeError(
            f"@formerly goes on a stored class or a server's method, not on {method!r:.80}"
        )
    for name in function.__name__, *names:
        if name.startswith("_") or "." in name:
            raise ValueError(
                f"no proxy can call {name!r}: @formerly gives a public method its old public name"
            )
    if function.__name__ in names:
        raise ValueError(
            f"{function.__name__}() still has that name: give @formerly only its earlier ones"
        )
    if "." not in function.__qualname__:
        raise TypeError(f"{function.__name__}() is in no class: put @formerly on a server's method")
