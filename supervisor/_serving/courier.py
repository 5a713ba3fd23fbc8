"""Delivers a server's casts: each as a call with a lasting id, and in order to each target."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from heapq import heapify, heappop, heappush
from itertools import accumulate, count, islice

from supervisor._core import codec, context, letters, policy
from supervisor._core.bookkeeping import due_of
from supervisor._core.draft import Draft
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.records import Fields, to_json
from supervisor._core.spec import join
from supervisor._core.values import Values
from supervisor._os import clock, ids
from supervisor._os.deadline import Deadline
from supervisor._serving import moves
from supervisor._serving.job import Job
from supervisor._serving.journal import Journal
from supervisor._serving.schedules import Schedules
from supervisor._serving.tasks import Tasks
from supervisor._store import operator_log
from supervisor.errors import DiskError, Erased, SupervisorError, UnknownChild

_AT_ONCE = 64  # Targets.
_MOST_IN_BATCH, _LARGEST_BATCH = 32, 1 << 14  # Casts, and characters of their arguments.
_RETRY = 4 * policy.TICK
_MOST_UNSAID = 256  # Deliveries with no record yet. Their targets must remember them meanwhile.


class _Queue(deque[str]):
    """The ids of one target's casts that are due."""

    found_at: int | None = None  # See `Call`. Once a cast has got through, none is in doubt.
    batch_size = 2  # It follows what the target gets through, so that little is encoded in vain.


