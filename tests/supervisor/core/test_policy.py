import pytest

from supervisor._core.policy import backoff, bystanders


@pytest.mark.parametrize(
    ("streak", "pause"), [(0, 0), (1, 0), (2, 0.01), (3, 0.02), (8, 0.64), (9, 1), (10**9, 1)]
)
def test_back_off_starts_at_once_and_ends_at_a_second(streak, pause):
    assert backoff(streak) == pause


@pytest.mark.parametrize(
    ("strategy", "others"), [("one_for_one", ""), ("one_for_all", "acd"), ("rest_for_one", "cd")]
)
def test_who_restarts_with_a_dead_child(strategy, others):
    assert bystanders(strategy, "abcd", "b") == list(others)
