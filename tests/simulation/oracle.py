"""What must be true of the logs. It reads them as plain JSON, and imports none of the product."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

MOVES = {"ann": "desk/anna", "bank/": "vault/"}  # From the first release to the second.
CUT_OFF = "first sent before its log was cut"
TRIES = 3  # Of a method that has `@retried`.


def moved_path(path):
    return re.sub("^(ann$|bank/)", lambda found: MOVES[found[0]], path)


def first_path(path):
    return path.replace("desk/anna", "ann").replace("vault/", "bank/")


class Violation(Exception):
    pass


class Grave(NamedTuple):
    """A member as it was when its erasure was about to be decided."""

    log: bytes
    time: float


@dataclass
class History:
    """What was seen from outside the logs."""

    receipts: list = field(default_factory=list)
    denied: set = field(default_factory=set)  # Tags of calls that "did not take effect".
    failed: set = field(default_factory=set)  # Tags at which a method raised.
    notes: list = field(default_factory=list)  # For the operator.
    hearsay: dict = field(default_factory=dict)  # By an audit's tag: all that its runs have told.
    graves: dict = field(default_factory=dict)  # By the member's name.
    erased: list = field(default_factory=list)  # The names for which `erase` has returned.
    provided: set = field(default_factory=set)  # Tags of the work that has reached the provider.
    has_schedule: bool = False


class Books:
    def __init__(self, directory, graves, archive):
        self.events = defaultdict(list)  # By server. Each also gets its server and its place.
        self.letters = []  # Every dead letter that there has been, once for each cause.
        self.retries = Counter()  # How many records each has left.
        self.records = []
        self.files = sorted(path.name for path in directory.rglob("*"))
        self.graves = {
            f"bank/{name}": grave
            for name, grave in graves.items()
            if {_digest(name), f".erasing-{_digest(name)}"} & {*self.files}
        }
        logs = {
            first_path(str(log.relative_to(directory).with_suffix(""))): log.read_bytes()
            for log in sorted(directory.rglob("*.jsonl"))
        }
        for server, log in (logs | {path: own.log for path, own in self.graves.items()}).items():
            self._read(archive.whole(log), server)
        self.all = [event for events in self.events.values() for event in events]
        self.by_tag = {event["tag"]: event for event in self.all}
        self.cancels = {
            event["cancels"]: event for event in reversed(self.all) if "cancels" in event
        }

    def written_off(self):
        """The casts that an erasure has ended: timers to or from its member, and dead letters."""
        refused = {own["arguments"][0][0] for own in self.letters if own["cause"][:6] == "Erased"}
        for event in self.all:
            is_dropped = "due" in event and {event["server"], event["to"]} & self.graves.keys()
            for tag in event.get("casts", ()):
                if tag not in self.by_tag and (is_dropped or tag in refused):
                    yield tag

    def cut_off(self):
        """The work that stays half done, as a cut has hidden the outcome of one of its steps."""
        tags = (own["arguments"][0][0] for own in self.letters if CUT_OFF in own["cause"])
        return {tag.partition("/")[0] for tag in tags}

    def closed(self):
        """The accounts that refuse payments."""
        last = {event["server"]: event["closed"] for event in self.all if "closed" in event}
        return [server for server, is_closed in last.items() if is_closed]

    def _read(self, log, server):
        *lines, _torn = log.split(b"\n")
        version = None
        for number, line in enumerate(lines):
            try:
                record = json.loads(line)
            except ValueError:
                raise Violation(f"logs_are_sound: {server}, line {number + 1}: {line}") from None
            if record["seq"] != number:
                raise Violation(f"logs_are_sound: {server}, line {number + 1} is out of turn")
            self.records.append(record)
            version = record.get("format", version)
            if version == 1 and {"key", "casts", "letter"} & record.keys():
                raise Violation(f"logs_are_sound: {server}, line {number + 1} is not of format 1")
            for event in record.get("events", ()):
                place = len(self.events[server]) + 1
                self.events[server].append(event | {"server": server, "place": place})
            if "attempt" in record:
                self.retries[record["attempt"]] += 1
            if "letter" in record:
                self.letters.append(record["letter"])


def check(books, history):
    for rule in ALWAYS + IN_THE_END:
        for breach in rule(books, history):
            raise Violation(f"{rule.__name__}: {breach}")


def holds(log, tag):
    return f'"tag":"{tag}"'.encode() in log


def is_work_left(books, history):
    return ".erasing" in books.files or any(any(rule(books, history)) for rule in IN_THE_END)


def nothing_happens_twice(books, history):
    counts = Counter(event["tag"] for event in books.all)
    return (tag for tag, count in counts.items() if count > 1)


def no_retry_runs_twice(books, history):
    """That would repeat no effect in a server, but all of the method's others."""
    return (retry for retry, records in books.retries.items() if records > 1)


