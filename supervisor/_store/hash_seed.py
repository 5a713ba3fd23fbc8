"""A directory's `PYTHONHASHSEED`, by which a call that is run again meets a set in the same order.

A pending call may depend on it, so it is synced before it is used, and goes into a backup.
"""

from contextlib import suppress
from pathlib import Path

from supervisor._os import files, ids
from supervisor._store import paths


def environment(directory: Path) -> dict[str, str]:
    """For a process of the tree. It is empty if no seed can be stored, as on a full disk."""
    path, seed = directory / paths.HASH_SEED, None
    with suppress(OSError), open(path, "a+b", buffering=0, opener=files.private) as file:
        if _first_seed(path) is None:
            # Appended, so that two programs that do this at once agree on the first. It gets a
            # line of its own, whatever a power cut has left in the file.
            line = b"%d\n" % (int(ids.random_hex(3), 16) + 1)
            files.write(file.fileno(), b"\n" * (file.tell() > 0) + line)
        seed = _first_seed(path)
        files.sync(file.fileno())  # Each time, as its writer may have died before this.
        files.sync_folder(path.parent)
    return {"PYTHONHASHSEED": seed} if seed else {}


def stored_environment(directory: Path) -> dict[str, str]:
    """`environment`, for a process that must write nothing."""
    with suppress(OSError):
        if seed := _first_seed(directory / paths.HASH_SEED):
            return {"PYTHONHASHSEED": seed}
    return {}


def _first_seed(path: Path) -> str | None:
    return next((line.decode() for line in path.read_bytes().split() if line.isdigit()), None)
