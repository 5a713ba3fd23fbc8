"""Guests: members that deal with the bank for a moment, and are erased in the middle of it."""

from contextlib import suppress
from pathlib import Path

from supervisor._calling import tree as trees
from supervisor._os import clock, ids
from supervisor._store.tombstones import Tombstones
from supervisor.errors import UnknownChild
from tests.simulation.bank import ACCOUNTS
from tests.simulation.oracle import Grave
from tests.simulation.programs import MISHAPS, Work


def seams(world, kernel):
    """The oracle needs a guest's events after they are gone."""
    add = Tombstones.add

    def bury(tombstones, stem):
        log = Path(tombstones.folder, f"{stem}.jsonl")
        content = log.read_bytes() if log.exists() else b""
        world.history.graves[stem] = Grave(content, kernel.latest())
        add(tombstones, stem)

    return {Tombstones: {"add": bury}}


def visit(world):
    """A guest's calls go on before, during and after its erasure."""
    random, tree = world.kernel.random, trees.this_tree()
    guest = f"bank/{(name := f'guest{ids.random_hex(4)}')}"
    for number in range(random.randint(2, 6)):
        tag, other = f"{name}-{number}", random.choice(ACCOUNTS)
        seconds = random.choice([0, 0.02, 0.3, 1])
        path, method, *args = random.choice(
            [
                (guest, "add", 0),
                (guest, "pay", other, 1),
                (guest, "remind", random.choice([guest, other]), seconds),
                (guest, "send", other, 2),
                (other, "remind", guest, seconds),
                (other, "send", guest, 2),
            ]
        )
        if number == 1:
            world.kernel.spawn("helper", "helper", lambda: _erase_soon(world, guest))
        with suppress(*MISHAPS):
            world.callers.call(tree.proxy(path), Work(tag, path, method, (tag, *args)))
        clock.sleep(random.uniform(0, 0.02))


def erase(world, path):
    with suppress(*MISHAPS, UnknownChild):  # It may have no log yet.
        trees.this_tree().erase(path)
        world.history.erased.append(path.rpartition("/")[2])
        world.faults.count("erasure", path)


def _erase_soon(world, guest):
    clock.sleep(world.kernel.random.uniform(0, 0.04))
    erase(world, guest)
