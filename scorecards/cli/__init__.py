"""The `scorecards` command."""

import sys
import warnings

import click

from scorecards.cli import coaching, demo, reports, scoring, screens, seating, upkeep
from scorecards.cli.output import complain, mark_incomplete
from scorecards.cli.shared import directory_option
from scorecards.errors import DamagedCardWarning, ScorecardError
from scorecards.frontend.wording import harmless
from supervisor.errors import LogDamaged, LogTooNew, SupervisorError
from supervisor.terminal import drop_unwritable_output, replace_closed_streams


@click.group(
    commands=[
        *seating.COMMANDS,
        *scoring.COMMANDS,
        *reports.COMMANDS,
        *coaching.COMMANDS,
        *screens.COMMANDS,
        demo.demo,
        *upkeep.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    invoke_without_command=True,
)
@click.version_option(package_name="scorecards", message="scorecards %(version)s")
@directory_option
@click.pass_context
def scorecards(context: click.Context) -> None:
    """Score cards for Yatzy, Yahtzee and Greed that kill -9 cannot hurt.

    \b
    Examples:
      scorecards new yahtzee Åsa Bo
      scorecards register åsa full house 2-2-2-4-4
      scorecards show
      scorecards play yatzy
      scorecards demo
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@scorecards.result_callback()
def _exit_status(_: object) -> int:
    return int(click.get_current_context().meta.get("exit status", 0))


# Said once each and at the end: a command looks at a table many times, and may fail on the card.
_left_out: dict[str, None] = {}


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if isinstance(message, DamagedCardWarning):
        _left_out[str(message)] = None
        mark_incomplete()
    else:
        complain(f"warning: {message}")


def run() -> None:
    """Run a command. Whatever refuses it is one line on stderr, never a traceback."""
    has_output = sys.stdout is not None
    replace_closed_streams()
    if not has_output:
        complain("standard output is closed, so nothing was done")
        sys.exit(1)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = _show_warning
    try:
        sys.exit(scorecards.main(prog_name="scorecards", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        complain(error.format_message())
        sys.exit(error.exit_code)
    except (ScorecardError, SupervisorError, OSError) as error:
        is_damage = isinstance(error, LogDamaged) and not isinstance(error, LogTooNew)
        complain(harmless(str(error)) + ("; see scorecards repair" if is_damage else ""))
        for warning in [w for w in _left_out if w.partition(": ")[2] in str(error)]:
            del _left_out[warning]
        drop_unwritable_output()
        sys.exit(1)
    finally:
        for warning in _left_out:
            complain(f"warning: {warning}")
