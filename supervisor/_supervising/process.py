"""One child's OS process, as its supervisor sees it."""

import os
import signal
from contextlib import suppress
from multiprocessing.process import BaseProcess

from supervisor._core import codec
from supervisor._core.messages import Exit, Ready, Waiting
from supervisor._os import system
from supervisor._os.channel import Channel, Signal
from supervisor._os.deadline import Deadline
from supervisor._os.heartbeat import Heartbeat, Heartbeats
from supervisor._os.mailbox import LOST, Mailbox
from supervisor._os.stall import Stall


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

    def has_ended(self) -> bool:
        return self._fork.exitcode is not None

    def post(self, what: Signal, mailbox: Mailbox | None = None) -> bool:
        """Send a signal, and from now on expect progress. False if the channel is full."""
        if self.is_idle:
            self.heartbeat.expect_work()
            self._seen = None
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

    def kill(self, why: str, *, blameless: bool = False) -> None:
        reason = f"killed by its supervisor: {why}"
        self._exit = self._exit or Exit(reason, killed=blameless, hung=not blameless)
        self.is_being_killed = True
        self.signal(signal.SIGKILL)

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
