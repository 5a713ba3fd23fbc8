import pytest

from scorecards import ScorecardError
from scorecards.frontend.processes import kill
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


def test_watch_wakes_and_kills_a_table_but_writes_no_log_for_one(scorekeeper):
    scorekeeper.new_card("Ann", "greed", table="cabin")
    table, app = scorekeeper.table("cabin"), Watch(scorekeeper)

    async def script(pilot):
        await until(pilot, lambda: list(app.rows) == ["", "ann@cabin"])
        assert not table.log_path.exists()
        table.register("Ann", points=50)
        old = table.pid
        await until(pilot, lambda: "@cabin" in app.rows and app.rows["@cabin"].pid == old)
        await pilot.press("down", "down", "k")
        await until(pilot, lambda: f"@cabin killed by SIGKILL: {old} →" in screen(app))

    async def after_a_restart(pilot):
        await until(pilot, lambda: "└─ @cabin" in screen(pilot.app))

    drive(app, script)
    scorekeeper.restart()
    drive(Watch(scorekeeper), after_a_restart)
    with pytest.raises(ScorecardError, match=r"no process is running as .*ann@cabin"):
        kill(scorekeeper, str(table.pid))
