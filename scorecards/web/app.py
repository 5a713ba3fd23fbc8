"""The routes."""

import asyncio
import threading
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from markupsafe import Markup
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from scorecards.errors import MovedOn, ScorecardError, UnknownCard
from scorecards.frontend import processes, questions, spreadsheet, taps, wording
from scorecards.frontend.view import look, look_at_all
from scorecards.frontend.which_table import InPlay
from scorecards.games import GAMES, results
from scorecards.keeper import Scorekeeper
from scorecards.web import pages
from scorecards.web.feeds import Feeds, Stream
from scorecards.web.guard import Guard, host_of
from scorecards.web.link import Secret, is_this_machine_only
from supervisor.errors import LogDamaged, SupervisorError

T = TypeVar("T")

MAX_BODY = 16 << 10
_BODY_SECONDS = 10
_GAMES_SHOWN = 200
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Kill(msgspec.Struct):
    path: str


def make_app(keeper: Scorekeeper, secret: Secret, name: str | None, authority: str) -> ASGIApp:
    """`name` is the one given with `--host`, and `authority` is that of the printed link."""
    site = Site(keeper, secret, authority)
    routes = [
        Route("/", site.table),
        Route("/tv", site.table),
        Route("/events", site.events),
        Route("/tap", site.tap, methods=["POST"]),
        Route("/ask", site.ask, methods=["POST"]),
        Route("/processes", site.processes),
        Route("/kill", site.kill, methods=["POST"]),
        Route("/games", site.games),
        Route("/scores", site.scores),
        Route("/stats", site.stats),
        Route("/{what}.csv", site.csv),
        Route("/static/{name}", static),
    ]
    troubles = ScorecardError, SupervisorError, OSError, ClientDisconnect
    handlers: dict[Any, Any] = dict.fromkeys(troubles, _refuse)
    return Guard(Starlette(routes=routes, exception_handlers=handlers), secret, name)


