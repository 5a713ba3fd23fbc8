"""Other ways to make a call: under a key, and from asyncio."""

from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from typing import Any, ParamSpec, TypeVar

from supervisor._calling.link import Link
from supervisor._calling.waiting import own_runtime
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

    A task that is made in the block keeps the key. One that is made after its end never has it.
    """
    if not isinstance(key, str):
        raise TypeError(f"a key must be text, not {key!r:.100}")
    if not 0 < len(key) <= MAX_KEY:
        raise ValueError(f"a key has 1 to {MAX_KEY} characters, not {len(key):,}")
    return keys.under(from_json(to_json(key)))  # As a log will give it back.


def acall(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, T]:
    """Call a proxy's method without blocking the event loop, and with no thread for the call.

    It takes the key of `once` where it is written, whichever task then awaits it.
    Cancelling stops the waiting. The call may still take effect.
    """
    if not isinstance(getattr(method, "link", None), Link):
        raise TypeError(f"acall takes a proxy's method, such as cart.hold, not {method!r:.100}")
    return _acall(keys.current(), method, args, kwargs)


async def _acall(
    key: str | None, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    from supervisor._calling.aio import AsyncioWaiter  # A program without asyncio never loads it.

    if own_runtime():  # A server's inner calls are made one after the other.
        with keys.under(key):
            return method(*args, **kwargs)
    link: Link = method.link
    call = link.new_call(method.target.method, args, kwargs)._replace(key=key)
    return await link.call_in_loop(AsyncioWaiter(), call)
