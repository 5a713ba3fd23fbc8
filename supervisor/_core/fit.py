"""Whether a stored call fits a server's present code: `why_unfit`. No I/O, and no method is run."""

import inspect
from typing import Any

from supervisor._core.methods import DISCARD, RETRY, check_method, renamed_methods
from supervisor._core.values import Values


def why_unfit(cls: type, values: Values, method: str, arguments: Any) -> str | None:
    """None, or the cause and its cure, in the same words for all calls that share that cause.

    `cls` is the target's class, and `method` may be an old name. `arguments` are as a cast, a
    letter or a pending call holds them, or None if they could not be stored. `values` are those of
    the server in whose files they lie: for a cast, its sender.
    """
    if method in (RETRY, DISCARD):
        return None
    name = renamed_methods(cls).get(method, method)
    base = next(base for base in cls.__mro__ if base.__module__ == "supervisor.server")
    try:
        check_method(cls, name, base)
    except AttributeError:
        return (
            f"{cls.__name__} has no method {name}() that may be called: if it was renamed, write "
            f'@formerly("{name}") on it; otherwise keep it until no stored call needs it'
        )
    if arguments is None:
        return None
    try:
        args, kwargs = values.decode(arguments)
    except ValueError as error:
        return f"the arguments of {name}(): {error}"
    function = getattr(cls, name)
    takes_self = hasattr(type(function), "__get__") and not isinstance(
        inspect.getattr_static(cls, name), staticmethod | classmethod
    )
    try:
        inspect.signature(function).bind(*[None] * takes_self, *args, **kwargs)
    except TypeError as error:
        return (
            f"{cls.__name__}.{name}() does not take the stored arguments ({error}): give each new "
            "parameter a default, and keep each old one until no stored call needs it"
        )
    except ValueError:  # It has no signature to check.
        pass
    return None
