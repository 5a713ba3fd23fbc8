import gc
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

ROOT = Path(__file__).parent.parent


def pytest_configure():
    # Not at the top: a server whose class is in a test's module imports this one at each start.
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")
    # NumPy's idle threads spin, on cores that the other workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("early"))


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # Or each full collection in a test would walk all modules and all tests.


@pytest.fixture(scope="session", autouse=True)
def no_new_bytecode():
    """That of a module which a test writes would outlive an edit made within the second."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        patch.setattr(sys, "dont_write_bytecode", True)
        yield


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """In place of the user's own. All workers share it, and so the tables that the coach builds."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(cache))
        yield cache


@pytest.fixture(autouse=True)
def no_process_is_left_behind(process_census, tmp_path, monkeypatch):
    process_census.directories.add(tmp_path)
    monkeypatch.setenv("SCORECARDS_DIR", str(tmp_path / "cards"))


@pytest.fixture
def program(tmp_path):
    """Starts a script as a program of its own, with pipes to its input and output."""
    started = []

    def start(source, *args, **options):
        script = tmp_path / f"program{len(started)}.py"
        script.write_text(textwrap.dedent(source), encoding="utf-8")
        process = subprocess.Popen(
            [sys.executable, "-u", script, *map(str, args)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            **options,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(program):
    """Runs a script to a clean end, and returns what it printed."""

    def run_to_end(source, *args, **options):
        process = program(source, *args, **options)
        output, _ = process.communicate(timeout=90)
        assert process.returncode == 0, output
        return output.strip()

    return run_to_end
