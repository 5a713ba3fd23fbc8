"""Servers that get stuck, each in its own way."""

import ctypes
import os
import signal
import time

from supervisor._os import stacks
from tests.servers import Rogue, note


class Stuck(Rogue):
    def read_in_c(self, diary, fifo):
        """It holds the GIL, and would not try again after EINTR."""
        fd, buffer = os.open(fifo, os.O_RDWR), ctypes.create_string_buffer(1)
        read = ctypes.PyDLL(None).read
        note(diary, "begun")
        return read(fd, buffer, 1)

    def sleep_in_c(self, diary):
        ctypes.PyDLL(None).sleep(600)
        note(diary, "went on")

    def sleep_deaf(self, diary):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        time.sleep(600)

    def drop_handlers(self, diary):
        for number in stacks.ASK, stacks.FORCE:
            signal.signal(number, signal.SIG_DFL)
        return self.add_when(diary)
