"""The operator, who deals with the dead letters that it understands and leaves all others."""

import time
from pathlib import Path

from benchmarks.bank.notes import note
from benchmarks.bank.servers import NO_MONEY, open_bank
from benchmarks.bank.troubles import trouble_in
from supervisor.errors import DiskError, Unanswered
from supervisor.server import Refusal
from supervisor.tree import Tree


def operator(directory: Path, is_calm: bool) -> None:
    with open_bank(directory) as tree:
        while True:
            time.sleep(0.5)
            tend(tree, "amid the kills", is_calm)


def tend(tree: Tree, when: str, is_calm: bool) -> None:
    for letter in tree.dead_letters():
        if letter.is_inner or letter.method == "receive" or not letter.args:
            continue
        key, trouble = letter.args[-1], trouble_in(letter.cause, is_calm)
        try:
            if NO_MONEY in letter.cause:
                note(tree.directory, "discards", key)  # First, since a kill may come between.
                tree.discard(letter)
            elif trouble and trouble != "a full disk":  # That must only delay.
                if letter.done:
                    note(tree.directory, "retries", f"{key},{trouble},{when}")
                tree.retry(letter)
        except (DiskError, Unanswered) as error:
            if not trouble_in(repr(error), is_calm):
                raise
        except Refusal as refusal:
            if "already" not in str(refusal):  # Its caller may have resumed it meanwhile.
                raise
