"""Knows a noted inner call again, after a deploy has renamed its target, method or classes."""

import json
from contextlib import suppress

from supervisor._core import arguments
from supervisor._core.messages import Call
from supervisor._core.steps import Step
from supervisor._core.values import Values
from supervisor._serving import moves
from supervisor._store.paths import digest

_LONGEST = 1 << 16

Meaning = tuple[str, str, str, str]  # A directory, a path, a method and arguments.


def noted_arguments(values: Values, call: Call) -> str:
    """A digest; or if they hold a tag, and so may need upgrading one day, their tagged JSON."""
    return _noted(arguments.spell_exactly(values, call.args, call.kwargs))


def digest_of(step: Step) -> str:
    return digest(step.arguments) if step.arguments.startswith("[") else step.arguments


def place(step: Step) -> tuple[str, str]:
    return moves.present_place(step.directory, step.path)


def meaning(values: Values, step: Step) -> Meaning:
    """The step as the present code would note it. The note itself keeps its names."""
    (directory, path), noted = place(step), step.arguments
    method = step.method if directory or not path else moves.present_method(path, step.method)
    if noted.startswith("["):
        with suppress(ValueError):
            args, kwargs = values.decode(json.loads(noted))
            noted = _noted(arguments.spell_exactly(values, args, kwargs))
    return directory, path, method, noted


def meanings(values: Values, wanted: Step, call: Call) -> set[Meaning]:
    """Each that a note of this call may have. One of format 2 holds only a digest."""
    directory, path, method, noted = meaning(values, wanted)
    digests = map(digest, arguments.spellings(values, call.args, call.kwargs))
    return {(directory, path, method, text) for text in (noted, *digests)}


def _noted(text: str) -> str:
    is_kept = '{"$' in text and text.startswith("[") and len(text) <= _LONGEST
    return text if is_kept else digest(text)
