"""The commands that look after processes and logs."""

import json
from contextlib import suppress
from pathlib import Path

import click
import psutil
from click.shell_completion import get_completion_class

from scorecards import Score
from scorecards.catalog import Catalog, summarize
from scorecards.cli.output import complain, console, grid, print_json, say
from scorecards.cli.shared import directory, directory_option, json_option, open_keeper
from scorecards.wording import describe, harmless
from supervisor.errors import LogDamaged, LogTooNew
from supervisor.logs import is_torn
from supervisor.repair import carry_out, plan
from supervisor.tree import running_pid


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
        cards = [child._asdict() | {"memory": _memory(child.pid)} for child in children]
        return print_json({"supervisor": {"pid": pid, "memory": _memory(pid)}, "cards": cards})
    rows: list[list[object]] = [["supervisor", pid, "running", None, _mebibytes(pid), None]]
    for child in children:
        name = f"{'└─' if child is children[-1] else '├─'} {child.path}"
        last_exit = harmless(child.last_exit or "")
        rows.append(
            [name, child.pid, child.status, child.restarts, _mebibytes(child.pid), last_exit]
        )
    console().print(grid(["Process", ">PID", "Status", ">Restarts", ">Memory", "Last exit"], rows))


def _memory(pid: int | None) -> int | None:
    """Bytes, counting a fair share of the pages that forked processes have in common."""
    with suppress(psutil.Error):
        if pid is not None:
            info = psutil.Process(pid).memory_full_info()
            return int(getattr(info, "pss", info.uss))
    return None


def _mebibytes(pid: int | None) -> str:
    return f"{size / 2**20:.1f} MiB" if (size := _memory(pid)) else ""


def _problems(logs: list[Path]) -> dict[Path, Exception]:
    found: dict[Path, Exception] = {}
    for log in logs:
        try:
            summarize(log)
        except (LogDamaged, OSError) as problem:
            found[log] = problem
    return found


@click.command()
@json_option
@directory_option
def check(as_json: bool) -> None:
    """Verify every log. This changes nothing, and exits 1 if a log is damaged."""
    logs = Catalog(directory()).logs()
    problems = _problems(logs)
    torn = [log for log in logs if log not in problems and is_torn(log)]
    if as_json:
        damaged = [{"log": str(log), "problem": str(problem)} for log, problem in problems.items()]
        print_json({"logs": len(logs), "damaged": damaged, "torn": list(map(str, torn))})
    else:
        for problem in problems.values():
            say(harmless(str(problem)))
        for log in torn:
            say(harmless(f"{log}: its last line is torn, as by a crash, and will be set aside"))
        result = f"{len(problems)} damaged; see scorecards repair" if problems else "all sound"
        say(f"Logs checked in {directory()}: {len(logs)}, {result}.")
    if problems:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Repair without asking.")
@directory_option
def repair(yes: bool) -> None:
    """Rescue the sound part of each damaged log, and keep a copy of the whole."""
    problems = _problems(Catalog(directory()).logs())
    if not problems:
        return say("No log is damaged.")
    repaired = 0
    for log, problem in problems.items():
        rescue = plan(log) if type(problem) is LogDamaged else None
        if rescue is None or b"".join(rescue.kept) == rescue.original:
            advice = "upgrade scorecards" if isinstance(problem, LogTooNew) else "mend it by hand"
            complain(f"{problem}; {advice}")
            continue
        say(harmless(str(problem)))
        say(f"Records kept: {len(rescue.kept) - 1}. Lines dropped: {len(rescue.dropped)}.")
        for number, line in rescue.dropped:
            say(f"  line {number}: {_tell(line)}")
        if len(rescue.kept) < 2:
            say("The card's first record is lost, so the card would be gone: join again after.")
        if yes or _agrees():
            say(f"Repaired. The damaged log is kept as {carry_out(rescue)}")
            repaired += 1
    if repaired and running_pid(directory()) is not None:
        keeper = open_keeper()
        for child in keeper.tree.which_children():  # They read their logs anew when woken.
            keeper.tree.sleep_child(child.path)
    if repaired < len(problems):
        raise click.ClickException(f"logs left damaged: {len(problems) - repaired}")


def _tell(line: bytes) -> str:
    """A dropped line, such that its score can be entered again."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        event = json.loads(line)["events"][0]
        if event["type"] in ("scored", "undone"):
            return harmless(f"{event['type']} {describe(Score.of(event))}")
    return harmless(line[:200].decode(errors="replace"))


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
