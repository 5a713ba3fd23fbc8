import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import closing

import pytest

from scorecards import Scorekeeper
from scorecards.games import GAMES
from tests.warm import WarmInterpreter


class Shell:
    """Runs `scorecards` as a real process."""

    def __init__(self, warm=None):
        self._warm = warm

    def run(self, line, input="", **env):
        if self._warm and not env:  # A variable may be read as Python starts, or in an import.
            return self._warm.run(
                shlex.split(line), input=input, cwd=os.getcwd(), env=dict(os.environ), timeout=120
            )
        return subprocess.run(
            [sys.executable, "-m", "scorecards", *shlex.split(line)],
            input=input,
            capture_output=True,
            text=True,
            env=os.environ | env,
            timeout=120,
        )

    def __call__(self, line, **options):
        done = self.run(line, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def shown_on_stderr(self, line, setup=""):
        """With a terminal there. `setup` is run first, in the same interpreter."""
        screen, terminal = pty.openpty()
        script = f"{setup}\nfrom scorecards.__main__ import main; main()"
        command = [sys.executable, "-c", script, *shlex.split(line)]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal),
            open(screen, "rb", buffering=0) as output,
        ):
            os.close(terminal)
            shown = b""
            with pytest.raises(OSError):  # How a terminal says that its last writer has gone.
                while True:
                    shown += output.read(4096)
        return shown

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def refusal(self, line, **options):
        done = self.run(line, **options)
        assert done.returncode > 0 and len(done.stderr.splitlines()) == 1, done
        return done.stderr


@pytest.fixture(scope="session")
def warm_scorecards():
    commands = "seating", "scoring", "reports", "coaching", "upkeep"
    imports = [*(f"scorecards.cli.{module}" for module in commands), "multiprocessing.connection"]
    with closing(WarmInterpreter("scorecards", imports, os.environ)) as warm:
        yield warm


@pytest.fixture
def cli(warm_scorecards):
    return Shell(warm_scorecards)


@pytest.fixture
def keeper():
    """Held open, so that no command has to start the supervisor."""
    with Scorekeeper() as keeper:
        yield keeper


def fill(table, player, but=()):
    for box in GAMES["yatzy"].boxes:
        if box not in but:
            table.register(player, box, dice="33555")
