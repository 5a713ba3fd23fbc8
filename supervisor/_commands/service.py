"""What `run` was asked to run, in a form that a new interpreter can be given."""

from functools import reduce
from importlib import import_module
from typing import NamedTuple

import click

from supervisor._calling.supervisors import Supervisor
from supervisor._calling.tree import Tree
from supervisor._core import codec
from supervisor.errors import StartError


def check_target(target: str) -> None:
    module, _, name = target.partition(":")
    if not (module and name) or "/" in module:
        raise click.UsageError(f"{target!r} is not MODULE:SPEC, as shop:spec is for shop.py")


class Service(NamedTuple):
    target: str  # MODULE:SPEC
    directory: str
    timeout: float | None
    preload: list[str]
    max_live: int | None

    def load(self) -> Supervisor:
        module, _, name = self.target.partition(":")
        try:
            spec: object = reduce(getattr, name.split("."), import_module(module))
            if callable(spec) and not isinstance(spec, type):
                spec = spec()
        except (Exception, SystemExit) as error:
            raise StartError(f"cannot load {self.target}: {codec.describe(error)}") from None
        if not isinstance(spec, Supervisor):
            raise StartError(f"{self.target} must be a Supervisor, not {spec!r:.100}")
        return spec

    def start(self, spec: Supervisor, *, replace: bool = False) -> Tree:
        return spec.start(
            self.directory,
            timeout=self.timeout,
            preload=self.preload,
            max_live=self.max_live,
            replace=replace,
        )
