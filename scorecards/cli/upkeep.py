"""The commands that look after processes and logs."""

import json
from contextlib import suppress

import click
from click.shell_completion import get_completion_class

from scorecards import Score, ScorecardError
from scorecards.cli.output import complain, console, grid, print_json, say
from scorecards.cli.shared import directory, directory_option, json_option, open_keeper
from scorecards.frontend.wording import describe, harmless
from scorecards.store.catalog import Catalog, summarize
from scorecards.store.rescue import Referee
from supervisor.errors import LogDamaged
from supervisor.repair import Finding, Report, Rescue, mend
from supervisor.repair import check as check_logs
from supervisor.tree import memory_of, running_pid


@click.command()
@json_option
@directory_option
def tree(as_json: bool) -> None:
    """Show the running processes, with PIDs, restarts and memory."""
    if running_pid(directory()) is None:
        nothing: object = {"supervisor": None, "cards": []}
        return print_json(nothing) if as_json else say(f"Nothing is running in {directory()}.")
    keeper = open_keeper(create=True)
    pid, children = keeper.supervisor_pid, keeper.tree.which_children()
    if as_json:
        cards = [child._asdict() | {"memory": memory_of(child.pid)} for child in children]
        return print_json({"supervisor": {"pid": pid, "memory": memory_of(pid)}, "cards": cards})
    rows: list[list[object]] = [["supervisor", pid, "running", None, _mebibytes(pid), None]]
    for child in children:
        name = f"{'└─' if child is children[-1] else '├─'} {child.path}"
        last_exit = harmless(child.last_exit or "")
        rows.append(
            [name, child.pid, child.status, child.restarts, _mebibytes(child.pid), last_exit]
        )
    console().print(grid(["Process", ">PID", "Status", ">Restarts", ">Memory", "Last exit"], rows))


def _mebibytes(pid: int | None) -> str:
    return f"{size / 2**20:.1f} MiB" if (size := memory_of(pid)) else ""


def _examine() -> Report:
    """The cards' logs, and what is wrong with them."""
    catalog = Catalog(directory())
    logs, others = catalog.logs(), catalog.other_logs()
    findings = check_logs(directory(), logs, read=summarize)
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
    def agree(rescue: Rescue | None) -> bool:
        if rescue and len(rescue.kept) < 2:
            say("The card's first record is lost, so the card would be gone: join again after.")
        return yes or _agrees()

    try:
        return mend(
            findings,
            say=lambda line: say(harmless(line)),
            agree=agree,
            stop=_stop_cards,
            referee=Referee,
            spell=_tell,
        )
    except LogDamaged as error:
        complain(str(error))
        return False


def _stop_cards() -> None:
    """They read their logs anew when woken."""
    if running_pid(directory()) is not None:
        tree = open_keeper().tree
        for child in tree.which_children():
            tree.sleep_child(child.path)


def _tell(line: bytes) -> str | None:
    """A dropped line, such that its score can be entered again."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = json.loads(line)["events"][0]
        if event["type"] in ("scored", "undone"):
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


COMMANDS = [tree, check, repair, completion]
