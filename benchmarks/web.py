"""The page for phones: how soon a tap is on every phone, a first load, and an idle table."""

import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.timing import Timing, Trial, interleave, timed
from scorecards import Scorekeeper, Table
from scorecards.frontend.view import look
from scorecards.games import GAMES

STREAMS, KB_A_LOAD = 20, 100
PLAYERS = ["Ann", "Bo", "Cy", "Di", "Eli", "Fay", "Gus", "Hal"]
TURNS = list(product(enumerate(GAMES["yatzy"].boxes, 1), PLAYERS[:4]))
DICE = [3, 3, 5, 5, 5]
_GAMES, _IDLE_SECONDS = 10, 10


class Connection(socket.socket):
    """As little of HTTP as will do, since the phones share the server's core here."""

    def __init__(self, link: str) -> None:
        super().__init__()
        self._link = urlsplit(link)
        self.connect(("127.0.0.1", self._link.port))
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def request(self, path: str, query: str = "", body: bytes = b"") -> bytes:
        host = self._link.netloc
        return (
            f"{'POST' if body else 'GET'} {path}?{self._link.query}&{query} HTTP/1.1\r\n"
            f"Host: {host}\r\nOrigin: http://{host}\r\nContent-Length: {len(body)}\r\n\r\n"
        ).encode() + body

    def answer(self) -> bytes:
        """With its headers."""
        got = b""
        while b"\r\n\r\n" not in got:
            got += self.recv(1 << 16)
        length = re.search(rb"content-length: (\d+)", got)
        assert length and got.startswith(b"HTTP/1.1 200"), got
        while len(got) < got.index(b"\r\n\r\n") + 4 + int(length[1]):
            got += self.recv(1 << 16)
        return got

    def update(self) -> bytes:
        """A stream's next view."""
        got = b""
        while not (b"data: " in got[:2000] and got.endswith(b"\n\n\r\n")):
            got += self.recv(1 << 16)
        return got


@contextmanager
def _served(directory: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "scorecards", "serve", "--port=0", f"--dir={directory}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


@contextmanager
def _streams(link: str, table: Table) -> Iterator[list[Connection]]:
    with ExitStack() as stack:
        streams = [stack.enter_context(Connection(link)) for _ in range(STREAMS)]
        for stream in streams:
            stream.sendall(stream.request("/events", f"table={table.name}"))
            stream.update()
        yield streams


def _taps(link: str, tables: list[Table]) -> Iterator[float]:
    """Plays whole games, and yields the time of each tap."""
    for table in tables:
        at = {"table": table.name, "since": look(table).since, "follows": False}
        with _streams(link, table) as streams, Connection(link) as phone:
            for (turn, box), player in TURNS:
                score = {"do": "score", "player": player, "turn": turn, "box": box, "dice": DICE}
                tap = {"key": f"tap {turn} of {player}", "by": player, **at, **score}
                request = phone.request("/tap", body=json.dumps(tap).encode())
                began = time.perf_counter()
                phone.sendall(request)
                views = [stream.update() for stream in streams]
                took = time.perf_counter() - began
                phone.answer()
                assert all(f"{player} scored".encode() in view for view in views)
                yield took


def _registers(tables: list[Table]) -> Trial:
    turns = product(tables, TURNS)

    def register() -> None:
        table, ((_, box), player) = next(turns)
        table.register(player, box, dice=DICE)

    return timed(register)


def taps(folder: Path) -> dict[str, Timing]:
    """Whole games of Yatzy for four."""
    with Scorekeeper(folder / "bare") as bare, Scorekeeper(folder / "served") as keeper:
        like, tables = (
            [own.new_table("yatzy", PLAYERS[:4]) for _ in range(_GAMES + 1)]
            for own in (bare, keeper)
        )
        with _served(keeper.directory) as link:
            tapped = _taps(link, tables)
            trials = {
                "a tap, on 20 phones": tapped.__next__,
                "a bare `table.register`": _registers(like),
            }
            found = interleave(trials, _GAMES, len(TURNS))
            next(tapped, None)  # Which closes the last streams.
    return found


def _first_load(link: str, table: Table) -> int:
    """In bytes: the page, every file that a page can load, and the stream's first view."""
    static = Path(__file__).parent.parent / "scorecards/web/static"
    size, query = 0, f"table={table.name}"
    with Connection(link) as phone:
        for path in "/", *(f"/static/{file.name}" for file in static.iterdir()):
            phone.sendall(phone.request(path, query))
            size += len(phone.answer())
        phone.sendall(phone.request("/events", query))
        return size + len(phone.update())


def _cpu_seconds(processes: set[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def page(folder: Path) -> str:
    lines = ["| The page | Target | Measured |", "|---|--:|--:|"]
    with Scorekeeper(folder) as keeper, _served(keeper.directory) as link:
        for count in 2, 8:
            table = keeper.new_table("yatzy", PLAYERS[:count])
            for box, player in product(list(GAMES["yatzy"].boxes)[:-1], PLAYERS[:count]):
                table.register(player, box, dice=DICE)
            size = _first_load(link, table) / 1000
            measured = f"{size:.1f} kB{' (missed)' * (size > KB_A_LOAD)}"
            lines.append(f"| a first load, {count} players | {KB_A_LOAD} kB | {measured} |")
        with _streams(link, table):
            time.sleep(3)  # A table that has just been made is watched more closely.
            root = psutil.Process(keeper.supervisor_pid)
            every = {root, *root.children(True), *psutil.Process().children(True)}
            before = _cpu_seconds(every)
            time.sleep(_IDLE_SECONDS)
            share = (_cpu_seconds(every) - before) / _IDLE_SECONDS
        lines.append(f"| all processes, idle with {STREAMS} streams | | {share:.1%} of a core |")
    return "\n".join(lines)
