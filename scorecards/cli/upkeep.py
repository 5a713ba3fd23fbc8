"""The commands that look after processes and logs."""

import json
from contextlib import suppress
from pathlib import Path

import click
import psutil
from click.shell_completion import get_completion_class

from scorecards import Score, ScorecardError
from scorecards.catalog import Catalog, summarize
from scorecards.cli.output import complain, console, grid, print_json, say
from scorecards.cli.shared import directory, directory_option, json_option, open_keeper
from scorecards.rescue import Referee
from scorecards.wording import describe, harmless
from supervisor.repair import Finding, Rescue, carry_out, clear, plan
from supervisor.repair import check as check_logs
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


def _examine() -> tuple[list[Path], list[Finding]]:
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
    return logs, findings


def _by_log(findings: list[Finding]) -> dict[Path, list[Finding]]:
    """The serious findings."""
    found: dict[Path, list[Finding]] = {}
    for finding in findings:
        if finding.serious:
            found.setdefault(finding.log, []).append(finding)
    return found


@click.command()
@json_option
@directory_option
def check(as_json: bool) -> None:
    """Verify every log. This changes nothing, and exits 1 if one is damaged or has lost records."""
    logs, findings = _examine()
    problems = _by_log(findings)
    if as_json:
        damaged = [
            {"log": str(log), "problem": "; ".join(finding.text for finding in found)}
            for log, found in problems.items()
        ]
        torn = dict.fromkeys(str(found.log) for found in findings if found.log not in problems)
        print_json({"logs": len(logs), "damaged": damaged, "torn": list(torn)})
    else:
        for finding in findings:
            is_usual = finding.kind == "torn" and not finding.serious
            say(harmless(finding.text) + ", as by a crash, which will be set aside" * is_usual)
        result = f"{len(problems)} damaged; see scorecards repair" if problems else "all sound"
        say(f"Logs checked in {directory()}: {len(logs)}, {result}.")
    if problems:
        raise click.exceptions.Exit(1)


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Repair without asking.")
@directory_option
def repair(yes: bool) -> None:
    """Rescue all that can stand of each damaged log, name what is lost, and keep a copy."""
    problems = _by_log(_examine()[1])
    if not problems:
        return say("No log is damaged.")
    if left := sum(not _repair(log, found, yes) for log, found in problems.items()):
        raise click.ClickException(f"logs left damaged: {left}")


def _repair(log: Path, findings: list[Finding], yes: bool) -> bool:
    kinds = {finding.kind for finding in findings}
    rescue = plan(log, Referee()) if kinds & {"damaged", "torn"} else None
    if kinds & {"too_new", "unreadable"} or (rescue and b"".join(rescue.kept) == rescue.original):
        advice = "upgrade scorecards" if "too_new" in kinds else "mend it by hand"
        complain(f"{findings[0].text}; {advice}")
        return False
    for finding in findings:
        say(harmless(finding.text))
    if rescue is None:
        say("Only a backup can bring that back. A repair accepts the loss.")
    else:
        _show(rescue)
    if not (yes or _agrees()):
        return False
    if rescue is None:
        clear(log)
        say("The loss is accepted.")
    else:
        say(f"Repaired. The damaged log is kept as {carry_out(rescue, stop=_stop_cards)}")
    return True


def _show(rescue: Rescue) -> None:
    say(f"Records kept: {len(rescue.kept) - 1}. Lines dropped: {len(rescue.dropped)}.")
    for gap in rescue.gaps:
        say(
            f"  lost: record {gap[0]}"
            if len(gap) == 1
            else f"  lost: records {gap[0]} to {gap[-1]}"
        )
    for number, line in rescue.dropped:
        say(f"  line {number}: {_tell(line)}")
    if len(rescue.kept) < 2:
        say("The card's first record is lost, so the card would be gone: join again after.")


def _stop_cards() -> None:
    """They read their logs anew when woken."""
    if running_pid(directory()) is not None:
        tree = open_keeper().tree
        for child in tree.which_children():
            tree.sleep_child(child.path)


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
