"""The page in Chromium. Each worker that runs one of these starts a browser, so they are few."""

import os
import re
import signal
import subprocess
from contextlib import suppress

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from scorecards.frontend.view import look
from scorecards.games import GAMES
from scorecards.testing.keeper import script_dice
from tests.helpers import wait_until
from tests.scorecards.playing import fill, play
from tests.scorecards.web.serving import SCORECARDS, turns

pytestmark = pytest.mark.early

EIGHT = ["Åsa", "Mormor", "Bo", "Maximiliana", "Cy", "Di", "Eli", "Fay Wray"]
BADLY_LAID_OUT = """() => {
  const within = [...document.querySelectorAll("dialog[open]")].pop() ?? document.body;
  const faults = [...within.querySelectorAll("*:not(svg *)")].filter((element) => {
    const box = element.getBoundingClientRect();
    const isUnseen = getComputedStyle(element).clipPath !== "none";
    if (!element.checkVisibility() || isUnseen) return false;
    const isTarget = element.matches("a, button, input, select, summary");
    const isSmall = isTarget && Math.min(box.width, box.height) < 43.99;
    const isOutside = box.left < 0 || box.right > innerWidth + 0.5;
    const isTooLong = element.matches("#status") && element.scrollHeight > element.clientHeight;
    return isSmall || isOutside || isTooLong || element.scrollWidth > element.clientWidth + 1;
  });
  return faults.map((element) => element.outerHTML.slice(0, 120));
}"""
# The dark scheme changes only colours.
SERIOUS = """async (onlyColours) => {
  const options = { resultTypes: ["violations"] };
  if (onlyColours) options.runOnly = "color-contrast";
  const within = [...document.querySelectorAll("dialog[open]")].pop() ?? document;
  document.documentElement.classList.remove("settling");
  return (await axe.run(within, options)).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}"""
PLACES = """() => [...document.querySelectorAll(".sheet tr, #dock button, dialog[open] button")]
  .map((element) => JSON.stringify(element.getBoundingClientRect()))"""


def test_a_whole_game_of_boxes_from_two_phones(phone, keeper):
    ann = phone()
    assert not ann.page.evaluate("isSecureContext") and "k=" not in ann.page.url
    ann.press("[data-dialog=menu]", "[data-do=newGame]", "#new [value=yahtzee]")
    for number, field in enumerate(ann("#new [name=players]").all()):
        field.fill("" if number else "Ann")
    ann.press("#new .primary")
    ann.is_told("Saved. Yahtzee for Ann")
    bo, table = phone(), keeper.table()
    bo.button("Join").tap()
    bo("#join input").fill("Bo")
    bo.button("Take a seat").tap()
    bo.is_told("Bo joins")
    ann.button("Ann, Ones: open").tap()
    expect(ann("#points .values button")).to_have_text(list("012345"))
    ann.button("3").tap()
    bo.sees("60 to go"), bo.sees("Bo is next")
    bo.score("Bo", "ones", 1), bo.is_told("Bo scores 1")
    ann.press("[data-do=undo]", "[data-do=yes]"), ann.is_told("Took back 3 in ones from Ann")
    ann.score("Ann", "ones", 2), ann.is_told("Ann scores 2")
    bo.sees("Ann scored 2")
    bo.score("Ann", "ones", 4)
    ann.sees("Bo: Ann's 2 in ones was corrected to 4.", "#changes")
    faces = [f'#dice [data-face="{face}"]' for face in "33555"]
    for box in list(GAMES["yahtzee"].boxes)[1:]:
        ann.press("[data-do=enter]", *faces, f"#dice [data-box={box}]")
        bo.score("Bo", box, 5 if box == "chance" else 0)
    bo.sees("Ann won with 92"), ann.sees("Ann won with 92")
    assert [sum(own) for own in turns(table)] == [92, 6]
    bo.press("[data-dialog=menu]", "[data-dialog=rename]")
    bo("#rename [name=name]").fill("<b>Bob")
    bo.press("#rename .primary"), bo.sees("<b>Bob")
    ann.press("#dock [data-do=rematch]")
    bo.sees("Round 1: <b>Bob is next")
    expect(bo("#status")).to_be_empty()
    bo.page.reload()
    expect(bo(".sheet [aria-pressed=true]")).to_have_text("<b>Bob 0")
    bo.press("[data-dialog=menu]", "[data-dialog=leave]", "#leave .primary")
    ann.sees("<b>Bob (left)")
    ann.press("[data-dialog=menu]", "[data-do=end]", "[data-do=yes]")
    bo.sees("The game was given up")


