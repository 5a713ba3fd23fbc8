"""Which of this process's classes a message means, when it names one that cannot be imported.

As with an import, the receiver's own class of that name is used, and is never changed. The
sender's is copied only if there is none.
"""

import os
import pickle
import sys
from enum import Enum
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from supervisor._core.fingerprint import spell
from supervisor._core.spec import SCRIPTS


class Label(NamedTuple):
    """What stands for a class in a pickle."""

    module: str
    name: str
    shape: str  # Its members or fields, on which both sides must agree.
    token: tuple[int, bytes] | None  # Tells it from its namesakes: who first sent it, and an id.


_labels: WeakKeyDictionary[type, Label] = WeakKeyDictionary()
_by_token: WeakValueDictionary[object, type] = WeakValueDictionary()
_in_specs: WeakKeyDictionary[type, None] = WeakKeyDictionary()  # Those in a child's code.


def label_of(cls: type) -> Label:
    if cls not in _labels:
        module = "__main__" if cls.__module__ == "__mp_main__" else cls.__module__
        remember(cls, Label(module, cls.__qualname__, _shape(cls), None), in_spec=False)
    return _labels[cls]


def remember(cls: type, label: Label, *, in_spec: bool) -> None:
    label = label._replace(token=label.token or (os.getpid(), os.urandom(12)))
    _by_token.setdefault(_labels.setdefault(cls, label).token, cls)
    if in_spec:
        _in_specs[cls] = None


def in_script(module: str, name: str) -> Any:
    """What a script now has under this qualified name, if anything."""
    found: Any = sys.modules.get(module) if module in SCRIPTS else None
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if getattr(found, "__qualname__", None) == name else None


def find(label: Label) -> type | None:
    # The name comes first: a notebook's cell may have replaced the class that was sent.
    cls: type | None = in_script(label.module, label.name)
    if not (isinstance(cls, type) and cls.__module__ in SCRIPTS):
        cls = _by_token.get(label.token) or _namesake(label)
    if cls is not None and (shape := label_of(cls).shape) != label.shape:
        raise TypeError(
            f"class {label.name} has ({label.shape}) for the sender and ({shape}) for the "
            "receiver; tree.restart() gives the servers this program's classes"
        )
    return cls


def resolve(label: Label, definition: bytes | str) -> type:
    """Called by unpickling. `definition` is a pickle of the class, or why there is none."""
    if (cls := find(label)) is not None:
        return cls
    if isinstance(definition, str):
        raise TypeError(f"class {label.name} is unknown here, and cannot be sent: {definition}")
    copy = pickle.loads(definition)
    return _by_token.setdefault(label.token, copy)  # Another thread may have been first.


def _namesake(label: Label) -> type | None:
    """For a class that was made in a function: the one that this run of the program made."""
    alive = [cls for reference in _in_specs.keyrefs() if (cls := reference()) is not None]
    found = {cls: _labels[cls] for cls in alive if _labels[cls][:2] == label[:2]}
    makers = {known.token[0] for known in (*found.values(), label) if known.token}
    if found and (len(found) > 1 or len(makers) == 1):
        raise TypeError(
            f"several classes are named {label.name}, so it is unclear which is meant; "
            "define it once, at the top level"
        )
    return next(iter(found), None)


def _shape(cls: type) -> str:
    if issubclass(cls, Enum):
        members = cls.__members__.items()
        return ", ".join(sorted(f"{name}={spell(member.value)}" for name, member in members))
    if issubclass(cls, tuple):
        return ", ".join(getattr(cls, "_fields", ()))
    return ", ".join(getattr(cls, "__dataclass_fields__", ()))
