"""Keeps the open pages up to date. A table is drawn once for each change, for all who show it."""

import asyncio
import json
from collections.abc import Callable
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from scorecards import coach
from scorecards.errors import ScorecardError
from scorecards.frontend import bot_moves, wording
from scorecards.frontend.view import View, look
from scorecards.frontend.which_table import InPlay
from scorecards.keeper import Scorekeeper
from scorecards.web import pages
from supervisor.errors import SupervisorError

MAX_STREAMS = 200
_LOOK_EVERY = 0.25  # Seconds between two looks for a table that another program has made.
_PING_EVERY = 2.0  # A phone that hears nothing for much longer connects again.
_PING = b"event: ping\ndata:\n\n"

_Trouble = ScorecardError, SupervisorError, OSError


class Feed:
    """One table's view: of the table of this name, or else of whichever is in play."""

    def __init__(self, keeper: Scorekeeper, in_play: InPlay, name: str | None) -> None:
        self._keeper, self._in_play, self._name = keeper, in_play, name
        self.message = b""
        self.listeners: set[asyncio.Event] = set()
        self._view: View | None = None
        self._watcher = asyncio.create_task(self._watch())
        self._bot: asyncio.Task[None] | None = None

    def begin_again(self) -> None:
        """The tables have changed, and with them perhaps which one is shown."""
        self.close()
        self._view, self._watcher = None, asyncio.create_task(self._watch())

    def close(self) -> None:
        for task in filter(None, (self._watcher, self._bot)):
            task.cancel()

    def wake(self) -> None:
        for listener in self.listeners:
            listener.set()

    async def _watch(self) -> None:
        name = self._name or self._in_play.name
        while True:
            try:
                if name is None:
                    return self._show(None)
                table = self._keeper.table(name)
                async with aclosing(table.changes()) as changes:
                    async for _ in changes:
                        self._see(look(table))
            except _Trouble as error:
                self._show(None, wording.sentence(str(error)))
                await asyncio.sleep(1)

    def _see(self, view: View) -> None:
        before, self._view = self._view, view
        if before is not None and before.seats == view.seats and before.damage == view.damage:
            return
        if self._bot is not None:
            self._bot.cancel()
        seat = bot_moves.bot_that_is_up(view)
        self._bot = None if seat is None else asyncio.create_task(self._move_bot(view, seat))
        self._show(view)

    async def _move_bot(self, view: View, seat: int) -> None:
        while True:  # Its move changes the table, and that ends this.
            try:
                if bot_moves.needs_coach(view, seat):
                    await asyncio.to_thread(coach.prepare, view.cards[seat])
                planned = bot_moves.plan(view, seat)
                self._show(view, bot_moves.describe(planned))
                await asyncio.sleep(bot_moves.PACE)
                await asyncio.to_thread(self._keeper.table(view.table).move_bot, *planned)
            except _Trouble as error:
                self._show(view, wording.sentence(str(error)))
            await asyncio.sleep(bot_moves.PACE)

    def _show(self, view: View | None, remark: str = "") -> None:
        if view is None:
            self._view = None
        html = pages.live(view, remark, self._in_play)
        self.message = b"data: %b\n\n" % json.dumps(html, ensure_ascii=False).encode()
        self.wake()


class Feeds:
    def __init__(self, keeper: Scorekeeper, in_play: InPlay) -> None:
        self._keeper, self._in_play = keeper, in_play
        self._feeds: dict[str | None, Feed] = {}
        self._clock: asyncio.Task[None] | None = None
        self._looking = asyncio.Lock()

    @property
    def is_full(self) -> bool:
        return sum(len(feed.listeners) for feed in self._feeds.values()) >= MAX_STREAMS

    async def look_for_tables(self) -> None:
        # A look that is under way has taken the news, but may not have chosen yet.
        if self._looking.locked() or self._in_play.may_have_changed():
            async with self._looking:  # In a thread, as there may be thousands.
                if await asyncio.to_thread(self._in_play.look):
                    for feed in self._feeds.values():
                        feed.begin_again()

    def join(self, name: str | None, listener: asyncio.Event) -> Feed:
        if name not in self._feeds:
            self._feeds[name] = Feed(self._keeper, self._in_play, name)
        self._feeds[name].listeners.add(listener)
        self._clock = self._clock or asyncio.create_task(self._tick())
        return self._feeds[name]

    def leave(self, name: str | None, listener: asyncio.Event) -> None:
        self._feeds[name].listeners.remove(listener)
        if not self._feeds[name].listeners:
            self._feeds.pop(name).close()

    async def _tick(self) -> None:
        while self._feeds:
            for _ in range(round(_PING_EVERY / _LOOK_EVERY)):
                await asyncio.sleep(_LOOK_EVERY)
                with suppress(*_Trouble):  # Each feed tells of its own.
                    await self.look_for_tables()
            for feed in self._feeds.values():
                feed.wake()
        self._clock = None


class Stream(Response):
    """Server-sent events. One who reads slowly holds up nobody, and gets only the newest view."""

    def __init__(self, feeds: Feeds, name: str | None, is_let_in: Callable[[], bool]) -> None:
        self._feeds, self._name, self._is_let_in = feeds, name, is_let_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            woken.set()

        woken, sent = asyncio.Event(), b""
        feed, gone = self._feeds.join(self._name, woken), asyncio.create_task(until_gone())
        try:
            headers = [(b"content-type", b"text/event-stream")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            while not gone.done() and self._is_let_in():
                woken.clear()
                body, sent = _PING if feed.message == sent else feed.message, feed.message
                await send({"type": "http.response.body", "body": body, "more_body": True})
                await woken.wait()
            await send({"type": "http.response.body"})
        finally:
            gone.cancel()
            self._feeds.leave(self._name, woken)
