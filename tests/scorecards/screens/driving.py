import asyncio
import time

from scorecards.screens.dice import Die


def drive(app, script, size=(80, 24)):
    async def main():
        async with app.run_test(size=size) as pilot:
            await pilot.pause()
            await script(pilot)
            # As a user's quit does. `run_test` would remove the widgets under a running app.
            app.exit(app.return_value)
            async with asyncio.timeout(30):
                while app.is_running:
                    await asyncio.sleep(0.01)

    asyncio.run(main())


def screen(app):
    """What is visible, and nothing that is cut off or covered."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def row(app, title):
    """The cells in one row of the sheet."""
    lines = (line[1:] for line in str(app.query_one("ScoreSheet").render()).splitlines())
    return next(line.removeprefix(title).split() for line in lines if line.startswith(title))


def faces(app):
    return [die.face for die in app.query(Die)]


def marked(app, mark):
    return [die.place for die in app.query(Die) if die.has_class(mark)]


async def until(pilot, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, screen(pilot.app)
        await pilot.pause(0.01)


async def sees(pilot, *texts):
    await until(pilot, lambda: all(text in screen(pilot.app) for text in texts))


def play_elsewhere(table, players):
    """A turn for each, as from another terminal, which spares the drawing after each key."""
    for player in players:
        table.roll(player)
        card = table.card(player)
        table.register(player, next(iter(card.options())))
