"""`run`: the main thread keeps a root alive, and others stop, deploy and relay."""

import os
import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from supervisor._calling.joining import stop_tree
from supervisor._calling.tree import Tree
from supervisor._commands.deploy import Deployer
from supervisor._commands.options import to_path
from supervisor._commands.output import explain
from supervisor._commands.relay import Relay
from supervisor._commands.service import Service, check_target
from supervisor._commands.signals import Signals, fork_under_init
from supervisor._core.policy import TICK
from supervisor.errors import NotRunning, SupervisorError
from supervisor.terminal import drop_unwritable_output


@click.command()
@click.argument("target", metavar="MODULE:SPEC")
@click.argument("directory", metavar="DIR")
@click.option("--timeout", type=float, metavar="SECONDS", help="The tree's time limits.")
@click.option("--preload", multiple=True, metavar="MODULE", help="Import it once, in the root.")
@click.option("--max-live", type=int, metavar="N", help="Past so many, idle servers sleep.")
def run(
    target: str,
    directory: str,
    timeout: float | None,
    preload: tuple[str, ...],
    max_live: int | None,
) -> None:
    """Run a tree in the foreground, and replace its root if that dies.

    SPEC is a Supervisor in MODULE, or a function that returns one. SIGTERM and Ctrl-C stop the
    tree. SIGHUP deploys the module's new code and children.
    """
    check_target(target)
    service = Service(target, str(to_path(directory)), timeout, list(preload), max_live)
    if os.getpid() == 1:
        fork_under_init()
    _Runner(service).run()


class _Runner:
    def __init__(self, service: Service) -> None:
        self._service, self._directory = service, Path(service.directory)
        self._signals, self._deployer = Signals(), Deployer(service)
        self._relay = Relay(self._directory)
        self._loaded, self._started = threading.Event(), threading.Event()
        self._deploy_wanted = threading.Event()
        self._tree: Tree | None = None

    def run(self) -> NoReturn:
        self._signals.listen()
        threading.Thread(target=self._obey, name="signals", daemon=True).start()
        status = 0
        try:
            self._serve()
        except Exception as error:
            was_stopped = type(error) is NotRunning and self._tree is None  # During its start.
            # A SIGTERM that went to every process may have spent a restart budget.
            if not (self._signals.asked_to_stop or was_stopped):
                self._relay.say(explain(error))
                status = 1
        self._deployer.close()
        if self._tree is not None:
            self._tree.close()
        self._relay.close()
        os._exit(status)  # Neither a blocked stderr nor the module's threads may hold it up.

    def _serve(self) -> None:
        try:
            spec = self._service.load()
        finally:
            self._signals.listen()  # The module may have set handlers of its own.
            drop_unwritable_output()
        self._loaded.set()
        try:
            if self._signals.asked_to_stop:
                return
            tree = self._tree = self._service.start(spec)
        finally:
            self._started.set()
        threading.Thread(target=self._deploy, args=(tree,), name="deploy", daemon=True).start()
        tree.wait()

    def _obey(self) -> None:
        while self._signals.next() == signal.SIGHUP:
            self._deploy_wanted.set()
        if not self._loaded.is_set():
            os._exit(0)  # Nothing has started, and an import may take any time.
        self._deployer.is_closed = True
        while not self._started.is_set():  # Until there is a lease to end, this does nothing.
            with suppress(SupervisorError, OSError):
                stop_tree(self._directory)
            self._started.wait(TICK)
        if self._tree is not None:
            try:
                self._tree.stop()
            except (SupervisorError, OSError):
                self._tree.close()

    def _deploy(self, tree: Tree) -> None:
        """One at a time. Any number of SIGHUPs during a deploy ask for one more."""
        while self._deploy_wanted.wait():
            self._deploy_wanted.clear()
            folder = os.path.realpath(self._deployer.folder)
            try:
                problem = self._deployer.deploy(tree)
            except Exception as error:
                problem = explain(error)
            if not self._deployer.is_closed:
                done = f"deployed {self._service.target} from {folder}"
                self._relay.say(f"the deploy failed: {problem}" if problem else done)
