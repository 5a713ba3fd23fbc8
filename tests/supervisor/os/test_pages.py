"""Pages that are copied ahead."""

import os
import re
from pathlib import Path

import pytest

KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
pytestmark = pytest.mark.skipif(
    KERNEL < (5, 14) or not Path("/proc/self/pagemap").exists(), reason="needs Linux 5.14"
)


def test_a_fork_that_copies_ahead_what_another_wrote_to_does_not_fault_on_it(run):
    source = """
        import mmap, os, resource
        from supervisor._os import pages

        COUNT = 100
        memory = mmap.mmap(-1, COUNT * mmap.PAGESIZE, mmap.MAP_PRIVATE)
        memory[:] = b"a" * len(memory)

        def fork_and_write(ahead):
            (wait, done), (linger, leave) = os.pipe(), os.pipe()
            if (pid := os.fork()) == 0:
                pages.prefault(ahead)
                is_intact, before = set(memory[::64]) == {97}, resource.getrusage(0).ru_minflt
                memory[:: mmap.PAGESIZE] = b"b" * COUNT
                faults = resource.getrusage(0).ru_minflt - before
                print(is_intact, faults >= COUNT, end=" ", flush=True)
                os.write(done, b"."), os.read(linger, 1), os._exit(0)
            os.read(wait, 1)
            copied = pages.needed_by(pid)
            os.write(leave, b"."), os.waitpid(pid, 0)
            return copied, pid

        _, gone = fork_and_write(fork_and_write([])[0])
        pages.prefault([(0, mmap.PAGESIZE, 23)])  # No such page.
        print(pages.needed_by(gone), set(memory[:]))
    """
    assert run(source) == "True True True False [] {97}"