def what_was_seen_is_there(books, history):
    kept = [receipt for event in books.all for receipt in event.get("receipts", ())]
    for server, count, tag in history.receipts + kept:
        event = books.by_tag.get(tag)
        if count and not (event and (event["server"], event["place"]) == (server, count)):
            yield f"{tag} was event {count} of {server}"


def what_was_denied_is_not(books, history):
    return (tag for tag in books.by_tag if tag.partition("/")[0] in history.denied)


def casts_keep_their_order(books, history):
    """But one that failed is a dead letter, and comes when it is retried."""
    for events in books.events.values():
        for target in books.events:
            casts = [
                arrival
                for event in events
                if event.get("to") == target and "due" not in event
                for arrival in _arrivals(event, books, history)
            ]
            for first, second in pairwise(casts):
                if first["place"] > second["place"]:
                    yield f"{second['tag']} overtook {first['tag']}"


def a_due_timer_precedes_a_later_cast(books, history):
    for timer in (event for event in books.all if "due" in event):
        for ring in _arrivals(timer, books, history):
            for later in books.events[timer["server"]][timer["place"] :]:
                is_cast = later.get("to") == timer["to"] and "due" not in later
                if is_cast and later["now"] > timer["due"] + 1e-5:
                    for cast in _arrivals(later, books, history):
                        if cast["place"] < ring["place"]:
                            yield f"{cast['tag']} overtook {ring['tag']}"


def no_timer_is_early(books, history):
    for timer in (event for event in books.all if "due" in event):
        for ring in _arrivals(timer, books, history):
            if ring["latest"] < timer["due"] - 1e-5:
                yield ring["tag"]


def a_cancelled_timer_is_silent(books, history):
    """One to another server may be on its way, but only if it was due."""
    for tag, cancel in books.cancels.items():
        timer = books.by_tag[tag.partition("/")[0]]
        for ring in _arrivals(timer, books, history):
            if ring["server"] == cancel["server"] and ring["place"] > cancel["place"]:
                yield tag


def letters_have_good_cause(books, history):
    """Lack of room is none, and these methods diverge only if a bug cuts a rerun short.

    But for an audit: it is resumed on its server's present state, and so may make another read. If
    the target is down or has been cut, nobody can say that the first one had no effect.
    """
    for letter in books.letters:
        cause = letter["cause"]
        if _is_changed_audit(letter, history):
            cause = re.sub(r"a rerun (?=.*left out read\(\) on '[^']+', which may have)", "", cause)
        if re.search("disk is full|No space left|a rerun (?!raised Bug)", cause):
            yield letter["cause"]


def each_try_counts_once(books, history):
    tries = Counter()
    for record in (record for record in books.records if "tries" in record.get("letter", ())):
        letter = record["letter"]
        tries[letter["id"]] += 1
        is_last = letter["tries"] >= TRIES or "Bug" not in letter["cause"]
        if letter["tries"] != tries[letter["id"]] or ("casts" in record) == is_last:
            yield f"try {letter['tries']} of {letter['id']}"


