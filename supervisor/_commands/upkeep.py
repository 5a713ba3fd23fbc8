"""`check`, `repair` and `backup`."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import click

from supervisor import logs
from supervisor import repair as repairs
from supervisor._calling import gate
from supervisor._commands.options import check_holds_a_tree, directory_argument, json_option
from supervisor._commands.output import complain, say, to_json
from supervisor._commands.servers import stopper
from supervisor._commands.service import Service, check_target
from supervisor._store.backup import back_up
from supervisor._store.directory import check_owner
from supervisor.errors import SupervisorError


@click.command()
@directory_argument
@click.option("--against", metavar="MODULE:SPEC", help="Ask whether this code fits the logs.")
@json_option
def check(directory: Path, against: str | None, as_json: bool) -> int:
    """Verify every log. Exits 1 if one is damaged or has lost records.

    With --against, run a deploy's gate instead, and start and change nothing. Exits 1 on a misfit.
    """
    if against is not None:
        return _check_against(directory, against, as_json)
    report = _examine(directory)
    for line in [to_json(report.as_json())] if as_json else report.lines("python -m supervisor"):
        say(line)
    return 1 if report.problems else 0


@click.command()
@directory_argument
@click.option("--yes", "-y", is_flag=True, help="Repair without asking.")
def repair(directory: Path, yes: bool) -> int:
    """Rescue what can stand of each damaged log, and keep a copy.

    In a running tree, each log's server is stopped meanwhile.
    """
    check_owner(directory)
    problems, status = _examine(directory).problems, 0
    if not problems:
        say("No log is damaged.")
    for log, findings in problems.items():
        try:
            with stopper(directory, log) as stop:
                if not repairs.mend(findings, say=say, agree=lambda _: yes or _agrees(), stop=stop):
                    raise SupervisorError(f"{log} is left as it is")
        except SupervisorError as error:  # The other logs may yet be mended.
            complain(str(error))
            status = 1
    return status


@click.command()
@directory_argument
@click.argument("target", type=click.Path(path_type=Path))
def backup(directory: Path, target: Path) -> int:
    """Copy the logs as they all are at one moment, to a new directory.

    Exits 1 if a log is damaged, is missing or has lost records. The copy is made all the same.
    """
    check_holds_a_tree(directory)
    say(f"Logs copied to {target}: {back_up(directory, target.expanduser())}.")
    losses = [found for found in repairs.check(target.expanduser().absolute()) if found.serious]
    for loss in losses:
        complain(f"the copy has a loss that the original has: {loss.text}")
    return 1 if losses else 0


def _check_against(directory: Path, target: str, as_json: bool) -> int:
    check_target(target)
    check_holds_a_tree(directory)
    with redirect_stdout(sys.stderr):  # What the module prints is no part of the report.
        spec = Service(target, str(directory), None, [], None).load().to_spec()
    verdict = gate.check(spec, directory)
    outcome = "does not fit" if verdict.refusals else "fits"
    lines = [*verdict.lines(), f"Logs replayed: {verdict.logs:,}. {target} {outcome}."]
    for line in [to_json(verdict.as_json())] if as_json else lines:
        say(line)
    return 1 if verdict.refusals else 0


def _examine(directory: Path) -> repairs.Report:
    check_holds_a_tree(directory)
    found = [directory / name for name in logs.find(directory)]
    return repairs.Report(directory, len(found), repairs.check(directory, found))


def _agrees() -> bool:
    with suppress(click.Abort):
        return click.confirm("Repair it?")
    say("")
    raise click.ClickException("no answer, so the log is left as it is; --yes repairs unasked")


COMMANDS = [check, repair, backup]
