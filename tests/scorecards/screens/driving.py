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


def beside_the_sheet(app):
    """The visible notes as one line, so that it does not matter where they wrap."""
    left = max((side.region.x for side in app.query("#side")), default=0)
    return " ".join(word for line in screen(app).splitlines() for word in line[left:].split())


async def sees(pilot, *texts):
    def is_shown():
        shown = screen(pilot.app) + beside_the_sheet(pilot.app)
        return all(text in shown for text in texts)

    await until(pilot, is_shown)


async def click_cell(pilot, title, player):
    lines = str(pilot.app.query_one("ScoreSheet").render()).splitlines()
    y = next(n for n, line in enumerate(lines) if line[1:].startswith(f"{title} "))
    await pilot.click("ScoreSheet", offset=(lines[0].index(player), y))


def play_elsewhere(table, players):
    """A turn for each, as from another terminal, which spares the drawing after each key."""
    for player in players:
        table.roll(player)
        card = table.card(player)
        table.register(player, next(iter(card.options())))
