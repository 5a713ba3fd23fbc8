from itertools import count

from supervisor._os.deadline import Deadline


def test_a_pause_of_the_machine_counts_as_one_step(monkeypatch):
    monkeypatch.setattr("supervisor._os.clock.monotonic", iter([0, 0.125, 3600, 3600.125]).__next__)
    deadline = Deadline(0.5)
    passed = [deadline.passed() for _ in range(3)]
    monkeypatch.undo()
    assert passed == [False, False, True]


def test_tries_begin_at_once_and_end_with_the_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("supervisor._os.clock.monotonic", count(0, 0.25).__next__)
        tries = [len(list(Deadline(seconds).tries(0))) for seconds in (0, 1)]
    assert tries == [1, 4]
