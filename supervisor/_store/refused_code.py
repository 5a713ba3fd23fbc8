"""The source files of the last deploy that the gate refused, while they lie as it found them.

Each child imports its code from disk. Code that was edited in place would so run in a member that
wakes, although it was refused, and write records that the old code cannot read.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from supervisor._os import files, ids
from supervisor.errors import StartError


def loaded_files() -> set[str]:
    found = set()
    for module in list(sys.modules.values()):
        with suppress(AttributeError):  # Not `getattr`, which would wake a lazy module.
            found.add(object.__getattribute__(module, "__file__"))
    return {os.path.realpath(file) for file in found if isinstance(file, str)}


def note(directory: Path) -> None:
    """In the program whose deploy was refused."""
    changed = {file: _changed_at(file) for file in loaded_files()}
    with suppress(OSError):
        with open(draft := f"{_file(directory)}.{ids.pid()}", "w", opener=files.private) as opened:
            json.dump(changed, opened)
        os.replace(draft, _file(directory))


def check(directory: Path, launched: int, preloaded: frozenset[str]) -> None:
    """In a child that has just loaded its code. `preloaded` are modules that it did not read."""
    if not os.access(_file(directory), os.F_OK):
        return
    with suppress(OSError, ValueError), open(_file(directory), "rb") as opened:
        edited = {file: at for file, at in json.load(opened).items() if at > launched}
        # Any one lifts it, since the others may only have been written again as they were.
        if not edited or any(_changed_at(file) != at for file, at in edited.items()):
            return
        inherited = (getattr(sys.modules.get(name), "__file__", None) for name in preloaded)
        own = loaded_files() - {os.path.realpath(file) for file in inherited if file}
        if refused := sorted(own & edited.keys()):
            raise StartError(
                f"the gate has refused the code in {refused[0]}; put the old code back, or "
                "deploy a fix"
            )


def _changed_at(file: str) -> int:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return 0


def _file(directory: Path) -> str:
    return f"{directory}/.supervisor/refused"
