"""Puts what `@every` or `@retried` says on a method, if it is one that they suit."""

import inspect
from types import FunctionType
from typing import Any

from supervisor._core.methods import DEFERRED, EVERY, given_marks, is_deferred


def put(method: Any, mark: str, value: object, base: type) -> None:
    decorator = f"@{mark.strip('_')}"
    function = inspect.unwrap(method)
    if not (isinstance(method, FunctionType) and isinstance(function, FunctionType)):
        raise TypeError(f"{decorator} goes on a server's method, not on {method!r:.80}")
    name, owner = function.__name__, function.__qualname__.rpartition(".")[0]
    if not owner or owner.endswith("<locals>"):
        raise TypeError(f"{name}() is in no class: put {decorator} on a server's method")
    if name.startswith("_") or hasattr(base, name):
        raise TypeError(f"nothing can be cast to {name}(): put {decorator} on a public method")
    if is_deferred(method):
        raise TypeError(f"{name}() {DEFERRED}")
    if hasattr(method, mark):
        raise TypeError(f"{name}() has {decorator} twice: keep one, or write a second method")
    if mark == EVERY:
        try:
            inspect.signature(method, follow_wrapped=False).bind("self")
        except TypeError:
            raise TypeError(
                f"a schedule gives {name}() no arguments: remove them, or give them defaults"
            ) from None
    setattr(method, mark, value)
    given_marks.setdefault((function.__module__, owner), []).append((name, mark))
