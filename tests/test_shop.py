"""The example shop, driven in process: no request leaves by a socket."""

import asyncio
from uuid import uuid4

import httpx
import pytest

from examples.shop import HOLD_SECONDS, SPEC, create_app
from tests.cases import at_each_crash_point, in_one_test


class Browser:
    def __init__(self, tree, **options):
        self.transport = httpx.ASGITransport(create_app(tree, **options))

    async def send(self, method, path, key=None):
        headers = {} if key is None else {"Idempotency-Key": key}
        async with httpx.AsyncClient(transport=self.transport, base_url="http://shop") as client:
            return await asyncio.wait_for(client.request(method, path, headers=headers), 60)

    def get(self, path):
        return asyncio.run(self.send("GET", path))

    def post(self, path, key=None):
        return asyncio.run(self.send("POST", path, uuid4().hex if key is None else key))

    def held(self, user):
        return self.get(f"/carts/{user}").json()["held"]

    def news(self):
        return [tuple(news.values()) for news in self.get("/feed").json()["news"]]


@pytest.fixture
def tree(supervised):
    yield (tree := supervised(SPEC, preload=["examples.shop"]))
    assert tree.dead_letters() == []


@pytest.fixture
def shop(tree):
    return Browser(tree)


@pytest.fixture
def skip(tree, faults):
    def skip_and_settle(seconds):
        faults.skip_time(tree, seconds)
        faults.settle(tree)

    return skip_and_settle


def test_each_user_has_a_cart_and_one_who_only_looks_leaves_no_log(tree, shop):
    shop.post("/carts/ann/holds/apple"), shop.post("/carts/Åsa/holds/pear")
    assert [shop.held(user) for user in ("ann", "Åsa", "bob")] == [["apple"], ["pear"], []]
    assert tree.members("carts") == ["ann", "Åsa"]


def test_a_retry_gets_the_first_answer_from_another_worker_after_a_kill(tree, shop, faults):
    shop.post("/carts/ann/holds/apple", "k"), shop.post("/carts/ann/holds/pear")
    faults.kill(tree)
    assert Browser(tree).post("/carts/ann/holds/apple", "k").json() == {"held": ["apple"]}
    assert shop.held("ann") == ["apple", "pear"]


def test_duplicates_at_the_same_moment_hold_one(shop):
    async def click_many_times():
        return await asyncio.gather(
            *(shop.send("POST", "/carts/ann/holds/apple", "k") for _ in range(20))
        )

    assert [r.json() for r in asyncio.run(click_many_times())] == [{"held": ["apple"]}] * 20
    assert shop.news() == [("held", "apple", 99)]


@at_each_crash_point("victim", ["carts/ann", "stock"])
def test_a_hold_counts_once_wherever_a_server_dies(tree, shop, faults, crash_point, victim):
    with faults.crash_at(tree.proxy(victim), crash_point):
        assert shop.post("/carts/ann/holds/apple").json() == {"held": ["apple"]}
    assert shop.news() == [("held", "apple", 99)]


def test_a_hold_expires_while_its_cart_sleeps_and_a_refused_key_is_free(tree, shop, skip):
    shop.post("/carts/ann/holds/pear")
    tree.sleep_child("carts/ann")
    skip(HOLD_SECONDS - 200)
    assert shop.post("/carts/bob/holds/pear", "k").status_code == 409
    skip(200)
    assert shop.post("/carts/bob/holds/pear", "k").json() == {"held": ["pear"]}
    assert shop.held("ann") == []


def test_a_hold_expires_once_if_its_cart_dies_around_a_delivery(
    tree, shop, faults, skip, delivery_crash_point
):
    shop.post("/carts/ann/holds/pear")
    with faults.crash_at(tree.proxy("carts/ann"), delivery_crash_point):
        skip(HOLD_SECONDS)
    assert shop.news() == [("held", "pear", 0), ("released", "pear", 1)]


def test_what_is_bought_does_not_expire(tree, shop, faults, skip):
    shop.post("/carts/ann/holds/pear")
    for _ in range(2):
        assert shop.post("/carts/ann/checkout", "k").json() == {"bought": ["pear"]}
        faults.kill(tree)
    skip(HOLD_SECONDS)
    assert shop.news() == [("held", "pear", 0), ("sold", "pear", 0)]
    faults.assert_replays(tree.proxy("carts/ann"))
    faults.assert_replays(tree.proxy("stock"))


def test_the_feed_waits_for_news_through_a_kill(tree, shop, faults):
    async def watch():
        reader = asyncio.create_task(shop.send("GET", "/feed?after=1"))
        await shop.send("POST", "/carts/ann/holds/apple", "1")
        await asyncio.to_thread(faults.kill, tree, "stock")
        assert not reader.done()
        await shop.send("POST", "/carts/ann/holds/pear", "2")
        return (await reader).json()

    assert asyncio.run(watch()) == {
        "news": [{"what": "held", "item": "pear", "left": 0}],
        "next": 2,
    }


def test_a_quiet_feed_answers_with_no_news(tree):
    assert Browser(tree, feed_seconds=0.05).get("/feed").json() == {"news": [], "next": 0}


def test_no_apple_is_lost_or_doubled_with_a_kill_beside_each_request(tree, shop, faults):
    async def post_and_kill(path, victim):
        request = asyncio.create_task(shop.send("POST", path, uuid4().hex))
        await asyncio.to_thread(faults.kill, tree, victim)
        assert (await request).status_code == 200

    for user in "ann", "bob":
        for victim in f"carts/{user}", "stock", "carts", "":
            asyncio.run(post_and_kill(f"/carts/{user}/holds/apple", victim))
    asyncio.run(post_and_kill("/carts/ann/checkout", "carts/ann"))
    faults.skip_time(tree, HOLD_SECONDS)
    faults.kill(tree)
    faults.settle(tree)
    news = shop.news()
    assert sorted(what for what, *_ in news) == ["held"] * 8 + ["released"] * 4 + ["sold"] * 4
    assert news[-1][2] == 96


@in_one_test(
    ("method", "path", "key", "status"),
    [
        ("POST", "/carts/ann/holds/apple", None, 400),
        ("POST", "/carts/ann/holds/apple", "x" * 256, 400),
        ("POST", "/carts/%1B/holds/apple", "new", 400),
        ("GET", "/feed?after=-1", None, 400),
        ("POST", "/carts/ann/holds/anvil", "new", 409),
        ("POST", "/carts/bob/checkout", "new", 409),
        ("POST", "/carts/ann/holds/pear", "used", 422),
    ],
)
def test_a_bad_request_changes_nothing(shop, method, path, key, status):
    shop.post("/carts/ann/holds/apple", "used")
    assert asyncio.run(shop.send(method, path, key)).status_code == status
    assert shop.news() == [("held", "apple", 99)]


def test_a_stopped_stock_is_a_reason_to_retry(tree, shop):
    tree.terminate_child("stock")
    assert shop.post("/carts/ann/holds/apple", "k").status_code == 503
    tree.restart_child("stock")
    assert shop.post("/carts/ann/holds/apple", "k").json() == {"held": ["apple"]}
