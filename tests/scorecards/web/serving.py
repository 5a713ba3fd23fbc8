"""A running `scorecards serve`, and plain HTTP to it."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from itertools import count
from urllib.parse import urlsplit

import httpx
import psutil

from scorecards.frontend.view import look
from tests.helpers import is_alive, wait_until

# The command, but with quick bots, and with the tests' cards, whose dice can be scripted.
_QUICK = """
from scorecards import Scorekeeper
from scorecards.__main__ import main
from scorecards.frontend import bot_moves
from scorecards.testing.keeper import ScriptedCardServer
bot_moves.PACE, Scorekeeper._server_class = 0.002, ScriptedCardServer
main()
"""
SCORECARDS = [sys.executable, "-c", _QUICK]
_keys = count()


class Served:
    def __init__(self, directory, *options):
        self.directory, self.port = directory, 0
        self.start(*options)

    def start(self, *options):
        """After a stop, on the same port."""
        options = f"--dir={self.directory}", f"--port={self.port}", "--host=pad.test", *options
        self.process = subprocess.Popen(
            [*SCORECARDS, "serve", *options],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.printed = [self.process.stdout.readline() for _ in range(3)]
        self.link = self.printed[0].split()[1]
        parts = urlsplit(self.link)
        self.port, self.secret, self.url = parts.port, parts.query[2:], f"http://{parts.netloc}"
        self.http = self.client()
        self.http.get(f"/static/icon.svg?k={self.secret}").raise_for_status()

    def stop(self, signal=15):
        """Returns the exit status. No request may have crashed."""
        web = self.web_process()
        self.http.close()
        self.process.send_signal(signal)
        _, errors = self.process.communicate(timeout=30)
        wait_until(lambda: not is_alive(web.pid))
        assert errors == "", errors
        return self.process.returncode

    def client(self):
        """One that has not been let in."""
        url = f"http://127.0.0.1:{self.port}"
        return httpx.Client(
            base_url=url, headers={"origin": url}, trust_env=False, verify=False, timeout=60
        )

    def web_process(self):
        command = psutil.Process(self.process.pid)

        def forked():
            alive = (child for child in command.children() if is_alive(child.pid))
            return next((child for child in alive if child.cmdline() == command.cmdline()), None)

        return wait_until(forked)

    def send(self, tap):
        return self.http.post("/tap", json=tap)

    @contextmanager
    def stream(self):
        """Gives each view as text."""
        with self.http.stream("GET", "/events") as response:
            lines = response.raise_for_status().iter_lines()
            yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def tap(do, table=None, **fields):
    """As a phone that shows this table would write it."""
    at = table and {"table": table.name, "since": look(table).since, "follows": False, "by": None}
    return {"do": do, "key": f"key {next(_keys):08}", **(at or {}), **fields}


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def until(views, text):
    return next(view for view in views if text in words(view))


def turns(table):
    return [card.turns() for card in look(table).cards]
