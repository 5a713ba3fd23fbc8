"""Copies a fork's pages ahead of need. It changes only speed, and works only on Linux.

After a fork, parent and child each stop to copy a page the first time that they write to it, and
Python writes even to what it only reads. That is half the time of a restart. All restarts touch
much the same pages, so those that one child has had to copy can be copied ahead for the next.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from mmap import PAGESIZE

Pages = Sequence[tuple[int, int]]  # The address and the size of each run of them.

_MOST = 8 << 20  # Bytes. More would cost each spare process too much memory.
_LARGEST_MAPPING = 64 << 20  # A library may reserve terabytes.
_POPULATE_WRITE = 23  # For `madvise`: fault as a write would, and write nothing. Linux 5.14.
_WRITABLE = rb"(?m)^(\w+)-(\w+) rw-p"  # In /proc/PID/maps.
# Of a page's entry in /proc/PID/pagemap, the top byte: it is present, and in this process alone.
_COPIED = rb"\x81+"


def copied_by(child: int) -> Pages:
    """Those of this process's pages of which a fork of it now has its own copy."""
    found = []
    with (
        suppress(OSError),
        open("/proc/self/maps", "rb") as maps,
        open(f"/proc/{child}/pagemap", "rb", buffering=0) as pagemap,
    ):
        for limits in re.findall(_WRITABLE, maps.read()):
            start, end = (int(limit, 16) // PAGESIZE for limit in limits)
            if (end - start) * PAGESIZE <= _LARGEST_MAPPING:
                entries = os.pread(pagemap.fileno(), 8 * (end - start), 8 * start)
                for run in re.finditer(_COPIED, entries[7::8]):
                    found.append(((start + run.start()) * PAGESIZE, len(run[0]) * PAGESIZE))
    return found if sum(size for _, size in found) <= _MOST and _madvise() else []


def copy_now(pages: Pages) -> None:
    """The kernel refuses an address that is no longer in use, and changes no byte of any."""
    if pages and (madvise := _madvise()):
        for address, size in pages:
            madvise(address, size, _POPULATE_WRITE)


@cache
def _madvise() -> Callable[[int, int, int], object] | None:
    with suppress(ImportError):  # Python can be built without it.
        import ctypes

        madvise = ctypes.CDLL(None).madvise
        madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
        return madvise
    return None
