"""One run: callers work through a storm of faults, all comes to rest, and the oracle judges."""

import gc
import tempfile
from collections import Counter
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

from supervisor._os import clock
from supervisor._store import backup
from supervisor.errors import SupervisorError
from tests.simulation import bank, cuts, oracle, programs, seams, stand_ins
from tests.simulation.disk import Disk
from tests.simulation.faults import Faults
from tests.simulation.kernel import Kernel
from tests.simulation.provider import Provider

PATIENCE = 30  # Simulated seconds, for all work to end once the faults have.
LONGEST_STORM = 60  # A tree that is stuck takes no steps, and so meets no more faults.
# Errors name their files, and logs hold errors. So the path must be the same in every run.
MOUNT = Path("/proc/self/cwd/disk")
TREE = MOUNT / "tree"
RELEASES, SCHEDULED = bank.releases(), bank.releases(has_schedule=True)


class World:
    def __init__(self, seed, faults=Faults):
        self.kernel = Kernel(Random(seed))
        self.has_cuts, self.archive = faults is Faults and seed % 4 == 3, cuts.Archive()
        releases = SCHEDULED if faults is Faults and seed % 3 == 1 else RELEASES
        self._releases = [*map(cuts.with_keep, releases)] if self.has_cuts else releases
        self.disk = Disk(self.kernel, str(MOUNT))
        self.faults = faults(self)
        self.history = oracle.History(has_schedule=releases is SCHEDULED)
        self.provider = Provider(self)
        self.callers = programs.Callers(self)
        self.directory, self.root = TREE, None
        self.spec = self._releases[0]
        self.work = Counter()
        self._backups = []  # Each with the receipts that were given before it began.
        self._backup_numbers = count(1)

    def run(self):
        """Raises if anything is amiss."""
        with self._installed():
            self._open()
            self.kernel.run(
                until=lambda: not self.faults.are_on or self.kernel.time > LONGEST_STORM
            )
            self.faults.end()
            self._judge()
            for directory, receipts, erased, graves in self._backups:
                self.history.erased, self.history.graves = erased, graves
                self.directory, self.history.receipts = directory, receipts
                self.faults.count("backup", "is opened:", self.directory.name)
                self.history.denied.clear()  # It may hold a call that was denied only later.
                self.provider.forget()
                self._open()
                self._judge()

    def trace(self):
        return "\n".join(
            f"{time:10.6f} {who:12} {' '.join(map(str, words))}"
            for time, who, words in self.kernel.trace
        )

    @contextmanager
    def _installed(self):
        """In the block, the product lives in this world."""
        with ExitStack() as stack:
            stack.enter_context(
                chdir(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
            )
            self.disk.restore({TREE.name: {}})
            gc.disable()  # Or it would close sockets at moments that no seed has chosen.
            stack.callback(gc.enable)
            stack.enter_context(seams.installed(self))
            stack.callback(self.kernel.kill_all)
            yield

    def hear(self, receipt):
        """It has left its server, so it must be on disk: now, and not by the next power cut."""
        server, _, tag = receipt
        self.history.receipts.append(receipt)
        grave = self.history.graves.get(server.rpartition("/")[2])
        if tag and grave and oracle.holds(self.archive.whole(grave.log), tag):
            return
        logs = (self.directory / f"{path}.jsonl" for path in (server, oracle.moved_path(server)))
        on_disk = (self.archive.whole(self.disk.surely_holds(log)) for log in logs)
        if tag and not any(oracle.holds(log, tag) for log in on_disk):
            self.kernel.fail(oracle.Violation(f"what_is_told_is_on_disk: {tag} of {server}"))

    def deploy(self, is_orderly):
        self.spec = self._releases[self.spec is self._releases[0]]
        self.root.restart(self.spec, is_orderly)

    def reboot(self):
        self.kernel.kill_all()
        self.disk.cut_power()
        self._open()

    def start_program(self, role):
        operate = partial(programs.operate, self)
        main = {"caller": self.callers.run, "operator": operate, "backup": self._back_up}[role]
        process = self.kernel.spawn(role, role, main)
        process.name = f"{role}-{process.pid % 1000}"

    def _open(self):
        self.root = stand_ins.Root(self.kernel, self.spec, self.directory)
        if self.faults.are_on:
            for role in self.faults.programs:
                self.start_program(role)
            for _ in range(2 * self.has_cuts):
                self.kernel.spawn("helper", "helper", partial(cuts.compact_often, self))

    def _back_up(self):
        name, receipts = f"backup-{next(self._backup_numbers)}", [*self.history.receipts]
        erased = [*self.history.erased]
        target = MOUNT / f"for-{name}" / name  # The folder above it has to be made too.
        with suppress(OSError, SupervisorError):
            backup.back_up(TREE, target)
            self.kernel.note("has made", target.name)
            self._backups.append((target, receipts, erased, dict(self.history.graves)))

    def _judge(self):
        """Let all work end, and judge the logs as a last power cut leaves them."""
        kernel = self.kernel
        closer = kernel.spawn("closer", "closer", partial(programs.close_the_books, self))
        alarm = kernel.spawn("alarm", "alarm", partial(clock.sleep, PATIENCE))
        kernel.run(until=lambda: closer.is_doomed or alarm.is_doomed)
        has_ended = closer.is_doomed
        kernel.kill_all()
        self.disk.cut_power()
        books = oracle.Books(self.directory, self.history.graves, self.archive)
        oracle.check(books, self.history)
        if not has_ended:
            raise oracle.Violation("all_work_ends: a caller waits, or a dead letter or an id stays")
        if self.directory == TREE:
            self.work.update(events=len(books.all), dead_letters=len(books.letters))
