"""Short ways to play at a table, and to see what came of it."""

from supervisor import logs
from tests.helpers import log_lines


def fill(table, player, dice="33555"):
    for box in table.card(player).sheet().open:
        table.register(player, box, dice=dice)


def play(table, moves):
    """Greed turns and other moves, as in "Ann 400, Bob 300, Ann undo"."""
    for player, move in map(str.split, moves.split(", ")):
        if move.isdigit():
            table.register(player, points=int(move))
        else:
            getattr(table, move)(player)
    return table


def greed_after(keeper, moves, players=("Ann", "Bob"), **options):
    return play(keeper.new_table("greed", players, target=1000, **options), moves)


def events(card):
    """The kinds of those after the opening."""
    return [event["type"] for _, event in logs.read_events(card.log_path)][1:]


def stored(table):
    return [log_lines(card.log_path) for card in table.cards()]


def running(keeper):
    return {child.path for child in keeper.tree.which_children() if child.pid}


def damage(log, line=-1):
    lines = log.read_bytes().splitlines(True)
    lines[line] = lines[line].replace(b'"time"', b'"tame"')
    log.write_bytes(b"".join(lines))
