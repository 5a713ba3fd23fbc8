import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from supervisor.tree import connect, running_pid
from tests.conftest import ROOT
from tests.helpers import wait_until
from tests.warm import WarmInterpreter

SHOP = """
from supervisor.tree import Child, Family, Supervisor
from tests.banking import Account, Bank
from tests.casting import Node
from tests.servers import Counter, Rogue
{before}
spec = Supervisor([{children}], {options})
"""


class Shell:
    """Runs `python -m supervisor` in the test's folder."""

    def __init__(self, folder, warm):
        self.folder, self.started, self._warm = folder, [], warm
        self.data, self.errors = folder / "data", folder / "errors"
        self.options = {"cwd": folder, "env": _environment(), "text": True}

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout

    def run(self, *args, input=""):
        cwd, env = self.options["cwd"], self.options["env"]
        return self._warm.run(args, input=input, cwd=cwd, env=env, timeout=90)

    def json(self, *args):
        return json.loads(self(*args, "--json"))

    def refusal(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode > 0 and len(done.stderr.splitlines()) == 1, done
        return done.stderr

    def start(self, *args, **options):
        self.started.append(subprocess.Popen(_command(args), **self.options | options))
        return self.started[-1]

    def write(self, children='Child("a", Rogue)', before="", options=""):
        source = SHOP.format(children=children, before=before, options=options)
        (self.folder / "shop.py").write_text(source)

    def serve(self, *args, **options):
        with open(self.errors, "w") as errors:
            return self.start("run", "shop:spec", "data", *args, **{"stderr": errors} | options)

    def connect(self):
        wait_until(lambda: running_pid(self.data))
        return connect(self.data)

    def await_error(self, text, count=1):
        wait_until(lambda: self.errors.read_text().count(text) >= count)


def _command(args):
    return [sys.executable, "-m", "supervisor", *map(str, args)]


def _environment():
    return os.environ | {"PYTHONPATH": str(ROOT)}


@pytest.fixture(scope="session")
def warm_supervisor(no_new_bytecode):
    imports = ["supervisor._commands.main"]
    with closing(WarmInterpreter("supervisor", imports, _environment())) as warm:
        yield warm


@pytest.fixture
def shell(tmp_path, warm_supervisor):
    yield (shell := Shell(tmp_path, warm_supervisor))
    if shell.errors.exists():  # For the report of a failed test, before a stop adds to it.
        print(shell.errors.read_text(errors="replace")[-4000:])
    for process in shell.started:
        with process:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
