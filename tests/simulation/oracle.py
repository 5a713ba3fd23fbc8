"""What must be true of the logs. It reads them as plain JSON, and imports none of the product."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

MOVES = {"ann": "desk/anna", "bank/": "vault/"}  # From the first release to the second.


def moved_path(path):
    return re.sub("^(ann$|bank/)", lambda found: MOVES[found[0]], path)


def first_path(path):
    return path.replace("desk/anna", "ann").replace("vault/", "bank/")


class Violation(Exception):
    pass


@dataclass
class History:
    """What was seen from outside the logs."""

    receipts: list = field(default_factory=list)
    denied: set = field(default_factory=set)  # Tags of calls that "did not take effect".
    failed: set = field(default_factory=set)  # Tags at which a method raised.
    notes: list = field(default_factory=list)  # For the operator.
    hearsay: dict = field(default_factory=dict)  # By an audit's tag: all that its runs have told.


class Books:
    def __init__(self, directory):
        self.events = defaultdict(list)  # By server. Each also gets its server and its place.
        self.letters = []  # Every dead letter that there has been, once for each cause.
        self.retries = Counter()  # How many records each has left.
        for log in sorted(directory.rglob("*.jsonl")):
            self._read(log, first_path(str(log.relative_to(directory).with_suffix(""))))
        self.all = [event for events in self.events.values() for event in events]
        self.by_tag = {event["tag"]: event for event in self.all}
        self.cancels = {
            event["cancels"]: event for event in reversed(self.all) if "cancels" in event
        }

    def closed(self):
        """The accounts that refuse payments."""
        last = {event["server"]: event["closed"] for event in self.all if "closed" in event}
        return [server for server, is_closed in last.items() if is_closed]

    def _read(self, log, server):
        *lines, _torn = log.read_bytes().split(b"\n")
        version = None
        for number, line in enumerate(lines):
            try:
                record = json.loads(line)
            except ValueError:
                raise Violation(f"logs_are_sound: {server}, line {number + 1}: {line}") from None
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


def is_work_left(books):
    return any(any(rule(books, None)) for rule in IN_THE_END)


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
    the target is down, nobody can say that the first one had no effect.
    """
    for letter in books.letters:
        cause = letter["cause"]
        if _is_changed_audit(letter, history):
            cause = re.sub(
                r"a rerun (?=raised (NotRunning|StartError): .* left out read\(\))", "", cause
            )
        if re.search("disk is full|No space left|a rerun (?!raised Bug)", cause):
            yield letter["cause"]


def no_loss_is_reported(books, history):
    """None of these faults is damage, and a false alarm would call for a repair."""
    return filter(re.compile("went from its end|is made anew").search, history.notes)


def money_is_conserved(books, history):
    sums = Counter()
    for event in books.all:
        sums[event["tag"].partition("/")[0]] += event["amount"]
    return (f"{tag} made {amount}" for tag, amount in sums.items() if amount)


def every_cast_arrives(books, history):
    soon = (event for event in books.all if event.get("due", 0) < event["now"] + 60)
    casts = (tag for event in soon for tag in event.get("casts", ()))
    return (tag for tag in casts if tag not in books.by_tag and tag not in books.cancels)


def no_part_lacks_its_whole(books, history):
    """A cast goes out only if its call returns, and a call that has had an effect is finished."""
    for tag in books.by_tag:
        whole = tag.rpartition("/")[0]
        if whole and whole not in books.by_tag and f"{whole}/refund" not in books.by_tag:
            yield tag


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
    no_loss_is_reported,
]
IN_THE_END = [money_is_conserved, every_cast_arrives, no_part_lacks_its_whole]