def test_a_whole_game_of_greed_with_a_command_beside_it(phone, keeper):
    table = keeper.new_table("greed", ["Ann", "Bo", "Cy"], target=1000)
    ann, both = phone(0), phone(1, 2)
    ann.button("Score a turn").tap()
    for key in "2", "5", "5", "Erase", "0", "Save":
        ann.button(key).tap()
    ann.is_told("The 250 does not count")
    both.sees("250", ".sheet s"), both.sees("Ann is not in yet")
    both.key_in(400), both.key_in(300), ann.sees("Round 2: Ann is next")
    ann.press(".sheet .filled")
    ann("#keypad input").fill("350")
    ann.press("#keypad .primary"), ann.is_told("Ann has 350 in turn 1, not 250")
    register = [*SCORECARDS, "register", "Ann", "700"]
    subprocess.run([*register, "--dir", keeper.directory], check=True, capture_output=True)
    both.sees("Last round: Bo is next")
    both.press("[data-do=enter]", ".bust"), both.key_in(500)
    ann.sees("Ann won with 1050")
    assert turns(table) == [[350, 700], [400, 0], [300, 500]]

    table = keeper.new_table("greed", ["Ann", "Bo"], target=1000, rolled=True)
    script_dice(table.card("Ann"), "11123"), script_dice(table.card("Bo"), "22346")
    ann.press("[data-do=roll]", "[data-do=hint]"), ann.sees("Hint:", "#prompt")
    ann.press("[data-do=bank]"), ann.sees("To play for Bo, tap that name.", "#prompt")
    both.press("[data-do=roll]"), ann.sees("Ann won with 1000")


def test_a_rolled_game_against_a_bot_with_a_hint_and_the_review(phone, keeper):
    table = keeper.new_table("yahtzee", ["Ann"], joker="free", bots=["easy"], rolled=True)
    script_dice(table.card("Ann"), "61616", "66626", "66666", *["12346"] * 12)
    ann = phone(0)
    ann.page.goto(f"{ann.page.url}?table={table.name}")
    ann.press("[data-do=roll]", "[data-do=hint]")
    ann.sees("A hint marks Ann's game", "#question")
    ann.button("No").tap()
    assert not table.seats()[0].hinted
    ann.press("[data-do=hint]", "[data-do=yes]"), ann.sees("Hint: hold 6 6 6", "#prompt")
    expect(ann("#tray [aria-pressed=true]")).to_have_count(3)
    ann.press("[data-do=roll]"), ann.sees("1 roll left")
    ann.press("#tray [data-face='6'][aria-pressed=false]", "[data-do=roll]")
    ann.sees("Choose a box")
    assert table.seats()[0].hinted and look(table).turns[0].held == (6, 6, 6, 6)
    ann.press(ann.cell("Ann", "yahtzee"), "#points [data-do=value]")
    for _ in range(12):
        ann.press("[data-do=roll]", ".offer", "#points [data-do=value]")
    ann.sees("mistakes", "#review")
    assert [len(own) for own in turns(table)] == [13, 13] and turns(table)[0][0] == 50


def test_taps_wait_through_no_network_and_a_reload(phone, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])
    ann = phone(0)
    ann.page.context.set_offline(True)
    ann.score("Ann", "ones", 3), ann.score("Ann", "twos", 4), ann.is_told("Not sent: 2")
    table.register("Bo", "sixes", 18)
    ann.page.route("**/tap", lambda route: route.abort())
    ann.page.context.set_offline(False)
    ann.page.reload()
    ann.is_told("Not sent: 2"), ann.sees("Bo scored 18")
    expect(ann("[data-unsent]")).to_have_count(2)
    assert turns(table) == [[], [18]]
    ann.page.unroute("**/tap")
    ann.is_told("Saved. Ann scores 4 in twos")
    assert turns(table) == [[3, 4], [18]]


def test_a_tap_counts_a_saved_turn_that_the_sheet_does_not_show_yet(phone, keeper):
    table = keeper.new_table("yatzy", ["Ann"])
    ann = phone(0)
    ann.page.route("**/events", lambda route: route.abort())
    ann.page.clock.install(), ann.page.reload(), ann.page.clock.pause_at(2**32)
    for box, points in ("ones", 3), ("twos", 4):
        with ann.page.expect_response("**/tap") as answer:
            ann.score("Ann", box, points)
        ann.is_told("cannot be reached")
        assert answer.value.ok
    assert turns(table) == [[3, 4]]


