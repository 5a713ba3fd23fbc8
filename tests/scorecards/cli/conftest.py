import json
import os
import pty
import shlex
import subprocess
import sys

import pytest


class Shell:
    """Runs `scorecards` as a real subprocess."""

    def run(self, line, input="", **env):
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


@pytest.fixture
def cli():
    return Shell()
