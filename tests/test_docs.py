"""What the README and the docs show must run, as they show it."""

import re
import shlex
import subprocess
import sys

import pytest

from supervisor import logs
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_an_example_works_twice(code, run, pytester, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for _ in range(2):
        if "def test_" in code:
            pytester.makepyfile(code)
            assert pytester.runpytest_subprocess().ret == 0
        else:
            run(code)


@pytest.mark.parametrize("session", blocks("console"))
def test_a_terminal_session_prints_what_is_shown_twice(session):
    for _ in range(2):
        for line, shown in re.findall(r"\$ (.*)\n([^$]*)", session):
            printed = subprocess.check_output([sys.executable, "-m", *shlex.split(line)], text=True)
            assert re.sub(r"Table \S+", "", printed) == re.sub(r"Table \S+", "", shown)


@pytest.mark.parametrize("log", blocks("json"))
def test_the_sample_log_is_sound(log, tmp_path):
    (tmp_path / "log").write_text(log)
    assert len(list(logs.Reader(tmp_path / "log"))) == log.count("\n") - 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("example", "says"),
    [
        ("ledger", "through 30 kills"),
        ("job_queue", "each with one result"),
        ("shop", '"what":"sold"'),
    ],
)
def test_an_example_program(run, example, says):
    assert says in run((ROOT / "examples" / f"{example}.py").read_text())
