"""Check a tree's logs, and rescue what can still stand from a damaged one."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from supervisor import logs
from supervisor._core import records, salvage
from supervisor._core.records import Record
from supervisor._os import clock, files, ids
from supervisor._store import index, layout, locks, losses, operator_log, paths
from supervisor._store.witnesses import Witnesses
from supervisor.errors import LogDamaged, LogTooNew

__all__ = ["Finding", "Report", "Rescue", "carry_out", "check", "clear", "mend", "plan"]

_MEMBER = re.compile(rb'"member":("(?:[ !#-\[\]-~]|\\["\\]|\\u[0-9a-f]{4})*")')  # Sound JSON text.


class Finding(NamedTuple):
    """Something that is wrong with a log."""

    log: Path
    kind: Literal["damaged", "too_new", "unreadable", "missing", "lost", "torn"]
    text: str  # It names the log.
    serious: bool = True  # False if at most the last record went, as in a crash.


class Rescue(NamedTuple):
    """What repairing a log would do."""

    path: Path
    original: bytes
    kept: list[bytes]  # The header, then the records.
    dropped: list[tuple[int, bytes]]  # Each with its line number.
    gaps: list[range]  # The old numbers of the records that are lost from between the sound ones.


class Report(NamedTuple):
    """A check's findings, as a command shows them."""

    directory: Path
    logs: int  # How many were checked.
    findings: list[Finding]

    @property
    def problems(self) -> dict[Path, list[Finding]]:
        """The serious findings, by log."""
        found: dict[Path, list[Finding]] = {}
        for finding in self.findings:
            if finding.serious:
                found.setdefault(finding.log, []).append(finding)
        return found

    def lines(self, program: str) -> Iterator[str]:
        """`program` is the one whose `repair` is advised."""
        for finding in self.findings:
            is_usual = finding.kind == "torn" and not finding.serious
            yield finding.text + ", as by a crash, which will be set aside" * is_usual
        count = len(self.problems)
        result = f"{count} damaged; see {program} repair" if count else "all sound"
        yield f"Logs checked in {self.directory}: {self.logs}, {result}."

    def as_json(self) -> dict[str, Any]:
        problems = self.problems
        damaged = [
            {"log": str(log), "problem": "; ".join(finding.text for finding in found)}
            for log, found in problems.items()
        ]
        torn = dict.fromkeys(str(found.log) for found in self.findings if found.log not in problems)
        return {"logs": self.logs, "damaged": damaged, "torn": list(torn)}


def check(
    directory: str | Path,
    only: Iterable[Path] | None = None,
    *,
    read: Callable[[Path], object] | None = None,
) -> list[Finding]:
    """What is wrong with a tree's logs, or with `only` these, and which logs are missing.

    It changes nothing. `read` takes the place of a plain reading of each log, and raises
    `LogDamaged` for one that it finds fault with.
    """
    directory = Path(directory)
    found: list[Finding] = []
    for log in map(directory.joinpath, logs.find(directory)) if only is None else only:
        try:
            found += _check_log(log, read or (lambda log: deque(logs.Reader(log), 0)))
        except OSError as error:
            if os.path.lexists(log):  # Or it was moved just now.
                found.append(Finding(log, "unreadable", f"{log}: {error.strerror}"))
    known = layout.read_if_sound(directory)
    for log in Witnesses(directory).missing():
        if not known.is_moving(os.path.relpath(log, directory)):  # Its witness has yet to follow.
            text = f"{log} is missing: it was deleted or moved by hand"
            found.append(Finding(log, "missing", text))
    return found


def plan(path: str | Path, allow: Callable[[Record, int], bool] | None = None) -> Rescue:
    """Keep each sound record once, in order, and close the gaps in their numbers.

    `allow` is asked about each in turn, with the number of records that are lost just before it.
    """
    path = Path(path)
    original = path.read_bytes()
    try:
        logs.read_id(path)
    except LogTooNew:
        raise
    except LogDamaged:
        pass
    sound: dict[int, tuple[int, bytes, dict[str, Any]]] = {}
    dropped, gaps = [], []
    for number, line in enumerate(original.split(b"\n"), 1):
        for piece in salvage.pieces(line):
            fields = records.unseal(piece) or {}
            if salvage.is_complete(fields) and fields["seq"] not in sound:
                sound[fields["seq"]] = number, piece, fields
            else:
                dropped.append((number, piece))
    header = sound.pop(0)[1] if 0 in sound else _new_header(original, sound.values())
    first = records.to_header(records.unseal(header) or {}).first_seq
    last = first - 1
    kept: list[bytes] = []
    for seq, (number, piece, fields) in sorted(sound.items()):
        if gap := range(last + 1, seq):
            gaps.append(gap)
        last = seq
        if allow is None or allow(records.to_record(fields), len(gap)):
            kept.append(salvage.renumber(piece, first + len(kept)))
        else:
            dropped.append((number, piece))
    header = salvage.note_renumbering(header, last + 1 - first - len(kept))
    return Rescue(path, original, [header, *kept], sorted(dropped), gaps)


def carry_out(rescue: Rescue, *, stop: Callable[[], object] | None = None) -> Path:
    """Replace the log with what is kept, and `clear` it. Returns where the damaged one is kept.

    If its server may be running, give a `stop` that ends it. It cannot start again meanwhile.
    """
    with locks.without_writer(rescue.path, stop):
        return _replace(rescue)


