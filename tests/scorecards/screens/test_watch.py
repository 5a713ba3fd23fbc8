from scorecards.screens.watch import Watch
from tests.scorecards.screens.driving import drive, screen, until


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
