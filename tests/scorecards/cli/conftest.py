import json
import os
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

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def refusal(self, line, **options):
        done = self.run(line, **options)
        assert done.returncode > 0 and len(done.stderr.splitlines()) == 1, done
        return done.stderr


@pytest.fixture
def cli():
    return Shell()
