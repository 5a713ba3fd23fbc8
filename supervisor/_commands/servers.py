"""Which server writes which log, and keeping it away while that log is replaced."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from supervisor._calling.joining import connect
from supervisor._calling.tree import Tree
from supervisor._core import messages
from supervisor._core.spec import Spec
from supervisor._store import paths
from supervisor._store.log import Log
from supervisor.errors import NotRunning, UnknownChild


def describe(tree: Tree, path: str) -> Spec:
    """This wakes nobody."""
    return tree._session.client.spec.find(path) or tree._describe(path).spec


def log_of(directory: Path, path: str, spec: Spec | None = None) -> Path:
    return directory / paths.log_of(path, spec.log if spec else "")


@contextmanager
def stopper(directory: Path, log: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that stops the log's server, if it has one. That runs again afterwards."""

    def stop() -> None:
        with suppress(NotRunning):  # Then there is no process to stop.
            tree = afterwards.enter_context(connect(directory))
            for path, spec in _writers(tree, log):
                afterwards.callback(_start, tree, path, spec, log)
                # The callers of one that sleeps just wait.
                (tree.sleep_child if spec.on_demand else tree.terminate_child)(path)

    with ExitStack() as afterwards:
        yield stop


def _writers(tree: Tree, log: Path) -> Iterator[tuple[str, Spec]]:
    for child in tree.which_children():
        if child.kind == "server" and child.status != "stopped":  # That one is to stay so.
            with suppress(UnknownChild):  # It went to sleep just now.
                spec = describe(tree, child.path)
                if log_of(tree.directory, child.path, spec) == log:
                    yield child.path, spec


def _start(tree: Tree, path: str, spec: Spec, log: Path) -> None:
    session = tree._session
    if spec.on_demand:
        if log.exists():
            session.ask(*session.about(messages.GetPid, path, None if spec.is_member else spec))
        return
    if not log.exists():  # Its loss was accepted, but only a child's first start makes a log.
        Log(str(log), True, tree.directory).close()
    if spec.restart == "temporary":  # Stopping it has freed its name.
        session.ask(*session.about(messages.StartChild, path, spec))
    else:
        tree.restart_child(path)
