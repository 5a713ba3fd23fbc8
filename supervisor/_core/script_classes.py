"""Which of this process's classes a message means, when it names one that cannot be imported.

As with an import, the receiver's own class of that name is used, and is never changed. The
sender's is copied only if there is none, and each message brings that copy up to date.
"""

import os
import pickle
import sys
from enum import Enum
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from supervisor._core import models
from supervisor._core.fingerprint import spell
from supervisor._core.methods import old_names
from supervisor._core.spec import SCRIPTS


class Label(NamedTuple):
    """What stands for a class in a pickle."""

    module: str
    name: str
    shape: str  # Its members or fields, on which both sides must agree.
    token: tuple[int, bytes] | None  # Tells it from its namesakes: who first sent it, and an id.
    replaced: bool = False  # A later class has taken its name, so only its token stands for it.


_labels: WeakKeyDictionary[type, Label] = WeakKeyDictionary()
_by_token: WeakValueDictionary[object, type] = WeakValueDictionary()
_copies: WeakSet[type] = WeakSet()  # Those that came in a message.
_in_specs: WeakKeyDictionary[type, None] = WeakKeyDictionary()  # Those in a child's code.
# For each name, the class that children were last given under it.
_given: WeakValueDictionary[tuple[str, str], type] = WeakValueDictionary()


def label_of(cls: type) -> Label:
    if cls not in _labels:
        module = "__main__" if cls.__module__ == "__mp_main__" else cls.__module__
        label = _labels.setdefault(cls, Label(module, cls.__qualname__, _shape(cls), _new_token()))
        _by_token[label.token] = cls
    label = _labels[cls]
    # When a notebook's cell is run again, the servers still have the earlier class by that name.
    if _named(label) in (None, cls) or _given.get(label[:2]) is cls:
        return label
    return label._replace(replaced=True)


def label_in_spec(cls: type) -> Label:
    label = label_of(cls)
    _in_specs[cls] = None
    if _named(label) is not cls:
        return label
    _given[label[:2]] = cls
    return label._replace(token=None)  # It is random, and would make two runs of one script differ.


def adopt(cls: type, label: Label, *, in_spec: bool) -> None:
    """Take note of a class that was built here from a pickle."""
    if not in_spec:
        _copies.add(cls)
    label = _labels[cls] = label._replace(token=label.token or _new_token())
    if in_spec:
        _in_specs[cls] = None
    _by_token.setdefault(label.token, cls)


def is_own(cls: type) -> bool:
    return cls in _labels and cls not in _copies


def in_script(module: str, name: str) -> Any:
    """What a script now has under this qualified name, if anything."""
    found: Any = sys.modules.get(module) if module in SCRIPTS else None
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found if getattr(found, "__qualname__", None) == name else None


def find_own(label: Label) -> type | None:
    # The name comes first: a notebook's cell may have replaced the class that was sent.
    cls = None if label.replaced else _named(label)
    if cls is None and (cls := _by_token.get(label.token)) in _copies:
        return None
    if cls is None and not label.replaced:
        cls = _namesake(label) or _renamed(label)
    if cls is not None and (shape := label_of(cls).shape) != label.shape:
        raise TypeError(
            f"class {label.name} has ({label.shape}) for the sender and ({shape}) for the "
            "receiver; tree.restart() gives the servers this program's classes"
        )
    return cls


def find_same(label: Label) -> type | None:
    """The very class, or its copy. A child's code gives no token to one that has a name."""
    return _by_token.get(label.token) if label.token else _named(label)


def resolve(label: Label, definition: bytes | str) -> type:
    """Called by unpickling. `definition` is a pickle of the class, or why there is none."""
    if (cls := find_own(label)) is not None:
        return cls
    # It may be a class that the receiver has, whose instances would not equal those of a copy.
    if label.replaced and (_named(label) or _namesakes(label)):
        raise _unclear(label)
    problem = f"class {label.name} is unknown here, and cannot be sent"
    if isinstance(definition, str):
        raise TypeError(f"{problem}: {definition}")
    try:
        copy: type = pickle.loads(definition)
    except Exception as error:
        raise TypeError(f"{problem}: {error}") from error
    return find_same(label) or copy  # Another thread may have been first.


def _new_token() -> tuple[int, bytes]:
    return os.getpid(), os.urandom(12)


def _named(label: Label) -> type | None:
    cls = in_script(label.module, label.name)
    return cls if isinstance(cls, type) and cls.__module__ in SCRIPTS else None


def _namesakes(label: Label) -> dict[type, Label]:
    alive = [cls for reference in _in_specs.keyrefs() if (cls := reference()) is not None]
    return {cls: _labels[cls] for cls in alive if _labels[cls][:2] == label[:2]}


def _namesake(label: Label) -> type | None:
    """For a class that was made in a function: the one that this run of the program made."""
    found = {cls: known for cls, known in _namesakes(label).items() if not known.replaced}
    makers = {known.token[0] for known in (*found.values(), label) if known.token}
    if found and (len(found) > 1 or len(makers) == 1):
        raise _unclear(label)
    return next(iter(found), None)


def _renamed(label: Label) -> type | None:
    """The class in this child's code that had the name."""
    alive = (cls for reference in _in_specs.keyrefs() if (cls := reference()) is not None)
    found = [cls for cls in alive if label.name in old_names(cls)]
    return found[0] if len(found) == 1 else None


def _unclear(label: Label) -> TypeError:
    return TypeError(
        f"several classes are named {label.name}, so it is unclear which is meant; "
        "define it once, at the top level"
    )


def _shape(cls: type) -> str:
    if issubclass(cls, Enum):
        members = cls.__members__.items()
        return ", ".join(sorted(f"{name}={spell(member.value)}" for name, member in members))
    if issubclass(cls, tuple):
        return ", ".join(getattr(cls, "_fields", ()))
    if models.is_model(cls):  # It is pickled otherwise than a dataclass with these fields.
        return f"a model of {', '.join(models.field_names(cls))}"
    return ", ".join(getattr(cls, "__dataclass_fields__", ()))