def a_schedule_has_one_timer_and_each_runs_once(books, history):
    live, runs, has_begun = set(), Counter(), False
    for record in books.records:
        runs[record.get("call")] += record.get("call") in live and bool(record["events"])
        live -= {*record.get("sent", ()), *record.get("cancelled", ())}
        live |= {cast["id"] for cast in record.get("casts", ()) if "every" in cast}
        has_begun = has_begun or bool(live)
        if len(live) != has_begun or runs[record.get("call")] > 1:
            yield f"record {record['seq']}"
    if has_begun != history.has_schedule:
        yield "it has none"


def work_that_reached_the_provider_is_finished(books, history):
    excused = books.cut_off()
    unfinished = history.provided - books.by_tag.keys()
    return (tag for tag in unfinished if tag.partition("/")[0] not in excused)


def no_loss_is_reported(books, history):
    """None of these faults is damage, and a false alarm would call for a repair."""
    return filter(re.compile("went from its end|is made anew").search, history.notes)


def money_is_conserved(books, history):
    sums = Counter()
    for event in books.all:
        sums[event["tag"].partition("/")[0]] += event["amount"]
    sums.update(tag.partition("/")[0] for tag in books.written_off() if not tag.endswith("/ring"))
    excused = books.cut_off()
    return (f"{tag} made {amount}" for tag, amount in sums.items() if amount and tag not in excused)


def every_cast_arrives(books, history):
    soon = (event for event in books.all if event.get("due", 0) < event["now"] + 60)
    casts = (tag for event in soon for tag in event.get("casts", ()))
    ended = {*books.by_tag, *books.cancels, *books.written_off()}
    excused = books.cut_off()
    return (tag for tag in casts if tag not in ended and tag.partition("/")[0] not in excused)


def no_part_lacks_its_whole(books, history):
    """A cast goes out only if its call returns, and a call that has had an effect is finished."""
    excused = books.cut_off()
    for tag in (tag for tag in books.by_tag if tag.partition("/")[0] not in excused):
        whole = tag.rpartition("/")[0]
        if whole and whole not in books.by_tag and f"{whole}/refund" not in books.by_tag:
            yield tag


def the_erased_stay_erased(books, history):
    return (name for name in history.erased if f"bank/{name}" not in books.graves)


def no_timer_outlives_its_owner(books, history):
    for path, grave in books.graves.items():
        for timer in books.events[path]:
            if timer.get("due", 0) > grave.time + 1e-5:
                yield from (ring["tag"] for ring in _arrivals(timer, books, history))


def no_file_of_the_erased_is_left(books, history):
    return (file for file in books.files if f"bank/{file.partition('.')[0]}" in books.graves)


def _digest(name):
    return blake2b(name.encode(), digest_size=12).hexdigest()


def _is_changed_audit(letter, history):
    if letter["method"] != "audit":
        return False
    (tag, _account), _kwargs = letter["arguments"]
    return len(history.hearsay.get(tag, ())) > 1


def _arrivals(event, books, history):
    tags = (tag for tag in event["casts"] if tag not in history.failed)
    return [books.by_tag[tag] for tag in tags if tag in books.by_tag]


ALWAYS = [
    nothing_happens_twice,
    no_retry_runs_twice,
    what_was_seen_is_there,
    what_was_denied_is_not,
    casts_keep_their_order,
    a_due_timer_precedes_a_later_cast,
    no_timer_is_early,
    a_cancelled_timer_is_silent,
    letters_have_good_cause,
    each_try_counts_once,
    a_schedule_has_one_timer_and_each_runs_once,
    no_loss_is_reported,
    the_erased_stay_erased,
    no_timer_outlives_its_owner,
]
IN_THE_END = [
    money_is_conserved,
    every_cast_arrives,
    no_part_lacks_its_whole,
    work_that_reached_the_provider_is_finished,
    no_file_of_the_erased_is_left,
]
