"""One child's OS process, as its supervisor sees it."""

import os
import signal
from contextlib import suppress
from io import FileIO
from multiprocessing.process import BaseProcess

from supervisor._core import codec
from supervisor._core.messages import Exit, Ready, Waiting
from supervisor._os import clock, stacks, system
from supervisor._os.channel import Channel, Signal
from supervisor._os.deadline import Deadline
from supervisor._os.heartbeat import SNAPSHOT, Heartbeat, Heartbeats
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._os.stall import Stall

_LAST_WORDS = 0.5  # How long a child that is killed for its time may take to write its stack.


class Process:
    def __init__(
        self,
        fork: BaseProcess,
        channel: Channel,
        death_pipe: int,
        heartbeat: Heartbeat,
        heartbeats: Heartbeats,
    ) -> None:
        self.pid = heartbeat.pid = fork.pid or 0
        self.channel, self.heartbeat = channel, heartbeat
        self.ready = self.is_being_killed = False
        self.waiting = Waiting(None)
        self.stop_by: Deadline | None = None
        self._fork, self._heartbeats = fork, heartbeats
        self._death_pipe = death_pipe  # While it is open, the child knows that its parent lives.
        self._exit: Exit | None = None
        self._owes_stop = False
        self._seen: bytes | None = None
        self._stall: Stall | None = None
        self._unchanged = Deadline()
        self._step, self._step_began = 0, 0.0
        self._last_stack: FileIO | None = None
        self._last_words: Stall | None = None
        # The child does so too, but if it is frozen before that and orphaned, the kernel must
        # hang it up.
        with suppress(OSError):
            os.setpgid(self.pid, self.pid)

    @property
    def is_idle(self) -> bool:
        return self.heartbeat.is_idle

    @property
    def waiting_for(self) -> str | None:
        return self.waiting.path

    @property
    def running_method(self) -> str:
        """Empty between calls."""
        heartbeat, task = self.heartbeat, self.heartbeat.task
        is_in_call = heartbeat.step > 0 and task and not task.startswith(SNAPSHOT)
        return heartbeat.method if is_in_call else ""

    def has_ended(self) -> bool:
        return self._fork.exitcode is not None

    def post(self, what: Signal, mailbox: Mailbox | None = None) -> bool:
        """Send a signal, and from now on expect progress. False if the channel is full."""
        if self.is_idle:
            self.heartbeat.expect_work()
            self._seen, self._step = None, 0
        elif what is Signal.NUDGE:
            return True
        try:
            self.channel.post(what, mailbox)
        except OSError:
            return False
        return True

    def post_stop(self, *, again: bool = False) -> None:
        """With `again`, only if the channel was full the last time."""
        if self._owes_stop or not again:
            self._owes_stop = not self.post(Signal.STOP)

    def read_reports(self) -> bool:
        """Take in what the child has said. False means that it will say no more."""
        try:
            while (message := self.channel.receive()) is not None:
                match codec.loads(message):
                    case Ready():
                        self.ready = True
                    case Waiting() as waiting:
                        self.waiting = waiting
                    case Exit() as exit:
                        self._exit = exit
        except LOST:
            return False
        return True

    def unchanged_for(self) -> float:
        """How long its heartbeat has stood: a hang if it has work, and otherwise a rest."""
        if (now := self.heartbeat.reading()) != self._seen:
            self._seen, self._unchanged, self._stall = now, Deadline(), None
        return self._unchanged.elapsed()

    def busy_for(self) -> float:
        """How long it has been at its present call or other work. Ask in every tick."""
        if (step := self.heartbeat.step) != self._step:
            self._step, self._step_began = step, clock.monotonic()
        return clock.monotonic() - self._step_began

    def stall(self) -> Stall | None:
        """What it has done since it last made progress, if it has work. Ask in every tick."""
        seen = self._seen
        self.unchanged_for()
        if self._seen is not seen or self.is_idle:
            return None
        self._stall = self._stall or Stall(self.pid)
        return self._stall.look()

    def signal(self, number: int) -> None:
        if not self.has_ended():
            system.kill(self.pid, number)

    def ask_for_stack(self, number: int) -> bool:
        """By one of the signals of `stacks`. False if it would not answer, or would die of it."""
        can_answer = (
            stacks.is_offered(self.pid, self.heartbeat.stack_fd)
            and system.catches(self.pid, number)
            and system.scheduling(self.pid)[0] != "stopped"
        )
        if can_answer:
            self.signal(number)
        return can_answer

    def kill(self, why: str, *, blameless: bool = False) -> None:
        self._condemn(why, blameless)
        self.signal(signal.SIGKILL)

    def kill_for_time(self, why: str) -> None:
        """It writes its stack as it dies. Call `finish_off` in every tick from now on."""
        if self.is_being_killed:
            return
        self._condemn(why, blameless=False)
        if file := stacks.open_file(self.pid, self.heartbeat.stack_fd):
            self._last_stack = file
            file.truncate(0)
            if self.ask_for_stack(stacks.LAST):
                self._last_words = Stall(self.pid)
        self.finish_off()

    def finish_off(self) -> None:
        """The child's own code may have blocked the signal that was to end it."""
        if self._last_words is None or self._last_words.look().seconds >= _LAST_WORDS:
            self.signal(signal.SIGKILL)

    def last_stack(self) -> list[stacks.Frame]:
        """Once it has ended: where it was, if it was killed for its time."""
        if self._last_stack is None:
            return []
        with self._last_stack as file:
            return stacks.read(file)[0]

    def _condemn(self, why: str, blameless: bool) -> None:
        reason = f"killed by its supervisor: {why}"
        self._exit = self._exit or Exit(reason, killed=blameless, hung=not blameless)
        self.is_being_killed = True

    def reap(self) -> Exit:
        """Once it has ended or been killed: end its subprocesses, free it, and say how it went."""
        system.kill(self.pid, group=True)
        self._fork.join()
        code = self._fork.exitcode or 0
        self._fork.close()
        self.channel.close()
        os.close(self._death_pipe)
        self._heartbeats.give_back(self.heartbeat)
        if self._exit:
            return self._exit
        if code >= 0:
            return Exit(f"exited with code {code}", clean=code == 0)
        from_outside = -code in (signal.SIGKILL, signal.SIGTERM)
        return Exit(f"killed by {_signal_name(-code)}", killed=from_outside)


def _signal_name(number: int) -> str:
    with suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"
