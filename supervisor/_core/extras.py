"""Parts of a pickle that its value can do without, such as a class that an annotation names.

Whether something unpickles shows only in the receiver, and one failure spoils a whole pickle. So
each extra has a pickle of its own, and is put in its place last, if it has arrived.
"""

import io
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Put = Callable[[Any, str, Any], None]  # Like `setattr`.
Place = tuple[Put, object, str, int]  # The first arguments of a `Put`, and the number of an extra.
# A pickle of an extra and of the places in it, and the objects that it shares with the main pickle.
Packed = tuple[bytes, list[object]]


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shared: list[object]) -> None:
        super().__init__(io.BytesIO(data))
        self._shared = shared

    def persistent_load(self, index: int) -> object:
        return self._shared[index]


def complete(value: object, places: list[Place], extras: dict[int, Packed]) -> object:
    """Called by unpickling."""
    arrived = {}
    for number, packed in extras.items():
        with suppress(Exception):
            arrived[number], inner = _Unpickler(*packed).load()
            places += inner
    for put, where, name, number in places:
        if number in arrived:
            put(where, name, arrived[number])
    return value
