import json
import os
import subprocess
import sys

import pytest

from supervisor.tree import connect, running_pid
from tests.conftest import ROOT
from tests.helpers import wait_until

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

    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.data, self.errors = folder / "data", folder / "errors"
        # No bytecode, which would outlive an edit made within the second.
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
        self.options = {"cwd": folder, "env": environment, "text": True}

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout

    def run(self, *args, input=""):
        options = self.options | {"capture_output": True, "timeout": 90}
        return subprocess.run(_command(args), input=input, **options)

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


@pytest.fixture
def shell(tmp_path):
    yield (shell := Shell(tmp_path))
    for process in shell.started:
        with process:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
