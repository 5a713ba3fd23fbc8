"""The `scorecards` command."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module

import click

from scorecards.cli.output import complain, left_out, show_warning
from scorecards.cli.shared import directory_option
from scorecards.errors import DamagedCardWarning, ScorecardError
from supervisor.errors import LogDamaged, LogTooNew, SupervisorError
from supervisor.terminal import drop_unwritable_output, replace_closed_streams

_MODULES = {
    "seating": "new join leave rename end rematch remove restore",
    "scoring": "register correct undo",
    "reports": "show export history score",
    "season": "tables highscores stats",
    "coaching": "advise review",
    "screens": "play pad watch",
    "serving": "serve",
    "demo": "demo",
    "upkeep": "tree check repair completion",
}


class _Commands(Mapping[str, click.Command]):
    """Each is imported on use, so that `register` need not load Rich or the coach."""

    def __init__(self) -> None:
        self._homes = {name: home for home, names in _MODULES.items() for name in names.split()}

    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = getattr(import_module(f"{__name__}.{self._homes[name]}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)


@click.group(
    commands=_Commands(),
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
      scorecards serve --lan
      scorecards demo
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def run() -> None:
    """Run a command. Whatever refuses it is one line on stderr, never a traceback."""
    has_output = sys.stdout is not None
    replace_closed_streams()
    if not has_output:
        complain("standard output is closed, so nothing was done")
        sys.exit(1)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = show_warning
    warnings.simplefilter("always", DamagedCardWarning)  # The exit status depends on it.
    try:
        sys.exit(scorecards.main(prog_name="scorecards", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        complain(error.format_message())
        sys.exit(error.exit_code)
    except (ScorecardError, SupervisorError, OSError) as error:
        needs_repair = isinstance(error, LogDamaged) and not isinstance(error, LogTooNew)
        complain(f"{error}{'; see scorecards repair' * needs_repair}")
        if isinstance(error, LogDamaged):  # It has named the card.
            left_out.clear()
        drop_unwritable_output()
        sys.exit(1)
    finally:
        for warning in left_out:
            complain(f"warning: {warning}; see scorecards check")