class Site:
    """Starlette gives a thread to each method that is no coroutine."""

    def __init__(self, keeper: Scorekeeper, secret: Secret, authority: str) -> None:
        self._keeper, self._secret, self._authority = keeper, secret, authority
        self._in_play = InPlay(keeper)
        self._feeds = Feeds(keeper, self._in_play)
        self._panel = lru_cache(4)(lambda table: processes.Panel(keeper, table))
        self._watching, self._making_a_table = threading.Lock(), asyncio.Lock()

    async def table(self, request: Request) -> Response:
        await self._feeds.look_for_tables()
        return await asyncio.to_thread(self._table_page, request)

    async def events(self, request: Request) -> Response:
        if self._feeds.is_full:
            raise HTTPException(429, "Too many pages are open at this table.")
        await self._feeds.look_for_tables()
        name = self._named(request)
        return Stream(self._feeds, name, lambda: self._secret.is_given(request.state.secret))

    async def tap(self, request: Request) -> Response:
        tap: taps.AnyTap = await _read(request, taps.AnyTap)
        async with self._making_a_table if taps.may_make_a_table(tap) else nullcontext():
            await self._feeds.look_for_tables()
            done = await asyncio.to_thread(taps.carry_out, self._keeper, tap, self._in_play.name)
            if done.table:
                await self._feeds.look_for_tables()
        return JSONResponse(done._asdict() | {"isInPlay": done.table == self._in_play.name})

    async def ask(self, request: Request) -> Response:
        question: questions.Question = await _read(request, questions.Question)
        # Not in the taps' few threads, since the coach may think for seconds.
        return JSONResponse(await run_in_threadpool(questions.answer, self._keeper, question))

    async def processes(self, request: Request) -> Response:
        await self._feeds.look_for_tables()
        return await run_in_threadpool(self._processes_page, request)

    async def kill(self, request: Request) -> Response:
        path = (await _read(request, Kill)).path
        await asyncio.to_thread(processes.kill, self._keeper, path)
        return await self.processes(request)

    def games(self, request: Request) -> Response:
        games = self._keeper.catalog.games()
        return _page("games", games=games[::-1][:_GAMES_SHOWN], count=len(games))

    def scores(self, request: Request) -> Response:
        best = {game: self._keeper.high_scores(game) for game in GAMES if GAMES[game].boxes}
        return _page("scores", best=best)

    def stats(self, request: Request) -> Response:
        return _page(
            "stats", players=results.ranked(self._keeper.catalog.games()), chart=pages.chart
        )

    async def csv(self, request: Request) -> Response:
        await self._feeds.look_for_tables()
        return await run_in_threadpool(self._csv_file, request)

    def _processes_page(self, request: Request) -> Response:
        with self._watching:
            panel = self._panel(self._named(request) or self._in_play.name)
            return _page("processes", rows=panel.look(), news=panel.news)

    def _csv_file(self, request: Request) -> Response:
        match what := request.path_params["what"]:
            case "sheet":
                table = self._keeper.table(self._named(request) or self._in_play.name)
                file = spreadsheet.sheets_as_csv(look_at_all(table)[0])
            case "games":
                file = spreadsheet.games_as_csv(self._keeper.catalog.games())
            case "stats":
                file = spreadsheet.stats_as_csv(self._keeper.stats())
            case _:
                raise HTTPException(404)
        headers = {"content-disposition": f'attachment; filename="{what}.csv"'}
        return Response(file, headers=headers, media_type="text/csv")

    def _table_page(self, request: Request) -> Response:
        named, view, remark = self._named(request), None, ""
        try:
            if name := named or self._in_play.name:
                view = look(self._keeper.table(name))
        except UnknownCard as error:  # The page must still offer a new game.
            remark = wording.sentence(str(error))
        # The address by which this page was reached is the surest, unless it is this machine's own.
        own = request.headers["host"]
        authority = self._authority if is_this_machine_only(host_of(own)) else own
        return _page(
            "table",
            live=Markup(pages.live(view, remark, self._in_play)),
            named=named,
            is_tv=request.url.path == "/tv",
            storage=self._secret.cookie,
            qr_code=lambda: pages.qr_code(self._secret.link(authority)),
            is_local=is_this_machine_only(host_of(authority)),
        )

    def _named(self, request: Request) -> str | None:
        name = request.query_params.get("table")
        return self._keeper.table(name).name if name else None


async def static(request: Request) -> Response:
    files = {file.name: file for file in Path(__file__).with_name("static").iterdir()}
    if (file := files.get(request.path_params["name"])) is None:
        raise HTTPException(404)
    return Response(file.read_bytes(), media_type=_TYPES[file.suffix])


def _page(template: str, **values: Any) -> Response:
    return HTMLResponse(pages.render(template, **values))


async def _read(request: Request, kind: Any) -> Any:
    body, length = b"", request.headers.get("content-length", "0")
    too_large = HTTPException(413, f"A request has at most {MAX_BODY:,} bytes.")
    if int(length) > MAX_BODY:
        raise too_large
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for part in request.stream():
                if len(body := body + part) > MAX_BODY:
                    raise too_large
        return msgspec.json.decode(body, type=kind)
    except TimeoutError:
        raise HTTPException(408, "The request did not come whole.") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise HTTPException(400, f"This request cannot be read: {str(error)[:200]}.") from None


async def _refuse(request: Request, error: Exception) -> Response:
    """A 4xx is final. After a 503 the phone sends its tap again."""
    if isinstance(error, ScorecardError):
        status = 404 if isinstance(error, UnknownCard) else 409
    else:
        status = 503
    cure = "; see scorecards repair" * isinstance(error, LogDamaged)
    headers = {"moved-on": "yes"} if isinstance(error, MovedOn) else {}  # The turn is not free.
    return PlainTextResponse(wording.sentence(f"{error}{cure}"), status, headers)
