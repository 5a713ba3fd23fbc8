"""Takes a fork's page faults ahead of need. It changes only speed, and works only on Linux.

After a fork, parent and child each stop to copy a page the first time that they write to it, and
Python writes even to what it only reads. The child also maps its libraries' code anew. That is half
the time of a restart. All restarts touch much the same pages, so those that one child has needed
can be made ready for the next.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from mmap import PAGESIZE

Pages = Sequence[tuple[int, int, int]]  # For each run of them, the arguments of `madvise`.

_MOST_COPIED = 8 << 20  # Bytes. More would cost each spare process too much memory.
_LARGEST_MAPPING = 64 << 20  # A library may reserve terabytes.
_READ, _WRITE = 22, 23  # MADV_POPULATE_*, of Linux 5.14: fault as an access would, but make none.
_MAPPING = rb"(?m)^(\w+)-(\w+) (rw-p|r-xp)"  # In /proc/PID/maps: data, and code.
# By the top byte of a page's entry in /proc/PID/pagemap: the process's own copy, or a file's page.
_NEEDED = {b"rw-p": (rb"\x81+", _WRITE), b"r-xp": (rb"[\xa0\xa1]+", _READ)}


def needed_by(child: int) -> Pages:
    """Those of this process's pages that a fork of it has had to copy or to map."""
    found = []
    with (
        suppress(OSError),
        open("/proc/self/maps", "rb") as maps,
        open(f"/proc/{child}/pagemap", "rb", buffering=0) as pagemap,
    ):
        for *limits, kind in re.findall(_MAPPING, maps.read()):
            start, end = (int(limit, 16) for limit in limits)
            if end - start <= _LARGEST_MAPPING:
                pattern, advice = _NEEDED[kind]
                size, offset = 8 * (end - start) // PAGESIZE, 8 * start // PAGESIZE
                for run in re.finditer(pattern, os.pread(pagemap.fileno(), size, offset)[7::8]):
                    found.append((start + run.start() * PAGESIZE, len(run[0]) * PAGESIZE, advice))
    copied = sum(size for _, size, advice in found if advice == _WRITE)
    return found if copied <= _MOST_COPIED and _madvise() else []


def prefault(pages: Pages) -> None:
    """The kernel refuses an address that is no longer in use, and changes no byte of any."""
    if pages and (madvise := _madvise()):
        for run in pages:
            madvise(*run)


@cache
def _madvise() -> Callable[[int, int, int], object] | None:
    with suppress(ImportError):  # Python can be built without it.
        import ctypes

        madvise = ctypes.CDLL(None).madvise
        madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        return madvise
    return None
