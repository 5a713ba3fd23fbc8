"""The inner calls of one run: each is noted before it leaves, so that a rerun repeats none."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from supervisor._core import arguments, codec, context
from supervisor._core.context import Address, Send
from supervisor._core.fingerprint import spell
from supervisor._core.messages import Call, Mode, Reply
from supervisor._core.steps import UNSENT, Answer, Step
from supervisor._core.values import Values
from supervisor._os import ids
from supervisor._serving import moves, old_steps
from supervisor._serving.job import Interruption, NoRoom
from supervisor._serving.journal import Journal
from supervisor._serving.old_steps import Meaning
from supervisor._store import paths
from supervisor._store.pending import Pending
from supervisor.errors import Deadlock, DiskError, Diverged, SupervisorError

_SAME_EACH_TIME = (
    "a method must make the same inner calls each time that it is run. The usual causes are "
    "changed code, a state that has changed since, the clock, chance, and the order of a set in "
    "the state, which a snapshot does not keep"
)


class InnerCalls:
    def __init__(self, pending: Pending, journal: Journal, values: Values, home: str) -> None:
        self._pending, self._steps = pending, pending.steps
        self._journal, self._values, self._home = journal, values, home
        self._steps.place = 0
        self._by_threads: set[str] = set()  # The ids of those that this run has made.
        self._under_way: set[str] = set()  # And of those that still wait for their answers.
        self._repeats: dict[tuple[Meaning, str | None], int] = {}  # How often threads made each.
        self._noted: dict[Meaning, dict[tuple[str, str, str], None]] = {}  # What earlier runs said.
        for step in self._steps.by_threads.values():
            spelt = step.path, step.method, old_steps.digest_of(step)
            self._noted.setdefault(old_steps.meaning(values, step), {})[spelt] = None
        self._unknown: dict[str, str] = {}  # By a step's id: why a look-up has told nothing.
        self.lacks_room: tuple[str, ...] = ()  # Who did, if a call has raised `DiskError` for it.

    def begin(self) -> None:
        """Note the outer call now, and not only with its first inner call."""
        with suppress(DiskError):
            self._journal.note(self._pending)

    def call(self, target: Address, call: Call, send: Send) -> Reply:
        """What this call gave when it was first made, or else what it gives now."""
        wanted = self._step_for(ids.random_hex(12), target, call)
        call.encode()  # Arguments that do not pickle are no step.

        def way_to(step: Step) -> Send | None:
            return send if old_steps.place(step) == old_steps.place(wanted) else None

        if (at := self._find(wanted, call)) is None:
            self.look_up(self._steps.place, way_to)
            return self._ask_anew(wanted, call, send)
        step, self._steps.place = self._steps.steps[at], at
        if step.answer is None or (step.answer.kind == "unheard" and step.may_have_effect):
            return self._send(step, call._replace(since=step.since), send)
        self._steps.place += 1
        if stored := self._give_again(step, send):
            return stored
        self.look_up(self._steps.place, way_to)
        return self._ask_again(step, step.answer, wanted, call, send)

    def run_function(self, call: Call, run: Callable[[], Answer]) -> Answer:
        """Likewise for a `step`. A function knows no id, so only its note stops a repeat."""
        steps = self._steps
        step = self._step_for(ids.random_hex(12), Address(self._home, ""), call)
        if (at := self._find(step, call)) is not None:
            step = steps.steps[at]._replace(arguments=step.arguments)
        else:
            self.look_up(at := steps.place)
            if (ahead := steps.next_effect()) is not None:
                raise self._mismatch(step, steps.steps[ahead])
            if error := self._note(at, step, sync=True):
                del steps.steps[at]
                raise self._not_noted(error)
        steps.place = at + 1
        if step.answer and step.answer.kind != "unheard":
            return step.answer
        answer = run()  # It is synced with whatever this call does next.
        self._note(at, step._replace(ended=steps.next_number, answer=answer))
        return answer

    def thread_call_id(self, target: Address, call: Call) -> str:
        """The same in each rerun. It is made from names, which a deploy may have changed since."""
        wanted = self._step_for("", target, call)
        same = old_steps.meaning(self._values, wanted), call.key
        earlier = self._repeats[same] = self._repeats.get(same, -1) + 1
        rest = f" {call.key!r}" * (call.key is not None)
        rest += f" {wanted.directory}" * bool(wanted.directory)

        def id_for(spelt: tuple[str, str, str]) -> str:
            return paths.digest(f"{self._pending.intent.id} {' '.join(spelt)}{rest} {earlier}")

        for meaning in old_steps.meanings(self._values, wanted, call) if self._noted else ():
            for call_id in map(id_for, self._noted.get(meaning, ())):
                if call_id in self._steps.by_threads:
                    return call_id
        return id_for((wanted.path, wanted.method, old_steps.digest_of(wanted)))

    def old_thread_reply(self, call: Call, send: Send) -> Reply | None:
        """What a thread's call gave before. Those have no order, and are known by their ids."""
        self._by_threads.add(call.id)
        if (step := self._steps.by_threads.get(call.id)) is None or step.answer is None:
            return None
        if stored := self._give_again(step, send):
            return stored
        is_lost_error = not step.answer.is_final and step.answer.kind != "unheard"
        if is_lost_error and self._steps.is_passed(step):
            raise _diverged(f"cannot give the error of {step} again, which could not be stored")
        return None

    def begin_thread_call(self, target: Address, call: Call, is_shared: bool) -> Step:
        self._under_way.add(call.id)
        step = self._steps.by_threads.get(call.id)
        if step is None or not step.may_have_effect:
            names = step or self._step_for(call.id, target, call)  # Those that its id is made from.
            number = self._steps.next_number
            step = names._replace(
                number=number, ended=0, is_shared=is_shared, reached=UNSENT, answer=None
            )
            self._note(self._steps.BY_THREAD, step)
        return step

    def send_thread_call(self, step: Step, seq: int) -> Step:
        """Just before it leaves, for a target whose log reaches that far."""
        if seq < step.reached:
            self._note(self._steps.BY_THREAD, step := step._replace(reached=seq), sync=True)
        return step

    def end_thread_call(self, step: Step, call: Call, send: Send, reply: Reply) -> Reply:
        self._under_way.discard(call.id)
        return self._note_reply(self._steps.BY_THREAD, step, call, send, reply)

    def attempt_at(self, call_id: str) -> str:
        """Each new attempt at the outer call is one at its inner calls."""
        outer = self._pending.intent.attempt
        return outer and paths.digest(f"{outer} {call_id}")

    def check_complete(self, error: BaseException | None) -> None:
        """At the end of a run: raise if it left out a call that took effect."""
        self.look_up(self._steps.place)
        steps = self._steps
        left_out = [step for step in steps.steps[steps.place :] if step.may_have_effect] + [
            step
            for step in steps.by_threads.values()
            if step.may_have_effect and not (step.is_shared or step.id in self._by_threads)
        ]
        if left_out:
            how = f"raised {codec.describe(error)} and so left" if error else "left"
            why = left_out[0].took_effect is None and self._unknown.get(left_out[0].id)
            doubt = f", which may have taken effect ({why})" if why else ""
            raise _diverged(f"{how} out {left_out[0]}{doubt}")

    def look_up(self, start: int, way_to: Callable[[Step], Send | None] = lambda _: None) -> None:
        """Ask the targets about the steps from here on whose effect is not known."""
        if start >= len(self._steps.steps) and not self._steps.by_threads:
            return
        by_threads = [
            (self._steps.BY_THREAD, step)
            for step in list(self._steps.by_threads.values())
            if self._may_look_up(step)
        ]
        for at, step in *enumerate(self._steps.steps[start:], start), *by_threads:
            if step.took_effect is None and step.path and (send := way_to(step) or _way_home(step)):
                reply = _attempt(send, _question(step), None)
                if (took_effect := reply.took_effect) is None and reply.failure:
                    self._unknown[step.id] = reply.failure.summary
                answer = step.answer or Answer(None, "unheard", None, is_final=False)
                step_now = step._replace(answer=answer._replace(took_effect=took_effect))
                with self._journal.lock:  # A thread may have sent its call again meanwhile.
                    is_current = at != self._steps.BY_THREAD or self._may_look_up(step)
                    if took_effect is not None and is_current:
                        self._note(at, step_now)

    def _may_look_up(self, step: Step) -> bool:
        """Not if its thread is at work on it, or if its target may be waiting for this call."""
        busy = (*self._pending.intent.waiting, ("", self._journal.path))
        is_to_busy = old_steps.place(step) in (moves.present_place(*each) for each in busy)
        is_outdated = self._steps.by_threads.get(step.id) is not step
        return not (step.is_shared or is_to_busy or step.id in self._under_way or is_outdated)

    def _find(self, wanted: Step, call: Call) -> int | None:
        at = self._steps.find(wanted.is_like)
        if at is None and self._steps.place < len(self._steps.steps):
            meanings = old_steps.meanings(self._values, wanted, call)
            at = self._steps.find(lambda step: old_steps.meaning(self._values, step) in meanings)
        return at

    def _step_for(self, step_id: str, target: Address, call: Call) -> Step:
        directory = "" if target.directory == self._home else target.directory
        noted = old_steps.noted_arguments(self._values, call)
        return Step(step_id, directory, target.path, call.method, noted, 0, self._steps.next_number)

    def _ask_anew(self, step: Step, call: Call, send: Send) -> Reply:
        if (ahead := self._steps.next_effect()) is None:
            try:
                return self._send(step, call, send)
            except _NotNoted as refused:
                no_room = refused.error
            if self._steps.took_effect():
                raise self._own_lack_of_room()
        reply = self._send(step, call._replace(mode=Mode.READ), send)
        if not reply.needs_to_write:
            return reply
        if ahead is not None:
            raise self._mismatch(step, self._steps.steps[ahead])
        raise self._not_noted(no_room)

    def _mismatch(self, step: Step, noted: Step) -> Diverged:
        if old_steps.meaning(self._values, noted)[:3] == old_steps.meaning(self._values, step)[:3]:
            more = ", or another object or variables," * step.is_function
            return _diverged(f"called {step} with other arguments{more} than before")
        return _diverged(f"called {step} where it had called {noted}")

    def _not_noted(self, error: DiskError) -> DiskError | NoRoom:
        """The method gets the error, unless that could leave it unfinished or a dead letter."""
        if self._pending.intent.mode == Mode.DELIVER or self._steps.took_effect():
            return self._own_lack_of_room()
        self.lacks_room = (self._journal.path,)
        return error

    def _ask_again(self, old: Step, answer: Answer, new: Step, call: Call, send: Send) -> Reply:
        """For a step whose answer could not be stored."""
        later = self._steps.next_effect()
        if old.may_have_effect:
            reply = _attempt(send, call._replace(id=old.id, since=old.since), None)
        elif later is None:
            self._steps.place -= 1  # Before the old one, so that a later rerun meets it first.
            return self._ask_anew(new, call, send)
        else:
            reply = _attempt(send, call._replace(id=new.id, mode=Mode.READ), None)
        if later is not None and answer.data not in (_digest(reply), self._answer(reply).data):
            raise _diverged(f"got another answer from {old}, which could not be stored")
        return reply

    def _send(self, step: Step, call: Call, send: Send) -> Reply:
        """Make the call as the next step: note it, sync, send it, and note its answer."""
        at, is_noted = self._steps.place, call.since is not None

        def before_sending(seq: int) -> None:
            nonlocal step, is_noted
            if not is_noted or seq < step.since:  # An older copy may have replaced that log.
                step = step._replace(since=seq)
                if error := self._note(at, step, sync=True):
                    raise self._own_lack_of_room() if is_noted else _NotNoted(error)
                is_noted = True

        call = call._replace(id=step.id, attempt=self.attempt_at(step.id))
        try:
            reply = _attempt(send, call, None if call.mode == Mode.READ else before_sending)
        except _NotNoted:
            del self._steps.steps[at]
            raise
        if reply.needs_to_write:
            return reply
        reply = self._note_reply(at, step, call, send, reply)
        self._steps.place = at + 1
        return reply

    def _note_reply(self, at: int, step: Step, call: Call, send: Send, reply: Reply) -> Reply:
        """Returns it as a rerun will get it. Raises `NoRoom` if the outer call must wait."""
        if reply.lacks_room:
            may_have_effect = step.took_effect or reply.took_effect is not False
            if may_have_effect or self._steps.took_effect(apart_from=step.id):
                resend = call._replace(since=step.since, reached=step.reached)
                raise _wait_for_room(send, resend, reply)
            self.lacks_room = reply.lacks_room
            if self._pending.intent.mode == Mode.DELIVER:
                self._note(at, step._replace(answer=Answer(False, "unheard", None)))
                raise NoRoom(reply.lacks_room, tuple)
        answer = self._answer(reply, step)
        self._note(at, step._replace(ended=self._steps.next_number, answer=answer))
        return reply if answer.data is reply.value else self._as_stored(reply)

    def _as_stored(self, reply: Reply) -> Reply:
        return reply._replace(value=arguments.as_stored(self._values, reply.value))

    def _own_lack_of_room(self) -> NoRoom:
        def has_room() -> bool:
            with suppress(DiskError):
                self._journal.note(self._pending, sync=True)
                return self._journal.log.has_room(0)
            return False

        return NoRoom.here(self._journal.path, has_room)

    def _note(self, at: int, step: Step, sync: bool = False) -> DiskError | None:
        try:
            with self._journal.lock:
                self._journal.note(self._pending, self._pending.put(at, step), sync=sync)
        except DiskError as error:
            return error
        return None

    def _give_again(self, step: Step, send: Send) -> Reply | None:
        """What the step gave before, if that was stored."""
        answer = step.answer
        assert answer is not None
        if step.is_open and step.path and answer.kind != "unheard" and self._pending.intent.attempt:
            reply = _attempt(send, _question(step), None)  # It may have been finished by hand.
            if reply.took_effect and reply.failure is None:
                return self._as_stored(reply)
        with suppress(ValueError):  # Its class may not be loaded in this process.
            if answer.kind == "value":
                return Reply(0, self._values.decode(answer.data))
            if answer.kind == "error":
                error = self._values.decode_error(answer.data)
                if isinstance(error, DiskError) and answer.took_effect is False:
                    self.lacks_room = (moves.present_path(step.path),)  # It is no bug now either.
                return Reply(0, None, codec.Failure.of(error))
        return None

    def _answer(self, reply: Reply, step: Step | None = None) -> Answer:
        """What an earlier attempt at the step did stands, whatever came of this one."""
        if reply.needs_to_write:
            return Answer(False, "unstored", None)
        took_effect = (step is not None and step.took_effect) or reply.took_effect
        is_final = reply.failure is None  # Whether a failure is, its target knows best.
        with suppress(TypeError):
            if reply.failure is None:
                return Answer(took_effect, "value", self._values.tag(reply.value, unshared=True))
            return Answer(took_effect, "error", self._values.tag_error(reply.exception()), is_final)
        return Answer(took_effect, "unstored", _digest(reply), is_final)


