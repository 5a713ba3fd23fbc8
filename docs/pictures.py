"""Draws the README's pictures, from real cards. Run by `make pictures`."""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import sync_playwright
from textual.app import App
from textual.pilot import Pilot

from scorecards import Scorekeeper, Table
from scorecards.screens.pad import Pad
from scorecards.screens.play import Play
from scorecards.screens.watch import Watch
from scorecards.testing.keeper import KeeperForTests, script_dice

TURNS = {
    "Åsa": {"fours": "44424", "full house": "22255", "sixes": "66613", "chance": "35566"},
    "Bo": {"large straight": "23456", "ones": "11125", "fives": "55525", "yahtzee": "33333"},
}


async def picture(app: App[Any], name: str, act: Callable[[Pilot[Any]], Awaitable[None]]) -> None:
    async with app.run_test(size=(80, 24)) as pilot:
        await act(pilot)
        await pilot.pause(0.3)
        svg = app.export_screenshot(title=f"scorecards {name}")
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # They load from the web.
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    Path(__file__).with_name(f"{name}.svg").write_text(svg, encoding="utf-8")


async def hold_three(pilot: Pilot[Any]) -> None:
    await pilot.press("space", "1", "2", "space", "4")


async def type_dice(pilot: Pilot[Any]) -> None:
    await pilot.press(*"55252")


async def kill_three(pilot: Pilot[Any]) -> None:
    for keys in ["down", "k"], ["down", "k"], ["down", "k"]:
        await pilot.pause(1)
        await pilot.press(*keys)


def set_the_table(keeper: Scorekeeper) -> None:
    champion = keeper.new_card("Cy", "yahtzee", table="last week")
    for box, points in zip(
        champion.sheet().open, [3, 6, 9, 12, 15, 18, 22, 0, 25, 30, 40, 21, 0], strict=True
    ):
        champion.register(box, points)
    for player, turns in TURNS.items():
        card = keeper.new_card(player, "yahtzee", table="cabin")
        script_dice(card, *turns.values(), "33162", "33535")
        for box in turns:
            keeper.table("cabin").roll(player)
            keeper.table("cabin").register(player, box)


def set_the_pad(keeper: Scorekeeper) -> Table:
    table = keeper.new_table("yatzy", ["Åsa", "Bo", "Cy"], name="kitchen")
    rounds = [
        [("sixes", "66626"), ("two pairs", "44661"), ("small straight", "12345")],
        [("one pair", "66123"), ("threes", "33316"), ("fours", "44125")],
        [("twos", "22214"), ("yatzy", "44444"), ("chance", "65546")],
        [("large straight", "23456")],
    ]
    for turns in rounds:
        for card, (box, dice) in zip(table.cards(), turns, strict=False):
            table.register(card.player, box, dice=dice)
    return table


def phones(keeper: Scorekeeper, link: str) -> None:
    set_the_pad(keeper)
    dice = ["[data-do=enter]", *(f'#dice [data-face="{face}"]' for face in "55252")]
    scenes: list[tuple[str, Any, list[str]]] = [
        ("kitchen", "light", ['[data-seat="0"]']),
        ("kitchen", "light", ['[data-seat="1"]', *dice]),
        ("train", "dark", ['[data-seat="0"]', "#tray button >> nth=1", "#tray button >> nth=3"]),
    ]
    width, height, gap = 360, 740, 20
    whole = Image.new("RGBA", (len(scenes) * (width + gap) - gap, height))
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[offline, "--no-proxy-server"]
        )
        for place, (table, scheme, taps) in enumerate(scenes):
            page = browser.new_page(
                viewport={"width": width, "height": height}, color_scheme=scheme
            )
            if table not in keeper.tables():  # Only now, or the others would offer it.
                rolled = keeper.new_table("yatzy", ["Åsa"], name=table, bots=["good"], rolled=True)
                script_dice(rolled.card("Åsa"), "25154")
                rolled.roll("Åsa")
            page.goto(f"{link}&table={table}")
            for tap in taps:
                page.dispatch_event(tap, "click")
            page.wait_for_timeout(500)
            whole.paste(Image.open(BytesIO(page.screenshot())), (place * (width + gap), 0))
    whole.save(Path(__file__).with_name("phones.png"), optimize=True)


with tempfile.TemporaryDirectory() as directory, KeeperForTests(directory) as served:
    serve = [sys.executable, "-m", "scorecards", "serve", "--port=0", f"--dir={directory}"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            phones(served, server.stdout.readline().split()[1])
        finally:
            server.terminate()

with tempfile.TemporaryDirectory() as directory, KeeperForTests(directory) as keeper:
    set_the_table(keeper)
    asyncio.run(picture(Play(keeper, keeper.table("cabin")), "play", hold_three))
    keeper.restart()
    asyncio.run(picture(Watch(keeper), "watch", kill_three))
    asyncio.run(picture(Pad(keeper, set_the_pad(keeper)), "pad", type_dice))