def test_the_phones_go_on_through_each_kill(phone, keeper, served):
    table = keeper.new_table("greed", ["Ann", "Bo"])
    phones, link = [phone(0), phone(1)], served.link
    victims = [lambda: served.web_process().pid, lambda: served.process.pid, lambda: table.pid]
    victims += [lambda: table.card("Ann").pid, lambda: keeper.supervisor_pid]
    for own in phones:
        own.page.evaluate("window.wasNotReloaded = true")
    for number, victim in enumerate(victims, 1):
        pid, card = victim(), table.card("Ann").pid
        os.kill(card, signal.SIGSTOP)  # So that the taps are under way for certain.
        for own in phones:
            own.key_in(50 * number), own.key_in(1000)
        phones[0].is_told(re.compile("Sending|Not sent"))
        if pid == served.process.pid:
            served.stop(signal.SIGKILL), served.start()
        else:
            os.kill(pid, signal.SIGKILL)
        if pid != card:
            with suppress(ProcessLookupError):
                os.kill(card, signal.SIGCONT)
        total = sum(1000 + 50 * n for n in range(1, number + 1))
        for own in phones:
            expect(own(".sheet thead b")).to_have_text([str(total)] * 2)
            own.is_told("Saved")
    assert turns(table) == [[n for k in range(1, 6) for n in (50 * k, 1000)]] * 2
    assert served.link == link and all(own.page.evaluate("wasNotReloaded") for own in phones)


def test_double_taps_and_two_phones_on_one_turn(phone, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])
    one, two = phone(0), phone()
    one.button("Ann, Ones: open").tap()
    one.button("3").dblclick(delay=20)
    one.is_told("Saved. Ann scores 3")
    expect(one("dialog[open]")).to_have_count(0)
    one.score("Ann", "twos", 2), one.sees("Ann scored 2")
    one.button("Undo").tap(), one.button("Yes").dblclick(delay=20)
    one.sees("Ann's 2 in twos was taken back")
    for box, points in ("ones", 2), ("twos", 4):
        two.press(two.cell("Bo", box))
        places = two.page.evaluate(PLACES)
        one.score("Bo", box, 2), two.sees(f"Bo scored 2 in {box}")
        assert two.page.evaluate(PLACES) == places
        two.button(str(points)).tap()
        if points == 2:
            two.is_told("Saved. Bo's 2 in ones was entered already")
    two.sees("Bo's 2 in twos was entered meanwhile", "#refusals")
    expect(two("#status")).not_to_contain_text("Saved")
    two.press("[data-do=dismiss]", two.cell("Ann", "sixes"))
    again = table.rematch()
    two.sees(again.name, "h1"), two.button("18").tap()
    two.sees("another game is in play now", "#refusals")
    assert turns(table) == [[3], [2, 2]] and turns(again) == [[], []]


def test_taps_that_wait_count_on_one_another_and_a_refusal_outlasts_a_reload(phone, keeper):
    table = keeper.new_table("yatzy", ["Ann", "Bo"])
    ann = phone(0)
    ann.score("Ann", "ones", 3), ann.sees("Ann scored 3")
    ann.page.context.set_offline(True)
    ann.press("[data-do=undo]", "[data-do=yes]"), ann.is_told("Undoing Ann's score")
    ann.score("Ann", "threes", 9), ann.is_told("Threes, 9")
    ann.press(ann.cell("Ann", "twos"))
    ann("#points [data-points='4']").evaluate("button => button.dataset.points = 5")  # No such.
    ann.press("#points [data-points='5']"), ann.score("Ann", "fours", 12)
    ann.page.context.set_offline(False)
    ann.sees("Ann scored 12"), ann.page.reload()
    ann.sees("No roll gives 5 in twos", "#refusals"), ann.press("[data-do=dismiss]")
    expect(ann("#refusals")).to_be_empty()
    assert turns(table) == [[9, 12], []]


def test_a_seat_and_a_rename_go_by_the_present_name(phone, keeper):
    past = keeper.new_table("greed", ["Bo"])
    table = keeper.new_table("greed", ["Bo"], target=1000)
    own = phone(0)
    table.rename("Bo", "Cy"), own.sees("Cy")
    own.press("[data-dialog=menu]", "[data-dialog=rename]", "[name=everywhere]")
    own("#rename [name=name]").fill("Cyrus")
    own.press("#rename .primary"), own.sees("Cyrus")
    assert past.cards()[0].player == "Bo"
    own.sees(keeper.new_table("greed", ["Bo", "cyrus"]).name, "h1")
    expect(own("[data-seat][aria-pressed=true]")).to_have_text(["cyrus 0"])


