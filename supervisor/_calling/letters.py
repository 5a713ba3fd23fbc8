"""A tree's dead letters, as read from its logs."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from supervisor._core import codec
from supervisor._core.letters import DeadLetter, from_stored
from supervisor._core.records import Fields
from supervisor._core.spec import Spec
from supervisor._core.values import Values
from supervisor._store import scanning


def read(directory: Path, tree: Spec | None, with_retries: bool = False) -> list[DeadLetter]:
    """Oldest first. With no spec, no code is loaded."""
    found_in_logs = scanning.all_bookkeeping(directory, lambda entry: entry.has_letters)
    found = [
        _decode(letter, tree)
        for bookkeeping in found_in_logs
        for letter in (bookkeeping.letters.values() if with_retries else bookkeeping.dead_letters())
    ]
    return sorted(found, key=lambda letter: letter.time)


def _decode(letter: Fields, tree: Spec | None) -> DeadLetter:
    if tree is not None:
        names = (name for name in ("holder", "to", "from") if letter[name])
        letter = letter | {name: tree.present_path(letter[name]) for name in names}
    return from_stored(
        letter, *_arguments(letter["arguments"], tree and tree.find(letter["holder"]))
    )


def _arguments(stored: Any, holder: Spec | None) -> Any:
    """Only the holder's code knows its classes. Where that cannot be had, their tags are left."""
    with suppress(ValueError):
        return Values(object).decode(stored) or (None, None)
    if holder is not None:
        with suppress(Exception):
            return Values(codec.loads(holder.code)[0]).decode(stored)
    return stored