class Courier:
    def __init__(
        self, journal: Journal, values: Values, tasks: Tasks, schedules: Schedules
    ) -> None:
        self._schedules = schedules
        self._path, self._journal, self._values, self._tasks = journal.path, journal, values, tasks
        self._outbox = journal.bookkeeping.outbox
        self._timers: list[tuple[float, int, str]] = []  # A heap.
        self._order = count()
        self._queues: dict[str, _Queue] = {}
        self._ready: deque[str] = deque()  # Targets whose turn may come,
        self._down: list[str] = []  # and those that could not be reached just now.
        self._retry, self._quiet = Deadline(0), Deadline(0)
        self._own: Job | None = None
        self.deliveries = 0
        new = {cast["id"] for cast in journal.new_casts}
        self._maybe_sent = self._outbox.keys() - new  # By this process or an earlier one.
        self._add(cast for cast in self._outbox.values() if cast["id"] not in new)
        self._release_timers(clock.now() if not new else 0)
        log = journal.log
        for queue in self._queues.values() if self._maybe_sent else ():
            # After a repair, the numbers of its records say nothing.
            queue.found_at = 0 if log.reader.header.renumbered else log.cursor.seq
        # The targets that could not be reached when they were last tried.
        entry = journal.index_entry
        self.waits_for = frozenset(self._queues.keys() & (entry.written.waits_for if entry else ()))

    def turn(self) -> float | None:
        """Call it when all records are on disk. Returns the seconds until it is needed again."""
        journal = self._journal
        new, journal.new_casts = journal.new_casts, []
        self._add(new)
        self._release_timers(clock.now())
        if self._down and self._retry.passed():
            self._ready.extend(self._down)
            self._down = []
        self._tasks.resume_ready()
        for _ in range(min(len(self._ready), _AT_ONCE - len(self._tasks))):
            self._tasks.start(self._deliver_next(self._ready.popleft()))
        if len(journal.delivered) >= _MOST_UNSAID:
            journal.acknowledge()
            journal.commit()
        if journal.owes_word and self._quiet.passed():
            journal.settle()
            self._quiet = Deadline(_RETRY)
        return self._patience()

    def take_own(self) -> Job | None:
        """A cast to this server itself, to be served before the next turn or not at all."""
        job, self._own = self._own, None
        return job

    def stop(self) -> None:
        self._tasks.close()
        self._journal.settle()

    async def send(self, target: str, call: Call) -> Reply | None:
        if target != self._path:
            assert context.link_to is not None
            return await context.link_to(target).send(self._tasks, call)
        job = self._own = Job(call.encode())
        await self._tasks.sleep(0)
        return Reply.decode(job.reply) if job.reply else None

    def _add(self, casts: Iterable[Fields]) -> None:
        for cast in casts:
            cast["to"] = moves.present_path(cast["to"])  # One queue for all of a target's paths.
            if "due" in cast:
                heappush(self._timers, (cast["due"], next(self._order), cast["id"]))
            else:
                self._release_timers(cast["made"])  # So the order is the same after a restart.
                self._enqueue(cast)
        if len(self._timers) > 2 * len(self._outbox) + 64:  # Most of them were cancelled.
            self._timers = [timer for timer in self._timers if timer[2] in self._outbox]
            heapify(self._timers)

    def _release_timers(self, now: float) -> None:
        while self._timers and self._timers[0][0] <= now:
            if cast := self._outbox.get(heappop(self._timers)[2]):
                self._enqueue(cast)

    def _patience(self) -> float | None:
        if self._journal.new_casts or (self._ready and len(self._tasks) < _AT_ONCE):
            return 0.0
        waits = [self._tasks.patience()]
        if self._down or self._journal.owes_word:
            waits.append(policy.TICK if self._journal.owes_word else _RETRY)
        if self._timers:  # In short steps, as the wall clock may be set meanwhile.
            waits.append(min(self._timers[0][0] - clock.now(), clock.look_every))
        return min((wait for wait in waits if wait is not None), default=None)

    def _enqueue(self, cast: Fields) -> None:
        if cast["to"] not in self._queues:
            self._queues[cast["to"]] = _Queue()
            self._ready.append(cast["to"])
        self._queues[cast["to"]].append(cast["id"])

    async def _deliver_next(self, target: str) -> None:
        queue = self._queues[target]
        may_batch = len(queue) > 1 and target != self._path and _always_comes_back(target)
        done = await self._deliver_batch(target, queue) if may_batch else 0
        if not done and (cast := self._outbox.get(queue[0])) and not await self._deliver(cast):
            if not self._down:
                self._retry = Deadline(_RETRY)
            self.waits_for |= {target}
            return self._down.append(target)
        self.waits_for -= {target}
        for _ in range(done or 1):
            self._maybe_sent.discard(queue.popleft())
        if queue:
            self._ready.append(target)
        else:
            del self._queues[target]

    async def _deliver_batch(self, target: str, queue: _Queue) -> int:
        """Casts that have queued up share a sync. Returns how many are delivered or given up."""
        if len(requests := self._next_batch(queue)) < 2:
            return 0
        self._maybe_sent.update(sent := list(requests))
        batch = Call(ids.random_hex(8), "", tuple(requests.values()), {}, mode=Mode.BATCH)
        try:
            reply = await self.send(target, batch)
        except SupervisorError:
            return 0
        if reply is None or reply.value is None:
            return 0
        done: int = reply.value
        self._maybe_sent.difference_update(sent)
        self._note_delivered(*sent[:done])
        queue.found_at = None
        queue.batch_size = min(_MOST_IN_BATCH, max(2, 2 * done))
        if reply.failure and (failed := self._outbox.get(sent[done])):
            done += self._settle(failed, reply)
        return done

    def _next_batch(self, queue: _Queue) -> dict[str, bytes]:
        """By id. It ends before a cast that must go alone."""
        requests, size = {}, 0
        with suppress(KeyError, ValueError, TypeError, SupervisorError):
            for cast_id in islice(queue, queue.batch_size):
                size += len(to_json((cast := self._outbox[cast_id])["arguments"]))
                if size > _LARGEST_BATCH or cast_id in self._maybe_sent:
                    break
                requests[cast_id] = self._call(cast).encode()
        return requests

    async def _deliver(self, cast: Fields) -> bool:
        """False if it must be tried again."""
        if moves.is_retired(cast["to"]):
            return self._give_up(cast, f"UnknownChild: {cast['to']!r} is retired")
        try:
            call = self._call(cast)
            call.encode()
        except (ValueError, TypeError, SupervisorError) as error:
            return self._give_up(cast, codec.describe(error))
        self._maybe_sent.add(call.id)
        try:
            reply = await self.send(cast["to"], call)
        except Erased as error:
            return self._drop(cast) if "due" in cast else self._give_up(cast, codec.describe(error))
        except UnknownChild as error:
            return self._give_up(cast, codec.describe(error))
        except SupervisorError:  # Only the target's own word makes a dead letter.
            return False
        return reply is not None and self._settle(cast, reply)

    def _settle(self, cast: Fields, reply: Reply) -> bool:
        """False if it must be tried again."""
        if reply.lacks_room:
            return False
        if reply.failure is None or reply.letter:  # If it is unfinished, its target keeps it.
            if "every" in cast:
                return self._record_end(cast)
            if cast["to"] != self._path or cast["id"] in self._outbox:  # Or it cancelled itself.
                self._note_delivered(cast["id"])
            self._queues[cast["to"]].found_at = None
            return True
        return self._give_up(cast, reply.failure.summary, did_nothing=not reply.took_effect)

    def _call(self, cast: Fields) -> Call:
        args, kwargs = self._values.decode(cast["arguments"])
        return Call(
            cast["id"],
            cast["method"],
            tuple(args),
            kwargs,
            since=0 if cast["id"] in self._maybe_sent else None,
            mode=Mode.DELIVER,
            key=cast["id"],
            sent_at=max(cast["made"], due_of(cast)),
            sender=self._path,
            attempt=cast.get("attempt", ""),
            found_at=self._queues[cast["to"]].found_at,
        )

    def _note_delivered(self, *cast_ids: str) -> None:
        for cast_id in cast_ids:
            self._journal.note_delivered(cast_id)
        self._quiet = Deadline(policy.TICK)
        self.deliveries += len(cast_ids)

    def _drop(self, timer: Fields) -> bool:
        """The note does not name the member, as no erasure reaches the operator's log."""
        what = f"{timer['method']}() to an erased member of {timer['to'].rpartition('/')[0]!r}"
        operator_log.note(f"{self._path}: dropped a timer, {what}")
        self._note_delivered(timer["id"])
        return True

    def _give_up(self, cast: Fields, cause: str, did_nothing: bool = True) -> bool:
        """Only a target's record of format 2 leaves open whether the cast did something."""
        path = self._path
        letter = letters.stored(cast, sender=path, holder=path, cause=cause, time=clock.now())
        return self._record_end(cast, letter=letter | ({"done": []} if did_nothing else {}))

    def _record_end(self, cast: Fields, **more: object) -> bool:
        """A schedule's next timer is in the same record, so that no kill can come between."""
        draft = Draft()
        draft.fields.update(sent=[cast["id"]], **more)
        if "every" in cast:
            draft.fields["casts"] = [self._schedules.following(cast)]
        try:
            self._journal.append("", draft)
        except DiskError:
            return False
        self._journal.commit()
        return True


def _always_comes_back(path: str) -> bool:
    """If it does not, nobody can say after its death which casts of a batch took effect."""
    assert context.launch is not None
    specs = map(context.launch.spec.find, accumulate(path.split("/"), join))
    return all(spec and spec.restart != "temporary" for spec in specs)