def mend(
    findings: list[Finding],
    *,
    say: Callable[[str], object],
    agree: Callable[[Rescue | None], bool],
    stop: Callable[[], object] | None = None,
    referee: Callable[[], Callable[[Record, int], bool] | None] = lambda: None,
    spell: Callable[[bytes], str | None] = lambda line: None,
) -> bool:
    """Given one log's serious findings, `say` what a repair would do, and do it if they `agree`.

    `agree` gets None if there is only a loss to accept. `referee` makes an `allow` for `plan`, and
    `spell` may put a dropped line in words. Raises `LogDamaged` if no repair can help.
    """
    log, kinds = findings[0].log, {finding.kind for finding in findings}
    if "too_new" in kinds:
        raise LogTooNew(f"{findings[0].text}; upgrade scorecards")
    rescue = plan(log, referee()) if kinds & {"damaged", "torn"} else None
    if "unreadable" in kinds or (rescue and b"".join(rescue.kept) == rescue.original):
        raise LogDamaged(f"{findings[0].text}; mend it by hand")
    for line in *(finding.text for finding in findings), *_proposal(rescue, spell):
        say(line)
    if not agree(rescue):
        return False
    if rescue is None:
        if stop is not None:
            stop()
        clear(log)
        say("The loss is accepted.")
        return True
    with locks.without_writer(log, stop):
        latest = plan(log, referee())  # Its server may have written on since.
        is_as_agreed = (latest.dropped, latest.gaps) == (rescue.dropped, rescue.gaps)
        # If not, `_replace` refuses the earlier plan, as the log has changed since.
        copy = _replace(latest if is_as_agreed else rescue)
    say(f"Repaired. The damaged log is kept as {copy}")
    return True


def clear(log: str | Path) -> None:
    """Accept what a log has lost, or that it is missing, so that `check` no longer reports it."""
    log = Witnesses.path_of(log)
    _, under_snapshot = losses.unreported(log)
    gone = [loss.text for loss in (*losses.reported(log), under_snapshot) if loss]
    is_missing = not log.exists()
    for text in gone + ["it is missing"] * is_missing:
        _tell_operator(log, f"a repair accepted that {text}")
    for kind in ("snapshot", "lost", "pending") if is_missing else ("snapshot", "lost"):
        paths.beside(log, kind).unlink(missing_ok=True)
    if witnesses := Witnesses.above(log):
        if is_missing:
            witnesses.clear(log)
        index.invalidate(Path(witnesses.directory))


def _replace(rescue: Rescue) -> Path:
    path = rescue.path
    draft = paths.beside(path, "repaired")
    when = time.strftime("%Y%m%d-%H%M%S", time.localtime(clock.now()))
    copy = paths.beside(path, f"damaged-{when}-{ids.random_hex(2)}")
    with open(draft, "wb", buffering=0, opener=files.private) as file:
        files.write(file.fileno(), b"".join(rescue.kept))
        files.sync(file.fileno())
    if path.read_bytes() != rescue.original:
        draft.unlink()
        raise LogDamaged(f"{path} has changed since it was examined; nothing was repaired")
    os.link(path, copy)
    clear(path)  # First: the snapshot would lie beyond the end of the new log.
    draft.replace(path)
    files.sync_folder(path.parent)
    clear(path)  # Again: an index may have been rebuilt from the damaged one.
    gone = "".join(f", {records.span(gap[0], gap[-1])} lost" for gap in rescue.gaps)
    _tell_operator(path, f"repaired{gone}, lines dropped: {len(rescue.dropped)}; see {copy.name}")
    return copy


def _proposal(rescue: Rescue | None, spell: Callable[[bytes], str | None]) -> Iterator[str]:
    if rescue is None:
        yield "Only a backup can bring that back. A repair accepts the loss."
        return
    yield f"Records kept: {len(rescue.kept) - 1}. Lines dropped: {len(rescue.dropped)}."
    for gap in rescue.gaps:
        yield f"  lost: {records.span(gap[0], gap[-1])}"
    for number, line in rescue.dropped:
        yield f"  line {number}: {spell(line) or line[:200].decode(errors='replace')}"


def _check_log(log: Path, read: Callable[[Path], object]) -> Iterator[Finding]:
    try:
        read(log)
    except LogTooNew as error:
        yield Finding(log, "too_new", str(error))
        return
    except LogDamaged as error:
        yield Finding(log, "damaged", str(error))
    torn, under_snapshot = losses.unreported(log)
    if torn:
        yield Finding(log, "torn", f"{log}: {torn.text}", torn.serious)
    for text, serious in filter(None, (*losses.reported(log), under_snapshot)):
        yield Finding(log, "lost", f"{log}: {text}", serious)


def _new_header(original: bytes, sound: Iterable[tuple[int, bytes, dict[str, Any]]]) -> bytes:
    """For a log that has lost its own. In doubt it names the newest format.

    That only keeps older versions out, whereas too old a format would have them misread records.
    """
    named = _MEMBER.search(original.lstrip().partition(b"\n")[0])
    member = records.from_json(named[1].decode()) if named else None
    header = records.encode_header(ids.random_hex(16), clock.now(), member)
    was_first = b'"format":1,' in original.lstrip().partition(b"\n")[0]
    if was_first and all(fields.keys() == {*records.FIELDS, "crc"} for *_, fields in sound):
        return header
    return records.upgrade_header(header)


def _tell_operator(log: Path, text: str) -> None:
    if witnesses := Witnesses.above(Witnesses.path_of(log)):
        path = paths.operator_log_file(Path(witnesses.directory))
        with suppress(OSError), open(path, "ab", opener=files.private) as file:
            file.write(operator_log.line_of(f"{log}: {text}"))
