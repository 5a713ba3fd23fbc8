"""What the README and the docs show must run, as they show it."""

import re
import shlex
import subprocess
import sys
from collections import Counter

import pytest

from supervisor import logs
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Or a server whose class is in the test's module would import pytest after each kill of a storm.
PRELOAD_PYTEST = """
import functools, pytest

@pytest.fixture
def supervised(supervised):
    return functools.partial(supervised, preload=["pytest"])
"""


def blocks(language):
    return [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.mark.early
@pytest.mark.parametrize("code", blocks("python"))
def test_an_example_works(code, run, pytester, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    if "def test_" in code:  # The fixtures give each run new directories, so once shows as much.
        pytester.makepyfile(code), pytester.makeconftest(PRELOAD_PYTEST)
        assert pytester.runpytest_subprocess().ret == 0
    else:
        run(code), run(code)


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


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    """As GitHub makes them from the headings. It numbers those that come again."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links(page):
    for link in re.findall(r"\]\(([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    (tmp_path / "a.md").write_text("# `a.b`, c\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    sound = ["a.md", "a.md#ab-c", "a.md#twice-1", "#here"]
    broken = ["c.md", "a.md#here", "a.md#comment", "#twice"]
    (page := tmp_path / "b.md").write_text(
        "# Here\n" + "".join(f"[x]({x})" for x in sound + broken)
    )
    assert list(broken_links(page)) == broken


@pytest.mark.early
@pytest.mark.parametrize(
    ("example", "says"),
    [
        ("billing", "{'ann': 13, 'bo': 13, 'cy': 12}"),
        ("ledger", "through 30 kills"),
        ("job_queue", "each with one result"),
        ("shop", '"what":"sold"'),
    ],
)
def test_an_example_program(run, example, says):
    assert says in run((ROOT / "examples" / f"{example}.py").read_text())
