"""What lies in a tree's directory, as its servers see it: through links to folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from supervisor._store import paths


def walk(folder: str | Path, recursive: bool = True, way: tuple[str, ...] = ()) -> Iterator[str]:
    """Every name that is not hidden, relative to the folder, in order. A missing one has none."""
    # Strings, because making a `Path` for each log takes longer than listing them.
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    way = (*way, str(folder))
    for name in names:
        if name[0] == "." or name == "lost+found":  # A volume has one, which only root may read.
            continue
        yield name
        if (
            recursive
            and not name.endswith(paths.LOG_SUFFIX)
            and leads_on(inner := f"{folder}/{name}", way)
        ):
            yield from (f"{name}/{below}" for below in walk(inner, True, way))


def find(folder: str | Path, suffix: str, recursive: bool = True) -> list[str]:
    return [name for name in walk(folder, recursive) if name.endswith(suffix)]


def leads_on(path: str, way: tuple[str, ...]) -> bool:
    """Whether it is a folder, and no link back to or above one of those that led to it."""
    if not os.path.isdir(path):
        return False
    return not os.path.islink(path) or not any(
        Path(earlier).resolve().is_relative_to(os.path.realpath(path)) for earlier in way
    )
