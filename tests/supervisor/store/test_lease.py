import pytest

from supervisor._store.lease import Lease
from supervisor.errors import GaveUp


@pytest.fixture
def take(tmp_path):
    (tmp_path / ".supervisor").mkdir()
    taken = []

    def take(lease_id=None):
        taken.append(Lease(tmp_path, lease_id) if lease_id else Lease.take(tmp_path))
        return taken[-1]

    yield take
    for lease in taken:
        lease.close()


def test_programs_share_a_lease_until_the_last_lets_go(take):
    first, second = take(), take()
    roots = take(first.id)
    assert (second.id, first.release(), roots.is_over()) == (first.id, False, False)
    assert second.release() and roots.is_over()
    assert take().id != first.id


def test_all_holders_learn_why_it_ended_and_a_newcomer_starts_afresh(take):
    holder = take()
    take(holder.id).end(GaveUp("too many restarts"))
    assert repr(holder.why_ended()) == "GaveUp('too many restarts')"
    assert take().why_ended() is None


def test_what_was_kept_for_a_lease_goes_with_it(take, tmp_path):
    old = take()
    old.record_outline({"a": "Counter()"}), old.allow_only("new code")
    assert (old.outline(), old.allows("old code")) == ({"a": "Counter()"}, False)
    old.release()
    new = take()
    take(new.id).remove_earlier_leases()
    assert (new.outline(), new.allows("old code")) == (None, True)
    assert {path.name for path in (tmp_path / ".supervisor").iterdir()} == {"lease", new.id}
