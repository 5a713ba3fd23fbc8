"""What forking relies on in CPython."""

import errno
import multiprocessing
import os

import psutil
import pytest

from supervisor._os import system
from supervisor._supervising.fork import Forker
from supervisor.tree import Child
from tests.helpers import wait_until
from tests.servers import Counter

SOURCE = """
import multiprocessing, os, signal
from supervisor._supervising.fork import _Fork
forks = [_Fork(signal.pause, os.pipe()) for _ in range(3)]
for fork in forks:
    fork.start()
print(len(multiprocessing.active_children()))
for fork in forks:
    fork.kill(), fork.join()
    print(fork.exitcode)
    fork.close()
"""


def test_multiprocessing_tracks_one_fork_of_many_and_each_still_has_its_exit_code(run):
    assert run(SOURCE).split() == ["1", "-9", "-9", "-9"]


def test_a_child_sees_that_its_parent_lives_and_costs_it_two_descriptors(tree, a):
    def look():
        return multiprocessing.parent_process().is_alive()

    assert a.call(look)
    before = psutil.Process(tree.pid()).num_fds()
    for number in range(10):
        tree.start_child(Child(f"c{number}", Counter))
    wait_until(lambda: psutil.Process(tree.pid()).num_fds() <= before + 2 * 10)


def test_a_fork_that_fails_leaks_no_descriptor(monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, "no process to spare")

    monkeypatch.setattr(os, "fork", refuse)
    forker, before = Forker(print, print, set()), system.open_descriptors()
    with pytest.raises(BlockingIOError):
        forker.fork()
    assert system.open_descriptors() <= before
