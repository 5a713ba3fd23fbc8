"""A deploy, made by a new interpreter, since only that loads every module afresh.

The deployer answers with one line, which is empty if all went well. It ends when its input does.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import NoReturn

from supervisor._calling import interpreter
from supervisor._calling.tree import Tree
from supervisor._commands.output import explain
from supervisor._commands.service import Service
from supervisor._core import policy
from supervisor._os import files
from supervisor._store import operator_log, paths
from supervisor.errors import GaveUp, NotRunning, StartError, SupervisorError, UnknownChild

_GRACE = 2.0


class Deployer:
    """`run`'s side. Make it before the user's module can change the process's surroundings."""

    def __init__(self, service: Service) -> None:
        self.folder, (python, *options) = _working_directory_as_named(), interpreter.command()
        # A release may have an interpreter of its own, and the code may be installed there.
        if Path(python).is_relative_to(here := interpreter.working_directory()):
            python = str(self.folder / Path(python).relative_to(here))
        self._command = [python, *options, "-m", __name__, json.dumps(service)]
        self._environment = dict(os.environ)
        self._log = paths.operator_log_file(Path(service.directory))
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.is_closed = False

    def deploy(self, tree: Tree) -> str:
        """Returns why it failed, or nothing."""
        with self._lock, open(self._log, "ab", opener=files.private) as log:
            if self.is_closed:
                return "the tree is stopping"
            process = self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,  # Ours may be blocked.
                cwd=self.folder,
                env=self._environment,
                start_new_session=True,
            )
        assert process.stdout is not None
        try:
            if not (answer := process.stdout.readline()):
                return "its process died"
            if answer != b"\n":
                return answer.decode(errors="replace").strip()
            tree.pid()  # Only from a new root does this program learn to launch the new code.
        finally:
            _end(process)
            process.stdout.close()
        if not (down := _not_started(tree)):
            tree.pid()  # This raises if the tree has ended meanwhile.
            return ""
        names, first = ", ".join(map(repr, down)), next(iter(down.values()))
        return f"the old processes are gone, and {names} did not come up: {explain(first)}"

    def close(self) -> None:
        """End a deploy that is under way, and begin no other."""
        with self._lock:
            self.is_closed = True
        if self._process is not None:
            _end(self._process)


def _working_directory_as_named() -> Path:
    """With its links, such as `current`, which may lead to another release by the next deploy.

    The kernel knows only where they led. The name is in `PWD`, unless that is out of date.
    """
    with suppress(OSError):
        if (named := Path(os.environ.get("PWD", ""))).is_absolute() and named.samefile("."):
            return named
    return Path(interpreter.working_directory())


def _not_started(tree: Tree) -> dict[str, SupervisorError]:
    """The listed children that cannot start. An open tree carries on without them."""
    down: dict[str, SupervisorError] = {}
    for child in tree.which_children():
        spec = tree._session.client.spec.find(child.path)
        if spec and not spec.is_member and child.status not in ("running", "stopped"):
            try:
                tree.pid(child.path)  # Its status may be that of another try, or of a mere kill.
            except (StartError, GaveUp) as error:
                down[child.path] = error
            except (NotRunning, UnknownChild):  # It has finished, or was stopped just now.
                pass
    return down


def _end(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin is not None
    process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE)
    process.kill()
    process.wait()


def _main(service: Service) -> NoReturn:
    answer, orders = os.dup(1), os.dup(0)
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    operator_log.speaker = "the deploy"
    operator_log.label_output()
    # As an exception, so that the gate's process is ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGALRM, _too_slow)
    try:
        threading.Thread(target=_end_with, args=(orders,), daemon=True).start()
        try:
            signal.alarm(ceil(min(3600, max(policy.CALL_TIMEOUT, service.timeout or 0))))
            spec = service.load()
            signal.alarm(0)
            tree = service.start(spec, replace=True)
        except Exception as error:
            os.write(answer, f"{explain(error)}\n".encode(errors="backslashreplace"))
        else:
            os.write(answer, b"\n")
            tree.wait()  # Until `run` has met a new root, nobody else could replace one.
    finally:
        os._exit(0)  # The user's module may have started threads.


def _end_with(orders: int) -> None:
    os.read(orders, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _too_slow(*_: object) -> None:
    raise TimeoutError("its import does not end")


if __name__ == "__main__":
    _main(Service(*json.loads(sys.argv.pop())))
