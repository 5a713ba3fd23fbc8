"""A server as a plain object, and specs that are wrong before anything starts."""

import pytest

from supervisor._store import paths
from supervisor.errors import NotRunning, StartError
from supervisor.tree import Child, Supervisor
from tests.servers import Counter, Rogue


def test_a_server_is_a_plain_object():
    server = Rogue()
    assert [server.add(2), server.add(3)] == [2, 5]
    assert server.past() == [{"added": 3}, {"added": 2}]
    with pytest.raises(TypeError, match="must be JSON"):
        server.emit({"added": 1j})
    with pytest.raises(NotRunning, match="not part of a tree"):
        server.relay("b", "value")


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Child("a", Counter, restart="permanant"), "restart.*did you mean 'permanent'"),
        (lambda: Child("a", Counter, shutdown=-1), "shutdown"),
        (lambda: Child("a", Counter, timeout=0), "timeout"),
        (lambda: Child("a", Counter, timeout=float("nan")), "timeout"),
        (lambda: Child("a", Counter, args="x"), "args must be a tuple"),
        (lambda: Child("a", Counter()), "target"),
        (lambda: Child("a", dict), "target"),
        (lambda: Child("a/b", Counter), "name"),
        (lambda: Child("", Counter), "name"),
        (lambda: Child("\x1b[2J", Counter), "name"),
        (lambda: Supervisor([Counter]), "must be a Child"),
        (lambda: Supervisor([], strategy="all_for_one"), "strategy"),
        (lambda: Supervisor([], max_restarts=-1), "max_restarts"),
        (lambda: Supervisor([], max_seconds=0), "max_seconds"),
        (lambda: Supervisor([Child("a", Counter), Child("a", Rogue)]), "two children.*'a'"),
    ],
)
def test_a_bad_setting_fails_at_once_and_is_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()


def test_windows_gets_a_clear_error(monkeypatch, tmp_path):
    with monkeypatch.context() as patch, pytest.raises(StartError, match="Windows"):
        patch.setattr("os.name", "nt")
        Supervisor().start(tmp_path)


def test_file_names_are_safe_and_differ_even_without_case():
    names = [
        "ann",
        "Ann",
        "..",
        ".",
        "",
        "a/b",
        "a-b",
        "a b",
        "x" * 500,
        "x" * 501,
        "å",
        "ä",
        "-rf",
    ]
    files = [paths.file_name(name) for name in names]
    assert len({file.lower() for file in files}) == len(names)
    assert all(len(f) < 80 and f.isascii() and "/" not in f and f[0] not in ".-" for f in files)
    assert files[0] == "ann"
