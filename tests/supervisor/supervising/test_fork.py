"""What forking relies on in CPython."""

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
