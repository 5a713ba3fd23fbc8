import asyncio
import time

from textual.widgets import DataTable

from scorecards.cli.screens import unfinished_game
from scorecards.screens.dice import Die
from scorecards.screens.play import Play
from scorecards.screens.watch import Watch


def drive(app, script):
    async def main():
        async with app.run_test(size=(80, 24)) as pilot:
            await pilot.pause()
            await script(pilot)

    asyncio.run(main())


def screen(app):
    """All that is visible in 80 by 24."""
    widgets = app.screen.query("Static, DataTable, RichLog")
    strips = [s for w in widgets for s in w.render_lines(w.outer_size.region)]
    return "\n".join(strip.text for strip in strips)


def faces(app):
    return [die.face for die in app.query(Die)]


async def until(pilot, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, screen(pilot.app)
        await pilot.pause(0.01)


def test_a_whole_game_alone_among_kills(scorekeeper, script_dice, faults):
    rival = scorekeeper.new_card("Bo", "yatzy", table="old")
    for box in rival.sheet().open:
        rival.register(box, dice="12346")
    card = scorekeeper.new_card("[bold]Ann", "yatzy")
    script_dice(card, "35162", "35354", "35355", *["66666"] * 14)
    app = Play(scorekeeper, [card])

    async def script(pilot):
        assert "High score to beat: 32, by Bo." in screen(app)
        await pilot.press("enter", "1", "space")
        assert (faces(app), app.held) == ([3, 5, 1, 6, 2], set())
        assert "[bold]Ann: 2 rolls left" in screen(app)
        await pilot.press("1", "4", "4")
        await pilot.click("#die2")
        faults.kill(card)
        await pilot.press("space", "3", "4", "r", "space")
        assert faces(app) == [3, 5, 3, 5, 5]
        assert "No rolls are left" in screen(app) and "+21" in screen(app)
        assert "Total" in screen(app) and app.query_one(DataTable).max_scroll_y == 0
        await pilot.press("enter")
        assert card.sheet().scores == {"full_house": 21}
        await pilot.press("u", "up", "enter")
        assert card.sheet().scores == {"large_straight": 0}
        faults.kill(scorekeeper)
        await pilot.press(*["space", "enter"] * 14)
        assert "finished with 164" in screen(app) and "A new high score: 164!" in screen(app)

    drive(app, script)
    assert scorekeeper.high_scores("yatzy")[0][:2] == ("[bold]Ann", 164)


def test_three_take_turns_and_resume_on_the_same_dice(scorekeeper):
    cards = [scorekeeper.new_card(name, "yahtzee") for name in ("Ann", "Bo", "Cy")]

    async def begin(pilot):
        await pilot.press("space", "enter", "space", "enter", "space", "space", "q")

    async def resume(pilot):
        assert tuple(faces(pilot.app)) == cards[2].sheet().dice
        assert "Cy: 1 roll left" in screen(pilot.app)
        await pilot.press("enter", *["space", "enter"] * 36)
        assert f"with {max(card.total() for card in cards)}." in screen(pilot.app)

    drive(Play(scorekeeper, cards), begin)
    drive(Play(scorekeeper, unfinished_game(scorekeeper, None, [], None)), resume)
    assert all(card.sheet().finished for card in cards)
    assert unfinished_game(scorekeeper, None, [], None) is None


def test_play_follows_changes_from_elsewhere_and_ends_if_a_card_is_removed(scorekeeper):
    card = scorekeeper.new_card("Ann", "yatzy")
    app = Play(scorekeeper, [card])

    async def script(pilot):
        dice = card.roll()
        await until(pilot, lambda: tuple(faces(app)) == dice)
        scorekeeper.remove("default")
        await pilot.press("space")

    drive(app, script)
    assert "was removed" in str(app.return_value)


def test_a_player_who_joins_gets_turns_unless_their_scores_are_typed_in(scorekeeper):
    scorekeeper.new_card("Ann", "yatzy").roll()
    scorekeeper.new_card("Typist", "yatzy").register("ones", 3)
    app = Play(scorekeeper, unfinished_game(scorekeeper, None, [], None))

    async def script(pilot):
        await pilot.press("enter", "space", "enter")
        assert "Ann: press space" in screen(app)
        scorekeeper.new_card("Cy", "yatzy")
        await until(pilot, lambda: "Cy: press space" in screen(app))
        await pilot.press("space", "enter", "u")
        assert [len(card.sheet().scores) for card in scorekeeper.cards()] == [2, 1, 0]

    drive(app, script)


def test_play_resumes_only_a_game_that_fits(scorekeeper):
    scorekeeper.new_card("Ann", "yatzy", table="rolled").roll()
    scorekeeper.new_card("Ann", "yatzy", table="untouched")
    scorekeeper.new_card("Ann", "yatzy", table="typed").register("ones", 1)

    def resumed(*arguments):
        cards = unfinished_game(scorekeeper, *arguments)
        return cards and cards[0].table

    assert resumed(None, [], None) == resumed("yatzy", [], None) == "rolled"
    assert resumed(None, [], "untouched") == resumed("yatzy", ["ANN"], None) == "untouched"
    assert resumed("yahtzee", [], None) is resumed(None, ["Bo"], None) is None
    assert resumed(None, [], "typed") is resumed(None, [], None, False) is None


def test_watch_wakes_the_cards_kills_them_and_shows_kills_from_elsewhere(scorekeeper, faults):
    scorekeeper.new_card("Old", "greed", table="older")
    ann, bo = (scorekeeper.new_card(name, "greed") for name in ("[b]Ann", "Bo"))
    ann.register(points=350)
    scorekeeper.restart()
    app = Watch(scorekeeper)

    async def script(pilot):
        await until(pilot, lambda: [row.total for row in app.rows.values()] == [None, 350, 0])
        old = ann.pid
        await pilot.press("down", "k")
        await until(pilot, lambda: app.news)
        assert f"[b]Ann killed by SIGKILL: {old} → {ann.pid} in" in app.news[0]
        assert app.news[0].endswith("ms, total 350 → 350")
        faults.kill(bo)
        await until(pilot, lambda: "Bo killed" in screen(app))
        assert [row.restarts for row in app.rows.values()] == [0, 1, 1]
        root = scorekeeper.supervisor_pid
        await pilot.press("s")
        await until(pilot, lambda: f"supervisor died: {root} →" in screen(app))
        scorekeeper.new_card("Newcomer", "yatzy", table="newer")
        await until(pilot, lambda: "Table newer" in screen(app) and "Newcomer" in screen(app))

    drive(app, script)
