"""What forking relies on in CPython."""

import multiprocessing

import psutil

from supervisor.tree import Child
from tests.helpers import wait_until
from tests.servers import Counter

SOURCE = """
import multiprocessing, signal
from supervisor._supervising.fork import _Fork
forks = [_Fork(target=signal.pause) for _ in range(3)]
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


def test_a_child_sees_that_its_parent_lives_and_costs_it_three_descriptors(tree, a):
    def look():
        return multiprocessing.parent_process().is_alive()

    assert a.call(look)
    before = psutil.Process(tree.pid()).num_fds()
    for number in range(10):
        tree.start_child(Child(f"c{number}", Counter))
    wait_until(lambda: psutil.Process(tree.pid()).num_fds() <= before + 3 * 10)
