import pytest

from scorecards.screens.play import Play
from tests.scorecards.screens.driving import drive, marked, screen, sees, until

FAST, NEVER = 0.001, 3600


def test_a_whole_game_among_kills_ends_in_a_review_and_a_rematch(scorekeeper, faults):
    table = scorekeeper.new_table("yahtzee", ["Ann"], bots=["perfect"], rolled=True)
    bot = table.card("Perfect")

    async def rounds(pilot, count):
        for _ in range(count):
            await sees(pilot, "Ann: press space")
            await pilot.press("space", "enter")

    async def begin(pilot):
        await rounds(pilot, 3)
        faults.kill(bot)
        await rounds(pilot, 2)

    async def resume(pilot):
        faults.kill(scorekeeper)
        await rounds(pilot, 8)
        await sees(pilot, "game over", "Ann's ", "254.6 is best play's average", "luck")
        assert screen(pilot.app).count("  best ") == 3
        await pilot.press("right")
        await sees(pilot, "Perfect's ", " 0.0 mistakes")
        await pilot.press("n")
        await sees(pilot, "round 1", "Perfect scores", "Ann: press space")

    drive(Play(scorekeeper, table, FAST), begin)
    drive(Play(scorekeeper, table, FAST), resume)
    assert [score.player for score in scorekeeper.high_scores("yahtzee")] == ["Ann"]


def test_a_bot_shows_its_step_and_takes_no_keys_or_clicks(scorekeeper, script_dice):
    table = scorekeeper.new_table("yatzy", ["Ann"], bots=["good"], rolled=True)
    bot = table.card("Good")
    script_dice(bot, "61626")
    app = Play(scorekeeper, table, NEVER)

    async def script(pilot):
        await pilot.press("space", "enter", "space")
        await sees(pilot, "Good: about to roll")
        await pilot.press("u")
        await sees(pilot, "Took back", "Ann: 2 rolls left")
        await pilot.press("enter")
        bot.roll()
        await sees(pilot, "It holds 6-6-6")
        await pilot.press("2", "space", "down", "enter", "h", "u")
        await pilot.click("#die1")
        await pilot.click("ScoreSheet", offset=(3, 1), times=2)
        await sees(pilot, "Too late to undo")
        assert marked(app, "held") == [0, 2, 4] and len(bot.history()) == 1

    drive(app, script)


@pytest.mark.parametrize("game", ["yatzy", "greed"])
def test_a_screen_does_not_repeat_a_step_that_another_has_taken(scorekeeper, script_dice, game):
    rules = {"target": 3000} if game == "greed" else {}
    table = scorekeeper.new_table(game, ["Ann"], bots=["good"], rolled=True, **rules)
    table.leave("Ann")
    script_dice(bot := table.card("Good"), "12346")
    app = Play(scorekeeper, table, NEVER)

    async def script(pilot):
        assert table.move_bot(*app.plan)
        app._take(app.plan)  # Its timer fires before it has heard.
        assert len(bot.history()) == 1 and app.view.sheets[1].dice == (1, 2, 3, 4, 6)

    drive(app, script)


def test_greed_against_a_bot_that_must_catch_up(scorekeeper, script_dice, faults):
    table = scorekeeper.new_table("greed", ["Ann"], bots=["perfect"], target=500, rolled=True)
    script_dice(table.card("Ann"), "12346", "66623")
    script_dice(table.card("Perfect"), "66623", "15222", "23466")

    async def script(pilot):
        await pilot.press("space", "h")
        await sees(pilot, "Hint: throw; it takes")
        await pilot.press("space")
        assert "Hint:" not in screen(pilot.app)
        faults.kill(table.card("Perfect"))
        await pilot.press("h")
        await sees(pilot, "Hint: bank.")
        await pilot.press("b")
        await until(pilot, lambda: table.status().finished)
        await sees(pilot, "Perfect won with 750")

    drive(Play(scorekeeper, table, FAST), script)
