"""A class taken apart and put together again: as cloudpickle does it, with a few repairs."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from supervisor._core import model_parts, models, script_classes
from supervisor._core.script_classes import Label

# Where Python keeps annotations, in one version or another. They travel apart from the rest.
_ANNOTATIONS = {"__annotations__", "__annotations_cache__", "__annotate__", "__annotate_func__"}

_attributes: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()  # Those that `_fill` has set.


class Arrival(NamedTuple):
    """A class in one message or spec, whose extras may each bring it again."""

    label: Label
    in_spec: bool
    number: int
    filled: dict[int, type]  # By number. Empty when sent, and shared by all that arrive together.


def reduce(
    cls: type, reduction: tuple[Any, ...], arrival: Arrival, hints: dict[str, Any]
) -> tuple[Any, ...]:
    """`reduction` is cloudpickle's: an empty class first, as its contents may refer to it."""
    make, (*args, _, extra), (attributes, slots), _, _, fill = reduction
    if not issubclass(cls, Enum):
        args[2:4] = _bases(cls), args[3] | _needed_at_creation(cls)
    if models.is_model(cls):
        args[3], attributes = args[3] | model_parts.DEFERRED, model_parts.sent(attributes)
    attributes = {name: value for name, value in attributes.items() if name not in _ANNOTATIONS}
    # Without cloudpickle's id for the class, by which it would overwrite the original.
    empty = arrival, make, (*args, None, extra)
    return _make, empty, (arrival, fill, attributes, slots, hints), None, None, _fill


def _bases(cls: type) -> tuple[type, ...]:
    """Not those written in its definition: `NamedTuple` would generate another class."""
    is_typed_dict = type(cls).__name__ == "_TypedDictMeta"  # It adds `dict`, and refuses to get it.
    return tuple(base for base in cls.__bases__ if not (is_typed_dict and base is dict))


def _needed_at_creation(cls: type) -> dict[str, Any]:
    return {name: vars(cls)[name] for name in ("__slots__", "__orig_bases__") if name in vars(cls)}


# The rest is called by unpickling.


def _make(arrival: Arrival, make: Callable[..., type], args: tuple[Any, ...]) -> type:
    label = arrival.label
    cls = arrival.filled.get(arrival.number)
    if cls is None and not arrival.in_spec:
        cls = script_classes.find_own(label)
    if cls is None:
        cls = script_classes.find_same(label)
    if cls is None:
        cls = make(*args)
        cls.__qualname__ = label.name
    return cls


def _fill(cls: type, contents: tuple[Any, ...]) -> None:
    arrival, fill, attributes, slots, hints = contents
    if arrival.number in arrival.filled or script_classes.is_own(cls):
        return
    fill(cls, (attributes, slots))
    for name in _attributes.get(cls, set()) - attributes.keys():  # The original has lost them.
        delattr(cls, name)
    _attributes[cls] = set(attributes)
    if hints:
        cls.__annotations__ = hints
    arrival.filled[arrival.number] = cls
    script_classes.adopt(cls, arrival.label, in_spec=arrival.in_spec)


def set_on_member(where: tuple[Arrival, str], name: str, value: object) -> None:
    arrival, member = where
    if (cls := arrival.filled.get(arrival.number)) is not None:  # Or it is the receiver's own.
        vars(getattr(cls, member))[name] = value
