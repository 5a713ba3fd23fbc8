"""Other ways to make a call: under a key, and from asyncio."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

from supervisor._calling.link import Link
from supervisor._calling.waiting import own_host
from supervisor._core import keys
from supervisor._core.records import from_json, to_json

__all__ = ["acall", "once"]

P = ParamSpec("P")
T = TypeVar("T")

MAX_KEY = 255


def once(key: str) -> AbstractContextManager[None]:
    """Within the block, a call takes effect once for this key, however often it is made.

    A server keeps the key for each method, as long as its log lasts. The same call under that key
    gets the first reply, from any program. Other arguments raise `KeyReused`.
    """
    if not isinstance(key, str):
        raise TypeError(f"a key must be text, not {key!r:.100}")
    if not 0 < len(key) <= MAX_KEY:
        raise ValueError(f"a key has 1 to {MAX_KEY} characters, not {len(key):,}")
    return keys.under(from_json(to_json(key)))  # As a log will give it back.


async def acall(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a proxy's method without blocking the event loop, and with no thread for the call.

    Cancelling stops the waiting. The call may still take effect.
    """
    from supervisor._calling.aio import AsyncioWaiter  # A program without asyncio never loads it.

    link: Any = getattr(method, "link", None)
    if not isinstance(link, Link):
        raise TypeError(f"acall takes a proxy's method, such as cart.hold, not {method!r:.100}")
    if own_host():  # A server's inner calls are made one after the other.
        return method(*args, **kwargs)
    call = link.new_call(method.target.method, args, kwargs)  # type: ignore[attr-defined]
    return await link.call_in_loop(AsyncioWaiter(), call)  # type: ignore[no-any-return]
