"""Keeps a directory's tree open for a program, through any number of root supervisors."""

import threading
from contextlib import suppress
from copy import copy
from io import FileIO

from supervisor._calling import launch as hold
from supervisor._calling.launch import Hold
from supervisor._core import policy
from supervisor._core.spec import Settings, Spec
from supervisor._os.mailbox import RESTARTING
from supervisor._store import lease as members
from supervisor.errors import NotRunning, SupervisorError


class Tenancy:
    def __init__(self, spec: Spec, settings: Settings) -> None:
        self.spec, self.settings = spec, settings
        self.lock = threading.RLock()
        self.ended: SupervisorError | None = None  # Why no root may be launched.
        self.closed = False
        self._hold: Hold | None = None
        self._membership: FileIO | None = None  # Locked. A fork closes it.
        self._notices: FileIO | None = None  # The same file, unlocked. A fork keeps it.

    def root(self, fresh: bool = False) -> Hold:
        """A root that is not known to be over, joined or launched if need be."""
        with self.lock:
            if self.ended is None and (self._hold is None or self._hold.is_over()):
                self._move_on(fresh)
            if self.ended is not None:
                raise copy(self.ended)
            assert self._hold is not None
            return self._hold

    def relaunch(self) -> bool:
        """Wait for the root's end and launch the next. False if another program was quicker."""
        with self.lock:
            if self.closed:
                raise copy(self.ended or NotRunning())
            self.ended = None
            self._release()
            if self._dismissal():
                self._leave()
            return self._take(fresh=False, launch_after=0).launched is not None

    def close(self) -> None:
        with self.lock:
            self.closed, self.ended = True, NotRunning("this program has closed the tree")
            was_member = self._leave()
            if was_member and (self._hold is None or self._hold.is_over()):
                # A later root may have lived on for this program's sake, and must be seen off.
                self._release()
                with suppress(SupervisorError):
                    self._hold = hold.join(self.settings)
            self._release()

    def after_fork(self) -> None:
        self.lock = threading.RLock()
        if self._hold is not None:
            self._hold.disown()
        self._hold = self._membership = None

    def _move_on(self, fresh: bool) -> None:
        farewell = self._hold.farewell if self._hold else None
        self._release()
        self.ended = farewell if isinstance(farewell, SupervisorError) else self._dismissal()
        if self.ended is None:
            # Whoever restarts the tree wants their own code in it, so let them launch.
            self._take(fresh, policy.patience(self.settings.timeout) * (farewell == RESTARTING))
            self.ended = self._dismissal()  # A root may have come and been stopped meanwhile.
        if self.ended is not None:
            self._leave()
            self._release()

    def _dismissal(self) -> NotRunning | None:
        return None if self._notices is None else members.dismissal(self._notices)

    def _take(self, fresh: bool, launch_after: float) -> Hold:
        root = self._hold = hold.take(self.spec, self.settings, fresh, launch_after)
        self.settings = root.settings
        if root.keeps_alive and self._membership is None and not self._dismissal():
            self._leave()
            self._notices = members.open_file(self.settings.directory)
            self._membership = hold.not_inherited(members.open_file, self.settings.directory)
            for _ in range(100):  # The root has it locked for a moment, when it counts members.
                if members.try_lock(self._membership):
                    break
                hold.pause(0.001)
        return root

    def _leave(self) -> bool:
        was_member = self._membership is not None
        if self._membership is not None:
            members.unlock(self._membership)
        for file in filter(None, [self._membership, self._notices]):
            file.close()
        self._membership = self._notices = None
        return was_member

    def _release(self) -> None:
        root, self._hold = self._hold, None
        if root is not None:
            root.release()
