"""Keeps a directory's tree open for one program, through any number of roots."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy

from supervisor._calling import connection, launch
from supervisor._calling.connection import Connection
from supervisor._calling.guest import NoRoot
from supervisor._calling.waiting import BLOCKING, complete
from supervisor._core import context, policy
from supervisor._core.messages import Boot
from supervisor._core.spec import Launch, Settings, Spec, mismatch
from supervisor._os import forks
from supervisor._os.channel import NoDescriptor
from supervisor._os.deadline import Deadline
from supervisor._store import root_lock
from supervisor._store.directory import check_in_place, check_owner, inode_of, is_in_place
from supervisor._store.lease import Lease
from supervisor.errors import NotRunning, StartError, SupervisorError

_MAX_LAUNCHES = 50


class Client:
    """Holds the lease, and a connection to whichever root runs under it."""

    def __init__(self, spec: Spec, settings: Settings, is_guest: bool = False) -> None:
        """A guest neither holds the tree open nor launches a root."""
        self.is_guest = is_guest
        self.spec, self.settings = spec, settings  # The tree's own, once it has been reached.
        self.ended: SupervisorError | None = None  # Why no root may be launched.
        self._launch: Launch | None = None
        self._lock = threading.RLock()
        self._closed = False
        self._lease: Lease | None = None
        self._root: Connection | None = None

    @property
    def is_in_child(self) -> bool:
        """Whether this process is one of the tree's children, or a fork of one."""
        return context.launch is not None and context.launch.settings.inode == self.settings.inode

    def root(self, fresh: bool = False) -> Connection:
        """A root that is not known to be gone, joined or launched if need be.

        A guest raises `NoRoot` if another program may yet launch one. With `fresh`, it does so
        only while the tree is open, and otherwise raises `NotRunning`.
        """
        return forks.holding(self._lock, lambda: self._reach(fresh))

    def root_at_hand(self) -> Connection | None:
        """The same, if that takes no waiting."""
        try:
            return self._usable_root() if self._lock.acquire(blocking=False) else None
        finally:
            try:  # noqa: SIM105  See `forks.holding`.
                self._lock.release()
            except RuntimeError:
                pass

    def check_may_restart(self) -> None:
        if self._closed:
            raise copy(self.ended or NotRunning())
        if self.is_guest:
            raise StartError(
                "a program that came by connect() has no code to restart the tree with"
            )
        check_in_place(self.settings)

    def restart(self, new: Launch, end_root: Callable[[Connection], object]) -> None:
        """Have the running root end, and allow no launch but this one from now on."""
        forks.holding(self._lock, lambda: self._restart(new, end_root))

    def is_open_already(self) -> bool:
        """Hold the lease, and tell whether its tree has had its first start."""
        forks.holding(self._lock, self._hold_lease)
        return self._lease is not None and self._lease.outline() is not None

    def stop(self) -> None:
        forks.holding(self._lock, self._stop)

    def close(self) -> None:
        self._closed = True
        forks.holding(self._lock, lambda: self._end(NotRunning("this program has closed the tree")))

    def after_fork(self) -> None:
        """The fork holds no lease until its first call, but can still see how this one ends."""
        self._lock = threading.RLock()
        if self._root is not None:
            self._root.disown()
        self._root = None

    def _usable_root(self) -> Connection | None:
        is_over = self.ended or (self._lease and self._lease.why_ended())
        return self._root if not is_over and self._root and self._root.is_open() else None

    def _reach(self, fresh: bool) -> Connection:
        for _ in range(_MAX_LAUNCHES):
            if root := self._usable_root():
                return root
            if self.ended is None and self._lease and (why := self._lease.why_ended()):
                self._end(why)
            if self.ended is not None:
                raise copy(self.ended)
            self._reconnect(fresh)
        raise StartError(f"each supervisor launched for {self.settings.directory} was killed")

    def _reconnect(self, fresh: bool) -> None:
        self._drop_root()
        if self.is_guest:
            return self._visit(fresh)
        # Only a newcomer's spec must match the running tree's. A copy of a session, as in another
        # process, is no newcomer, though its spec may be from before a deploy.
        is_new_lease = self._hold_lease()
        is_newcomer = fresh if self._launch is None else is_new_lease
        root = self._join() or self._launch_root(fresh)
        if root is None:
            return
        if root.welcome.ending and not is_in_place(root.welcome.launch.settings):
            root.await_end()  # It knew the directory by an earlier name.
            return self._drop_lease()
        if root.welcome.launch.settings.inode != self.settings.inode:
            return root.close()  # The directory was replaced just now.
        self._root, running = root, root.welcome.launch.spec.outline()
        if is_newcomer and (
            error := mismatch(self.settings.directory, running, self.spec.outline())
        ):
            self._end(error)
        else:
            self._adopt(root.welcome.launch)

    def _visit(self, fresh: bool) -> None:
        directory, has_met_tree = self.settings.directory, self.settings.inode is not None
        if has_met_tree:
            check_in_place(self.settings)
        check_owner(directory)
        if (lease := Lease.find(directory)) is None:
            error = NoRoot if has_met_tree and not fresh else NotRunning
            raise error(f"no tree is running in {directory}")
        lease.close()
        if (root := connection.join(directory, self.settings.timeout)) is None:
            raise NoRoot(f"the tree in {directory} has no root, and nobody has replaced it")
        if root.welcome.ending:
            return root.await_end()
        self._root = root
        self._adopt(root.welcome.launch)

    def _stop(self) -> None:
        directory, why = self.settings.directory, NotRunning("the tree was stopped")
        check_owner(directory)
        if self.ended or (self._lease and self._lease.why_ended()):
            return
        if self._lease and self._lease.is_locked:
            return self._lease.end(why)  # Closing waits for the root.
        if (self.settings.inode is None or is_in_place(self.settings)) and (
            lease := Lease.find(directory)
        ):
            lease.end(why)
            lease.close()
            root = None if self._is_inside() else connection.join(directory, self.settings.timeout)
            if root and root.welcome.lease_id == lease.id:
                root.await_end()

    def _hold_lease(self) -> bool:
        """Returns whether it is another lease than before."""
        old, directory = self._lease, self.settings.directory
        if self.settings.inode is not None:
            check_in_place(self.settings)
        if old and old.is_held:
            return False
        launch.prepare_directory(directory)
        self.settings = self.settings._replace(inode=self.settings.inode or inode_of(directory))
        if self._is_inside():
            return False
        self._lease = Lease.take(directory)
        if old:
            old.close()
        return old is None or old.id != self._lease.id

    def _drop_lease(self) -> None:
        lease, self._lease = self._lease, None
        if lease is not None:
            lease.close()

    def _is_inside(self) -> bool:
        """A process of the tree must not keep the tree open."""
        return self.is_in_child or root_lock.holder(self.settings.directory) == os.getsid(0)

    def _join(self) -> Connection | None:
        while root := connection.join(self.settings.directory, self.settings.timeout):
            is_of_old_lease = self._lease and root.welcome.lease_id != self._lease.id
            if not (root.welcome.ending and is_of_old_lease):
                return root
            root.await_end()
        return None

    def _launch_root(self, fresh: bool) -> Connection | None:
        lease = self._lease
        if lease is None:
            # A process of the tree whose root has died. It is about to be killed too, so wait for
            # that: an error now could be caught, and acted on, by the user's code.
            complete(BLOCKING.sleep(policy.patience(self.settings.timeout)))
            raise NotRunning("the tree that this process belongs to has ended")
        own = self._launch or launch.from_here(self.spec, self.settings)
        if lease.why_ended():
            return None
        if lease.allows(own.code_id):
            return launch.launch_root(Boot(own, lease.id, fresh))
        wait = Deadline(policy.patience(self.settings.timeout))
        while not wait.passed():
            if root := self._join():
                return root
            complete(BLOCKING.sleep(0.01))
        raise StartError(
            f"the tree in {self.settings.directory} was restarted with other code than this "
            "program has, and has lost its root: a program with that code must call first"
        )

    def _adopt(self, newer: Launch) -> None:
        if self._launch is None or self._lease is None or self._lease.allows(newer.code_id):
            self._launch, self.spec, self.settings = newer, newer.spec, newer.settings

    def _restart(self, new: Launch, end_root: Callable[[Connection], object]) -> None:
        self.check_may_restart()
        if self._lease and (why := self._lease.why_ended()):
            self._end(why)
        self.ended = None
        self._hold_lease()
        if self._lease:
            self._lease.allow_only(new.code_id)
            self._adopt(new)  # Now: if this is interrupted, no other program could launch it.
        if root := self._usable_root() or self._join():
            end_root(root)
            if self._lease is None:
                return  # A process of the tree: the root waits for it to stop.
            root.await_end()
        self._drop_root()
        self._adopt(new)

    def _drop_root(self) -> None:
        root, self._root = self._root, None
        if root is not None:
            root.is_open()
            self._adopt(root.welcome.launch)
            root.close()

    def _end(self, why: SupervisorError) -> None:
        """Let go. If the tree then ends, or was ending, return once it has."""
        self.ended, lease, self._lease = why, self._lease, None
        if lease is not None and lease.release():
            root = self._root if self._root and self._root.is_open() else None
            with suppress(SupervisorError, NoDescriptor):
                check_in_place(self.settings)
                # This program may have slept through the death of the root that it knew.
                root = root or connection.join(self.settings.directory, self.settings.timeout)
            if root is not None and root.welcome.lease_id == lease.id:
                root.await_end()
            elif root is None:  # It was killed, and so has not cleared up.
                lease.remove_beside()
        self._drop_root()