def test_the_keyboard_does_it_all_and_keeps_its_place(phone, keeper):
    table = keeper.new_table("yatzy", ["Ann"])
    ann = phone(has_touch=False)

    def tab_to(name):
        target = ann.button(name)
        has_focus = "element => element === document.activeElement"
        wait_until(lambda: target.evaluate(has_focus) or ann.page.keyboard.press("Tab"))
        ann.page.keyboard.press("Enter")

    tab_to("Ann, Ones: open"), tab_to("2"), ann.is_told("Saved")
    expect(ann.button("Ann, Ones: 2")).to_be_focused()
    tab_to("Tap in dice"), ann.page.keyboard.type("33555"), tab_to("Full house 21")
    ann.is_told("Total 23")
    assert turns(table) == [[2, 21]]


def test_every_view_fits_eight_players_and_has_no_serious_finding(phone, keeper, served):
    fill(won := keeper.new_table("yatzy", ["Åsa"]), "Åsa")
    greed = keeper.new_table("greed", [name.split()[0] for name in EIGHT], target=20000)
    play(greed, "Åsa 250, Mormor 12350, Bo 0")
    rolled = keeper.new_table("yatzy", EIGHT, rolled=True)
    rolled.roll("Åsa")
    keeper.new_table("yahtzee", EIGHT).register("Åsa", "sixes", 30)
    own, script, faults = phone(0), Axe().axe_script, {}
    menu, faces = "[data-dialog=menu]", [f'#dice [data-face="{face}"]' for face in "33555"]
    views = {
        "/": [
            [],
            [own.cell("Bo", "chance")],
            ["[data-do=enter]", *faces, "#dice .options:has(button)"],
            [menu],
            [menu, "[data-do=newGame]", "#new [value=yahtzee]", "#new [value=rolled]"],
            *([menu, f"#menu [data-dialog={name}]"] for name in ("join", "leave", "rename")),
            [menu, "[data-do=end]"],
        ],
        f"/?table={greed.name}": [
            ["[data-do=enter]"],
            ["[data-do=enter]", "[data-do=digit]", "#keypad .primary", "#keypad input:invalid"],
        ],
        f"/?table={rolled.name}": [["#tray button"]],
        f"/?table={won.name}": [[]],
        "/tv": [["#processes div:has(table)"]],
        **{path: [[]] for path in ("/games", "/scores", "/stats")},
    }
    for path, states in views.items():
        own.page.goto(served.url + path)
        own.page.evaluate(script)
        for presses in states:
            own.press(*presses)
            faults[path, *presses] = own.page.evaluate(BADLY_LAID_OUT)
            for scheme in "light", "dark":
                own.page.emulate_media(color_scheme=scheme)
                faults[path, *presses] += own.page.evaluate(SERIOUS, scheme == "dark")
            own.page.evaluate("document.querySelectorAll('dialog').forEach((one) => one.close())")
    assert {view: found for view, found in faults.items() if found} == {}


def test_a_phone_with_a_replaced_link_is_told_and_keeps_its_tap(phone, keeper, served):
    table = keeper.new_table("yatzy", ["Ann"])
    ann = phone(0)
    served.stop(), served.start("--new-link")
    ann.is_told("has been replaced. Scan the code again")
    ann.score("Ann", "ones", 3), ann.is_told("Not sent: 1 waiting (Ann: Ones, 3). This link")
    ann.page.goto(served.link)
    ann.is_told("Saved")
    assert turns(table) == [[3]]
    ann.errors[:] = [error for error in ann.errors if " 403 " not in str(error)]


def test_saved_scores_count_for_as_long_as_the_stream_does_not_show_them(phone, keeper):
    table = keeper.new_table("greed", ["Ann"])
    table.register("Ann", points=500)
    (ann := phone(0)).sees("500")
    ann.page.clock.install()
    stored = "Object.keys(localStorage)"
    ann.page.route("**/events*", lambda route: None)  # The request hangs.
    ann.page.evaluate("dispatchEvent(new Event('online'))")
    for _ in range(2):
        ann.key_in(100)
        wait_until(lambda: not any(" tap " in key for key in ann.page.evaluate(stored)))
        ann.page.clock.fast_forward(60_000)
    table.undo()
    ann.page.unroute("**/events*")
    ann.page.evaluate("dispatchEvent(new Event('online'))")
    ann.sees("600")
    ann.key_in(50), ann.is_told("Total 650")
    assert turns(table) == [[500, 100, 50]]
