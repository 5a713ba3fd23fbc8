"""How the standard library's kinds of dict are stored: as a plain dict, under a tag."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from supervisor._core.scalars import Unstorable

_FACTORIES = (bool, int, float, str, list, dict, set, Counter)
_DEFAULT_TAGS: dict[Any, str] = {None: "defaultdict()"} | {
    factory: f"defaultdict({factory.__name__})" for factory in _FACTORIES
}

# What makes each from a plain dict. The brackets keep these tags apart from any class's name.
MAKERS: dict[str, Callable[[dict[Any, Any]], Any]] = {
    "Counter()": Counter,
    "OrderedDict()": OrderedDict,
    **{tag: partial(defaultdict, factory) for factory, tag in _DEFAULT_TAGS.items()},
}
KINDS = (Counter, OrderedDict, defaultdict)


def tag_of(value: Any) -> str:
    name = type(value).__name__
    if attributes := getattr(value, "__dict__", None):
        raise Unstorable(f"{name}.{min(attributes)} is no item and would be lost; drop it")
    if type(value) is not defaultdict:
        return f"{name}()"
    for factory, tag in _DEFAULT_TAGS.items():
        if value.default_factory is factory:
            return tag
    raise Unstorable(
        "a defaultdict would lose this factory; convert it with dict(), or use one of "
        + ", ".join(factory.__name__ for factory in _FACTORIES)
    )
