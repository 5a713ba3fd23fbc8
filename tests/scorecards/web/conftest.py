import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from scorecards.testing.keeper import KeeperForTests
from supervisor.testing.processes import Census
from tests.scorecards.web.phones import Phone
from tests.scorecards.web.serving import Served

NO_CHROMIUM = (
    "these tests need Chromium: install it, as with `apt-get install chromium`, "
    "or name its program in CHROMIUM"
)


@pytest.fixture(scope="module")
def keeper(tmp_path_factory):
    """A module's tests share a directory and its server. Each makes a table of its own."""
    with KeeperForTests(tmp_path_factory.mktemp("cards"), timeout=60) as keeper:
        yield keeper


@pytest.fixture(scope="module")
def served(keeper):
    yield (served := Served(keeper.directory))
    served.stop()


@pytest.fixture(autouse=True)
def no_process_is_left_behind(tmp_path, monkeypatch):
    """In place of the check after each test, since processes are shared here."""
    monkeypatch.setenv("SCORECARDS_DIR", str(tmp_path / "cards"))


@pytest.fixture(scope="module", autouse=True)
def no_process_outlasts_the_module(tmp_path_factory):
    (census := Census()).directories.add(tmp_path_factory.getbasetemp())
    yield
    assert census.sweep() == []


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test could start an event loop."""
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if (program := next(filter(None, map(shutil.which, names)), None)) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_CHROMIUM)
    # Under a name the page is no secure context, as on a home network. 127.0.0.1 would be one.
    rules = "--host-resolver-rules=MAP pad.test 127.0.0.1, MAP * ~NOTFOUND"
    expect.set_options(timeout=60_000)  # The first hint builds the coach's table.
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[rules, "--no-proxy-server", "--disable-gpu"]
        )
        yield browser
        browser.close()


@pytest.fixture
def phone(browser, served):
    """Opens the link on another phone. Any error on its console fails the test."""
    phones = []

    def scan(*seats, **options):
        phones.append(phone := Phone(browser, served.link, **options))
        for seat in seats:
            phone.press(phone.seat(seat))
        return phone

    yield scan
    for phone in phones:
        phone.page.context.close()
    assert [error for phone in phones for error in phone.errors] == []
