"""The source files of the last deploy that the gate refused, while they lie as it found them.

Each child imports its code from disk. Code that was edited in place would so run in a member that
wakes, although it was refused, and write records that the old code cannot read.
"""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from supervisor._core.spec import Launch
from supervisor._os import files, ids
from supervisor.errors import StartError


def loaded_files() -> set[str]:
    return set(map(os.path.realpath, _files()))


def checksums() -> frozenset[int]:
    """Of the program's own files. What is installed is too much to read at each start."""
    package = os.path.dirname(os.path.dirname(__file__))
    installed = (*(f"{prefix}/lib" for prefix in (sys.prefix, sys.base_prefix)), f"{package}/")
    return frozenset(_checksum(file) for file in _files() if not file.startswith(installed))


def note(directory: Path) -> None:
    """In the program whose deploy was refused."""
    changed = {file: _changed_at(file) for file in loaded_files()}
    with suppress(OSError):
        with open(draft := f"{_file(directory)}.{ids.pid()}", "w", opener=files.private) as opened:
            json.dump(changed, opened)
        os.replace(draft, _file(directory))


def check(launch: Launch, target: object, preloaded: frozenset[str]) -> None:
    """In a child that has just loaded its code. `preloaded` are modules that it did not read."""
    if not os.access(noted := _file(launch.settings.directory), os.F_OK):
        return
    with suppress(OSError, ValueError), open(noted, "rb") as opened:
        changed = json.load(opened)
        if (home := _import_root(target)) and not any(file.startswith(home) for file in changed):
            return  # That was another release, which at most shares libraries with this one.
        edited = {file: at for file, at in changed.items() if at > launch.made}
        # Any one lifts it, since the others may only have been written again as they were.
        if not edited or any(_changed_at(file) != at for file, at in edited.items()):
            return
        inherited = (getattr(sys.modules.get(name), "__file__", None) for name in preloaded)
        own = loaded_files() - {os.path.realpath(file) for file in inherited if file}
        for file in sorted(own & edited.keys()):
            if _checksum(file) not in launch.checksums:
                raise StartError(
                    f"the gate has refused the code in {file}; put the old code back, or "
                    "deploy a fix"
                )


def _import_root(target: object) -> str | None:
    """The folder from which its top-level module or package was imported."""
    name = getattr(target, "__module__", "")
    if not (file := getattr(sys.modules.get(name), "__file__", None)):
        return None
    depth = 1 + name.count(".") + file.endswith("/__init__.py")
    return os.path.join(os.path.normpath(os.path.realpath(file) + "/.." * depth), "")


def _files() -> set[str]:
    found = set()
    for module in list(sys.modules.values()):
        with suppress(AttributeError):  # Not `getattr`, which would wake a lazy module.
            found.add(object.__getattribute__(module, "__file__"))
    return {file for file in found if isinstance(file, str)}


def _checksum(file: str) -> int:
    try:
        with open(file, "rb") as opened:
            return crc32(opened.read(), crc32(os.fsencode(os.path.basename(file))))
    except OSError:
        return 0


def _changed_at(file: str) -> int:
    try:
        return os.stat(file).st_ctime_ns
    except OSError:
        return 0


def _file(directory: Path) -> str:
    return f"{directory}/.supervisor/refused"
