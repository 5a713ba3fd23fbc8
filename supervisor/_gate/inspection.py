"""The gate's whole run. This process loads no child's code: each gets a fork, as in a tree."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from supervisor._core import codec
from supervisor._core.misfits import Misfit, Order, Progress, Tally, Verdict
from supervisor._core.spec import Spec, join
from supervisor._gate.calls import Calls
from supervisor._gate.worker import Outcome, Worker, misfit_of
from supervisor._os.deadline import Deadline
from supervisor._replaying import offline
from supervisor._replaying.apart import Source, load
from supervisor._replaying.watched import Died, Watched
from supervisor._store import layout, operator_log, retiring, scanning
from supervisor.errors import StartError

_NOTE_EVERY = 5.0


class Inspection:
    def __init__(self, order: Order, report: Callable[[Progress], None]) -> None:
        self._launch, self._limits, self._report = order.launch, order.limits, report
        self._misfits, self._calls = Tally(), Calls()
        self._progress, self._next_note = Progress("", 0), Deadline(_NOTE_EVERY)
        self._long_logs: list[str] = []
        self._places = self._locate()

    def run(self) -> Verdict:
        offline.enter(self._launch)
        try:
            for module in self._launch.settings.preload:
                import_module(module)
        except BaseException as error:
            cause = f"the supervisor cannot start: {codec.describe(error)}"
            story = codec.format_traceback(error)
            return Verdict(0, [Misfit("", None, cause, "", traceback=story)])
        workers = self._launch.spec.workers()
        # Families take long, and listed servers write most. So the least is written unseen.
        for path in sorted(workers, key=lambda path: workers[path].kind != "family"):
            self._examine(path, workers[path])
        for misfit in self._calls.known_misfits():
            self._misfits.add(misfit.cause, misfit)
        for path in sorted(self._calls.targets() & workers.keys()):
            for misfit in self._in_fork(path, partial(self._bind, path, workers[path])):
                self._misfits.add(misfit.cause, misfit)
        return Verdict(self._progress.logs, list(self._misfits.values()), tuple(self._long_logs))

    def _locate(self) -> dict[str, Path]:
        """If a start would be refused, that is one cause, and the rest is checked all the same."""
        directory, root = self._launch.settings.directory, self._launch.spec
        try:
            before = layout.read(directory)
            self._check_retired(before, after := layout.plan(directory, root, before))
            self._launch = self._launch._replace(spec=root._replace(moved=after.moved()))
            return layout.locate(directory, root)
        except StartError as error:
            self._misfits.add(str(error), Misfit("", None, str(error), ""))
        return layout.without_moves(directory, root)

    def _check_retired(self, before: layout.Layout, after: layout.Layout) -> None:
        try:
            retiring.check_idle(self._launch.settings.directory, before, after)
        except StartError as error:
            self._misfits.add(str(error), Misfit("", None, str(error), ""))

    def _examine(self, path: str, spec: Spec) -> None:
        before = self._progress.logs
        self._progress = Progress(path, before)
        for news in self._in_fork(path, partial(self._replay, path, spec)):
            logs = news.logs if isinstance(news, Outcome) else news
            self._progress = Progress(path, before + logs)
            if isinstance(news, Outcome):
                for key, misfit in news.misfits.items():
                    self._misfits.add(key, misfit)
                for call, case in news.calls.items():
                    self._calls.merge(call, case)
                self._long_logs += [path] * news.is_long

    def _in_fork(self, path: str, work: Callable[[Watched], None]) -> Iterator[Any]:
        def labelled() -> None:
            operator_log.speaker = f"the gate at {path}"
            work(fork)

        fork = Watched()
        self._show_progress()
        try:
            yield from fork.run(labelled, self._limits[path], self._show_progress)
        except Died as death:
            self._misfits.setdefault((path, str(death)), misfit_of(path, death))

    def _replay(self, path: str, spec: Spec, fork: Watched) -> None:
        if spec.kind == "function":
            load(spec)
            return
        worker = Worker(spec, self._limits[path], bool(self._launch.gate_id), fork.send)
        fork.send(worker.examine(self._sources(path, spec)))

    def _sources(self, path: str, spec: Spec) -> Iterator[Source]:
        if spec.kind == "server":
            yield Source(path, str(self._places[path]))
            return
        for name, log in scanning.members(str(self._places[path])):
            yield Source(join(path, name), log)

    def _bind(self, path: str, spec: Spec, fork: Watched) -> None:
        for misfit in self._calls.misfits_for(path, load(spec)[0]):
            fork.send(misfit)

    def _show_progress(self) -> None:
        self._report(self._progress)
        # `run` has no terminal for a deploy, and relays the operator's log.
        if self._launch.gate_id and self._next_note.passed():
            self._next_note = Deadline(_NOTE_EVERY)
            operator_log.note(str(self._progress))
