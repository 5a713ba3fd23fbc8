from datetime import timedelta

from supervisor.tree import Child, Supervisor
from tests.keeping import Till


def test_compact_cuts_and_log_says_so(shell, supervised, faults):
    tree = supervised(Supervisor([Child("a", Till, keep=timedelta(minutes=1))]))
    tree.proxy("a").add(1)
    faults.skip_time(tree, 61)
    assert "Logs cut: 1." in shell.run("compact", tree.directory).stdout
    assert "up to record 1" in shell.run("log", tree.directory, "a").stderr
