"""Which of a server's methods may be called."""

from collections.abc import Callable
from typing import Any

from supervisor.errors import suggestion

DEFERRED = "is async or a generator, so calling it would run nothing"
FORMERLY = "__formerly__"  # The attribute in which a method or a class has its old names.
RETRY, DISCARD = "<retry>", "<discard>"  # Every server has these, for its dead letters.

# As in `inspect`, whose import would add a tenth to the start of a tree.
CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR = 0x20, 0x80, 0x200


def is_deferred(function: Any) -> bool:
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return bool(flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))


def _is_public(cls: type, name: str, base: type) -> bool:
    """What `base` defines is not for callers."""
    hidden = name.startswith("_") or hasattr(base, name)
    return not hidden and callable(getattr(cls, name, None))


def public_methods(cls: type, base: type) -> tuple[str, ...]:
    return tuple(name for name in dir(cls) if _is_public(cls, name, base))


def renamed_methods(cls: type) -> dict[str, str]:
    """Each old name that `formerly` gives a method, with its present one."""
    return {
        old: name
        for name in dir(cls)
        if not name.startswith("_")
        for old in getattr(getattr(cls, name, None), FORMERLY, ())
    }


def check_method(cls: type, name: str, base: type) -> None:
    """Raise unless a proxy may call this."""
    if not _is_public(cls, name, base):
        nearest = suggestion(name, public_methods(cls, base))
        raise AttributeError(
            f"{cls.__name__} has no method {name!r} that a proxy may call{nearest}"
        )
    if is_deferred(getattr(cls, name)):
        raise AttributeError(f"{cls.__name__}.{name} {DEFERRED}")


def check_arguments(
    raised: TypeError,
    method: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> TypeError | None:
    """Once a call has raised `TypeError`: the caller's mistake, if it was not the server's."""
    import inspect
    from traceback import walk_tb

    body = getattr(inspect.unwrap(method), "__code__", None)
    if any(frame.f_code is body for frame, _ in walk_tb(raised.__traceback__)):
        return None
    signature = inspect.signature(method)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        return TypeError(f"{name}{signature}: {error}")
    return None