class _NotNoted(Interruption):
    """A step could not be noted, so it was not sent."""

    def __init__(self, error: DiskError) -> None:
        self.error = error


def _wait_for_room(send: Send, resend: Call, reply: Reply) -> NoRoom:
    """Only the step is sent again meanwhile, so the method's side effects are not repeated."""

    def who_lacks_it() -> tuple[str, ...]:
        try:
            return send(resend, None).lacks_room
        except Deadlock:  # Its target does the same to this server, which will now let it in.
            return reply.lacks_room
        except (SupervisorError, TypeError):  # The rerun will meet that too.
            return ()

    return NoRoom(reply.lacks_room, who_lacks_it)


def _question(step: Step) -> Call:
    return Call(step.id, step.method, (), {}, step.since, mode=Mode.LOOK_UP, reached=step.reached)


def _attempt(send: Send, call: Call, before_sending: Callable[[int], None] | None) -> Reply:
    """An error on the way there is an answer too."""
    try:
        return send(call, before_sending)
    except Exception as error:
        reply = Reply.of_error(error)
        return reply._replace(took_effect=False) if call.mode == Mode.READ else reply


def _way_home(step: Step) -> Send | None:
    if step.directory or context.link_to is None:
        return None
    return partial(context.link_to(moves.present_path(step.path)).send_from, context.runtime)


def _digest(reply: Reply) -> str:
    return paths.digest(spell((reply.value, reply.failure and reply.failure.summary)))


def _diverged(how: str) -> Diverged:
    return Diverged(f"a rerun {how}: {_SAME_EACH_TIME}")
