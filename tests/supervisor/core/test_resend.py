import pytest

from supervisor._core.resend import Loss, Resends


def lose_until_given_up(every, read_at):
    resends = Resends()
    while resends.pause is not None:
        resends = resends.after(Loss(resends.losses * every, 5.0, read_at))
    return resends


def test_a_call_that_was_never_read_is_sent_as_new_and_took_no_effect():
    resends = lose_until_given_up(1.0, None)
    assert (resends.since, resends.error("add()").maybe_applied) == (None, False)


def test_a_call_that_was_read_is_looked_for_from_the_earliest_place():
    resends = Resends()
    for read_at, since in (7, 7), (9, 7), (None, 7), (0, 0):
        resends = resends.after(Loss(0, 5.0, read_at))
        assert resends.since == since
    assert resends.error("add()").maybe_applied


@pytest.mark.parametrize(
    ("every", "read_at", "losses"), [(0.25, 1, 41), (0.25, None, 81), (3600, 1, 3)]
)
def test_resends_end_by_time_and_no_one_attempt_uses_it_up(every, read_at, losses):
    assert lose_until_given_up(every, read_at).losses == losses


def test_the_first_resend_is_at_once():
    assert Resends().after(Loss(0, 5.0, 1)).pause == 0
