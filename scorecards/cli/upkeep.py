"""The commands that look after processes and logs."""

import json
from collections import deque
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from scorecards.cli.grids import console, grid
from scorecards.cli.output import complain, print_json, say
from scorecards.cli.shared import directory, directory_option, json_option, open_keeper
from scorecards.errors import ScorecardError
from scorecards.frontend.wording import describe, harmless
from scorecards.games.sheet import Score
from scorecards.store.catalog import Catalog
from scorecards.store.paths import TABLE_LOG
from scorecards.store.reading import summarize
from scorecards.store.rescue import Referee
from supervisor.errors import LogDamaged
from supervisor.logs import Reader, path_of
from supervisor.repair import Finding, Report, Rescue, mend
from supervisor.repair import check as check_logs
from supervisor.tree import memory_of, running_pid


@click.command()
@json_option
@directory_option
def tree(as_json: bool) -> None:
    """Show the running processes, with PIDs, restarts and memory."""
    if running_pid(directory()) is None:
        nothing: object = {"supervisor": None, "tables": [], "cards": []}
        return print_json(nothing) if as_json else say(f"Nothing is running in {directory()}.")
    keeper = open_keeper(create=True)
    pid, children = keeper.supervisor_pid, keeper.tree.which_children()
    if as_json:
        found: dict[str, list[object]] = {"tables": [], "cards": []}
        for child in children:
            fields = child._asdict() | {"memory": memory_of(child.pid)}
            found["tables" if _is_table(child.path) else "cards"].append(fields)
        return print_json({"supervisor": {"pid": pid, "memory": memory_of(pid)}} | found)
    rows: list[list[object]] = [["supervisor", pid, "running", None, _mebibytes(pid), None]]
    for child in children:
        name = f"{'└─' if child is children[-1] else '├─'} {child.path}"
        last_exit = harmless(child.last_exit or "")
        rows.append(
            [name, child.pid, child.status, child.restarts, _mebibytes(child.pid), last_exit]
        )
    console().print(grid(["Process", ">PID", "Status", ">Restarts", ">Memory", "Last exit"], rows))


def _is_table(child: str) -> bool:
    return child.startswith("@")  # A card is `ann@cabin`, and its table `@cabin`.


def _mebibytes(pid: int | None) -> str:
    return f"{size / 2**20:.1f} MiB" if (size := memory_of(pid)) else ""


def _is_table_log(log: Path) -> bool:
    return log.match(f"tables/*/{path_of(*TABLE_LOG)}")


def _read(log: Path) -> object:
    return deque(Reader(log), 0) if _is_table_log(log) else summarize(log)


def _examine() -> Report:
    """The logs of the cards and the tables, and what is wrong with them."""
    catalog = Catalog(directory())
    logs, others = [*catalog.logs(), *catalog.table_logs()], catalog.other_logs()
    findings = check_logs(directory(), logs, read=_read)
    if not logs:
        missing = [finding.log.relative_to(directory()) for finding in findings]
        others += [str(log) for log in missing if log.parts[0] != "tables"]
    if others and not logs:
        raise ScorecardError(
            f"{directory()} holds no cards: its logs, such as {others[0]}, are some other "
            "program's, and were not checked"
        )
    for name in others:
        complain(f"warning: {name} is no card's log, and was not checked")
    return Report(directory(), len(logs), findings)


@click.command()
@json_option
@directory_option
def check(as_json: bool) -> None:
    """Verify every log. This changes nothing, and exits 1 if one is damaged or has lost records."""
    report = _examine()
    if as_json:
        print_json(report.as_json())
    else:
        for line in report.lines("scorecards"):
            say(harmless(line))
    if report.problems:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Repair without asking.")
@directory_option
def repair(yes: bool) -> None:
    """Rescue all that can stand of each damaged log, name what is lost, and keep a copy."""
    problems = _examine().problems
    if not problems:
        return say("No log is damaged.")
    if left := sum(not _repair(found, yes) for found in problems.values()):
        raise click.ClickException(f"logs left damaged: {left}")


def _repair(findings: list[Finding], yes: bool) -> bool:
    is_card = not _is_table_log(findings[0].log)

    def agree(rescue: Rescue | None) -> bool:
        if not is_card:
            say("This is a table's log. Its scores are in the cards' logs, so none is lost.")
        elif rescue and len(rescue.kept) < 2:
            say("The card's first record is lost, so the card would be gone: join again after.")
        return yes or _agrees()

    try:
        return mend(
            findings,
            say=lambda line: say(harmless(line)),
            agree=agree,
            stop=_stop_all,
            referee=Referee if is_card else lambda: None,
            spell=_tell,
        )
    except LogDamaged as error:
        complain(str(error))
        return False


def _stop_all() -> None:
    """They read their logs anew when woken."""
    if running_pid(directory()) is not None:
        tree = open_keeper().tree
        # Tables first, or one might wait for a card that the repair keeps from starting.
        for child in sorted(tree.which_children(), key=lambda child: not _is_table(child.path)):
            tree.sleep_child(child.path)


def _tell(line: bytes) -> str | None:
    """A dropped line, such that its score can be entered again."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = json.loads(line)["events"][0]
        if event["type"] in ("scored", "undone", "corrected"):
            return harmless(f"{event['type']} {describe(Score.of(event))}")
    return None


def _agrees() -> bool:
    with suppress(click.Abort):
        return click.confirm("Repair it?")
    say("")
    raise click.ClickException("no answer, so the log is left as it is; --yes repairs unasked")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script for tab completion.

    \b
      eval "$(scorecards completion bash)"      in ~/.bashrc; likewise for zsh
      scorecards completion fish | source       in config.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    click.echo(completer(root, {}, "scorecards", "_SCORECARDS_COMPLETE").source())
