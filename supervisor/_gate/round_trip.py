"""Whether `restore` gives back, from a snapshot, the state that a replay gives."""

import re
from collections.abc import Callable
from typing import Any

from supervisor._core import codec, compare
from supervisor._replaying.apart import Subject
from supervisor._serving.class_state import ClassState
from supervisor.server import Server

_LEAF = re.compile(r"(\w*)(.*?)(?: = | is )(.*)", re.DOTALL)
# A container's type is not compared when it has items, and so not when it has none.
_EMPTY = re.compile(r"\[\]|\{\}|(Counter|OrderedDict)?\(\)|defaultdict\(.*, \{\}\)")

Leaves = set[tuple[str, ...]]  # Each is an attribute, the way from it, and a value.


def why_lossy(
    subject: Subject,
    server: Server,
    state: Any,
    class_state: ClassState,
    replay: Callable[[], Server | None],
) -> str | None:
    """`state` is the server's snapshot, as it is stored. This resets the class."""
    replayed = _leaves(server)
    class_state.reset()
    twin = subject.new()
    try:
        twin.restore(subject.values.decode(state))
    except Exception as error:
        return f"cannot restore its own snapshot: {codec.describe(error)}"
    # What only `restore` assigns is no state.
    names = {leaf[0] for leaf in replayed}
    if not (different := {leaf[:2] for leaf in replayed ^ _leaves(twin) if leaf[0] in names}):
        return None
    # Nor is what differs between two replays, such as the time at which it was made.
    class_state.reset()
    if (again := replay()) is not None:
        different -= {leaf[:2] for leaf in replayed ^ _leaves(again)}
    lost = ", ".join(sorted({f"self.{name}" for name, _ in different}))
    return f"has another {lost} after restore() than after a replay" if lost else None


def _leaves(server: Server) -> Leaves:
    inherited = {
        name: value
        for owner in reversed(type(server).__mro__)
        for name, value in vars(owner).items()
        if owner not in Server.__mro__ and not name.startswith(("__", "_abc_"))
        if not (callable(value) or hasattr(value, "__get__"))
    }
    found = filter(None, map(_LEAF.fullmatch, compare.flatten(server, set(), inherited)))
    return {(leaf[1], leaf[2], "" if _EMPTY.fullmatch(leaf[3]) else leaf[3]) for leaf in found}
