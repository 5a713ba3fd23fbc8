"""A web shop with a cart for each user, holds that expire, safe retries and a live feed.

python examples/shop.py

That takes a tour in process, and needs starlette and httpx. To serve the shop, have each worker of
an ASGI server run `create_app(SPEC.start("shop-data"))`. The workers then share one tree.

    POST /carts/ann/holds/apple   sets one apple aside for a quarter of an hour
    POST /carts/ann/checkout      buys all that is held
    GET  /carts/ann               lists what is held
    GET  /feed?after=3            answers as soon as there are more than three pieces of news

A POST needs an Idempotency-Key header. Sent again, it gets its first answer and changes nothing.
There is no login: a real shop would take the user from a session, not from the path.
"""

import asyncio
import os
import signal
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import httpx
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from supervisor.calls import acall, once
from supervisor.errors import KeyReused, SupervisorError
from supervisor.server import NotYet, Refusal, Server, cancel, cast, cast_after
from supervisor.tree import Child, Family, Supervisor, Tree

HOLD_SECONDS = 15 * 60
FEED_SECONDS = 25.0  # A reader of the feed gets an answer before a gateway would hang up.


@dataclass
class News:
    what: str  # "held", "released" or "sold"
    item: str
    left: int


class Stock(Server):
    def __init__(self, shelves: dict[str, int]) -> None:
        self.shelves = dict(shelves)
        self.news: list[News] = []

    def take(self, item: str) -> None:
        if not self.shelves.get(item):
            raise Refusal(f"there is no {item} to be had")
        self.emit(News("held", item, self.shelves[item] - 1))

    def put_back(self, item: str) -> None:
        self.emit(News("released", item, self.shelves[item] + 1))

    def note_sale(self, item: str) -> None:
        self.emit(News("sold", item, self.shelves[item]))

    def news_after(self, seen: int, seconds: float) -> list[News]:
        if len(self.news) <= seen:
            raise NotYet(seconds)  # The call is parked, and runs again after each change.
        return self.news[seen:]

    def apply(self, event: News) -> None:
        self.shelves[event.item] = event.left
        self.news.append(event)


class Cart(Server):
    def __init__(self, user: str) -> None:
        self.holds: dict[int, tuple[str, str]] = {}  # An item and its timer, by the hold's number.
        self.last_number = 0

    def hold(self, item: str) -> list[str]:
        self._stock().take(item)  # A call, since the stock may say no.
        number = self.last_number + 1
        timer = cast_after(HOLD_SECONDS, self.expire, number)
        self.emit({"held": number, "item": item, "timer": timer})
        return self.items()

    def expire(self, number: int) -> None:
        item, _ = self.holds[number]  # It is still there, or checkout would have cancelled this.
        cast(self._stock().put_back, item)  # A cast, since there is no answer to wait for.
        self.emit({"expired": number})

    def checkout(self) -> list[str]:
        if not (bought := self.items()):
            raise Refusal("the cart is empty")
        for item, timer in self.holds.values():
            cancel(timer)
            cast(self._stock().note_sale, item)
        self.emit({"bought": bought})
        return bought

    def items(self) -> list[str]:
        return [item for item, _ in self.holds.values()]

    def apply(self, event: dict[str, Any]) -> None:
        match event:
            case {"held": number, "item": item, "timer": timer}:
                self.holds[number], self.last_number = (item, timer), number
            case {"expired": number}:
                del self.holds[number]
            case {"bought": _}:
                self.holds.clear()

    def _stock(self) -> Stock:
        return self.tree.proxy("stock", Stock)


SPEC = Supervisor(
    [Child("stock", Stock, args=({"apple": 100, "pear": 1},)), Family("carts", Cart)], name="shop"
)


def create_app(tree: Tree, feed_seconds: float = FEED_SECONDS) -> Starlette:
    """The web side keeps no state, so it may be killed as freely as the rest."""
    stock = tree.proxy("stock", Stock)

    def cart_of(request: Request) -> Cart:
        try:
            return tree.proxy(f"carts/{request.path_params['user']}", Cart)
        except ValueError:
            raise HTTPException(400, "a user's name must be printable text") from None

    async def show(request: Request) -> Response:
        return JSONResponse({"held": await acall(cart_of(request).items)})

    async def hold(request: Request) -> Response:
        with idempotent(request):
            held = await acall(cart_of(request).hold, request.path_params["item"])
        return JSONResponse({"held": held})

    async def checkout(request: Request) -> Response:
        with idempotent(request):
            bought = await acall(cart_of(request).checkout)
        return JSONResponse({"bought": bought})

    async def feed(request: Request) -> Response:
        after = request.query_params.get("after", "0")
        if not after.isdecimal() or len(after) > 18:
            raise HTTPException(400, "after must be a count")
        try:
            news = await acall(stock.news_after, int(after), feed_seconds)
        except NotYet:
            news = []
        return JSONResponse({"news": list(map(vars, news)), "next": int(after) + len(news)})

    return Starlette(
        routes=[
            Route("/carts/{user}", show),
            Route("/carts/{user}/holds/{item}", hold, methods=["POST"]),
            Route("/carts/{user}/checkout", checkout, methods=["POST"]),
            Route("/feed", feed),
        ],
        exception_handlers={
            Refusal: answer_with(409),
            KeyReused: answer_with(422),
            SupervisorError: answer_with(503, "try again with the same Idempotency-Key"),
        },
    )


def idempotent(request: Request) -> AbstractContextManager[None]:
    try:
        return once(request.headers.get("Idempotency-Key", ""))
    except ValueError as error:
        raise HTTPException(400, f"Idempotency-Key: {error}") from None


def answer_with(status: int, text: str = "") -> Callable[[Request, Exception], Awaitable[Response]]:
    async def answer(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": text or str(error)}, status)

    return answer


async def tour(tree: Tree) -> None:
    transport = httpx.ASGITransport(create_app(tree))
    async with httpx.AsyncClient(transport=transport, base_url="http://shop") as client:

        async def post(path: str, key: str) -> None:
            response = await client.post(path, headers={"Idempotency-Key": key})
            print(f"POST {path} under key {key}: {response.status_code} {response.text}")

        sale = asyncio.create_task(client.get("/feed?after=1"))
        await post("/carts/ann/holds/pear", key="1")
        print("kill -9 the root, and send that again")
        os.kill(tree.pid(), signal.SIGKILL)
        await post("/carts/ann/holds/pear", key="1")
        await post("/carts/bob/holds/pear", key="2")
        await post("/carts/ann/checkout", key="3")
        print(f"The feed, asked before all that: {(await sale).text}")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, SPEC.start(directory) as tree:
        asyncio.run(tour(tree))


if __name__ == "__main__":
    main()
