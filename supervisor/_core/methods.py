"""Which of a server's methods may be called."""

from collections.abc import Callable
from typing import Any

from supervisor.errors import suggestion

DEFERRED = "is async or a generator, so calling it would run nothing"
FORMERLY = "__formerly__"  # The attribute in which a method or a class has its old names.
EVERY, RETRIED = "__every__", "__retried__"  # Likewise for what those decorators say.
RETRY, DISCARD = "<retry>", "<discard>"  # Every server has these, for its dead letters.
COMPACT = "<compact>"  # Asks a server that has `keep` for a cut.
_WRAPPERS = (staticmethod, classmethod)

# By the module and name of a class that is being defined: each marked method, and its mark.
given_marks: dict[tuple[str, str], list[tuple[str, str]]] = {}

# As in `inspect`, whose import would add a tenth to the start of a tree.
CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR = 0x20, 0x80, 0x200


def is_deferred(function: Any) -> bool:
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return type(flags) is int and bool(flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))


def _is_public(cls: type, name: str, base: type) -> bool:
    """What `base` defines is not for callers."""
    hidden = name.startswith("_") or hasattr(base, name)
    return not hidden and callable(getattr(cls, name, None))


def public_methods(cls: type, base: type) -> tuple[str, ...]:
    return tuple(name for name in dir(cls) if _is_public(cls, name, base))


def old_names(owner: Any) -> tuple[str, ...]:
    """Those that `formerly` gave this very class or function. A subclass has none of them."""
    names: tuple[str, ...] = getattr(owner, "__dict__", {}).get(FORMERLY, ())
    return names


def renamed_methods(cls: type) -> dict[str, str]:
    """Each old name that `formerly` gives a method, with its present one. An override keeps them.

    Raises TypeError if a name could mean two methods.
    """
    found: dict[str, str] = {}
    for base in cls.__mro__[:-1]:
        for name, member in vars(base).items():
            kind = type(member)
            if name.startswith("_") or issubclass(kind, type) or not hasattr(kind, "__get__"):
                continue
            for old in old_names(member.__func__ if kind in _WRAPPERS else member):
                if hasattr(cls, old):
                    raise TypeError(
                        f"{cls.__name__}.{old} is still in use, so it cannot also mean {name}(): "
                        f'remove it, or remove @formerly("{old}")'
                    )
                if getattr(cls, found.setdefault(old, name)) != getattr(cls, name):
                    raise TypeError(
                        f"{found[old]}() and {name}() of {cls.__name__} each have "
                        f'@formerly("{old}"): keep it on one'
                    )
    return found


def scheduled_methods(cls: type) -> dict[str, Any]:
    """The schedule of each method that has `@every`. An override has only its own."""
    members = {name: member for base in cls.__mro__[-2::-1] for name, member in vars(base).items()}
    return {
        name: vars(member)[EVERY]
        for name, member in members.items()
        if hasattr(type(member), "__get__") and EVERY in getattr(member, "__dict__", ())
    }


def check_marks_are_kept(cls: type) -> None:
    """Or a schedule would silently never run."""
    for base in cls.__mro__:  # A mixin has not been checked yet.
        for name, mark in given_marks.pop((base.__module__, base.__qualname__), ()):
            if name in vars(base) and not hasattr(vars(base)[name], mark):
                decorator = f"@{mark.strip('_')}"
                raise TypeError(
                    f"another decorator hides {decorator} on {name}(): put {decorator} above it"
                )


def check_unscheduled(cls: type, what: str) -> None:
    """For a server that is not listed, and so does not run whenever its tree does."""
    for name in scheduled_methods(cls):
        raise TypeError(
            f"{cls.__name__}.{name} has @every, so it cannot be {what}. Put the schedule on a "
            "listed Child, which may cast to others, or set a timer with cast_at()"
        )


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
