"""No member sees another's state or a live server, and none can take the gate down."""

import pytest

from supervisor._calling import gate
from supervisor._core import policy
from supervisor.tree import Supervisor
from tests.servers import notes

# Each is a way to keep a count outside the object.
LEAKS = {
    "attribute": "Customer.s = []\ndef bump(): Customer.s.append(1); return len(Customer.s)",
    "global": "n = 0\ndef bump():\n global n; n += 1; return n",
    "default": "def bump(seen={}): seen[str(len(seen))] = 1; return len(seen)",
    "closure": "bump = (lambda s: lambda: s.add(len(s)) or len(s))(set())",
    "counter": "import itertools; bump = itertools.count(1).__next__",
    "cache": "import functools\n@functools.cache\ndef box(): return []\n"
    "def bump(): box().append(1); return len(box())",
    "import": "(HERE / 'release0/late.py').write_text('seen = []')\n"
    "def bump(): import late; late.seen.append(1); return len(late.seen)",
}


@pytest.fixture
def members(write_log):
    for name in "abcde":
        write_log(f"customers/{name}", [1])


def run(spec, data):
    return gate.check(Supervisor(spec.children[1:]).to_spec(), data)


@pytest.mark.parametrize("leak", LEAKS)
def test_no_member_sees_what_another_has_left(release, data, members, tmp_path, leak):
    apply = "\nCustomer.apply = lambda self, event: note(HERE / 'seen', bump())"
    assert run(release(more=LEAKS[leak] + apply), data)[:2] == (5, [])
    assert notes(tmp_path / "seen") == ["1"] * 5


def test_each_member_has_its_own_arguments(release, data, members, tmp_path):
    more = """
        def init(self, name, box):
            box.append(name), note(HERE / "seen", len(box))
            self.total = 0
        Customer.__init__ = init
        CHILDREN[1] = Family("customers", Customer, ([],))
    """
    assert run(release(more=more), data)[:2] == (5, [])
    assert notes(tmp_path / "seen") == ["1"] * 5


def test_members_share_a_fork_and_a_failure_is_confirmed_in_a_new_one(
    release, data, members, tmp_path
):
    more = """
        def apply(self, event):
            note(HERE / "pids", os.getpid())
            assert "LEFT" not in os.environ
            os.environ["LEFT"] = "where the gate does not look"
        Customer.apply = apply
    """
    assert run(release(more=more), data)[:2] == (5, [])
    assert (len(pids := notes(tmp_path / "pids")), len(set(pids))) == (9, 5)


def test_a_member_that_kills_or_hangs_is_named(release, data, members, monkeypatch):
    monkeypatch.setattr(policy, "start_limit", lambda timeout: 1.5 if timeout == 1 else 60)
    more = """
        acts = {"b": lambda: os.killpg(0, 9), "d": lambda: os._exit(0), "e": lambda: time.sleep(99)}
        Customer.apply = lambda self, event: acts.get(self.name, int)()
        CHILDREN[1] = Family("customers", Customer, timeout=1)
    """
    verdict = run(release(more=more), data)
    assert verdict.logs == 5
    assert {misfit.server: misfit.cause for misfit in verdict.refusals} == {
        "customers/b": "cannot start: it was killed by signal 9",
        "customers/d": "cannot start: it exited with code 0",
        "customers/e": "cannot start: it made no progress for 1.5 s",
    }


def test_the_gate_wakes_no_member_and_runs_no_hook(release, supervised, data, members, tmp_path):
    tree = supervised(release(), data)
    more = """
        Customer.on_start = lambda self: note(HERE / "started", self.name)
        def apply(self, event):
            self.tree.pid("customers/a")
            if self.name == "b":
                self.tree.proxy("customers/a").pay(1)
        Customer.apply = apply
    """
    (line,) = gate.check(release(more=more).to_spec(), data).lines()
    assert line.startswith("'customers/b'") and "must not call servers" in line
    assert tree.which_children("customers") == notes(tmp_path / "started") == []
