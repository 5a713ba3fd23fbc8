"""The clocks. All that a tree's processes know of time comes through here.

Use these as `clock.now()`, and do not import them by name: tests put others in their place.
"""

import time
from collections.abc import Callable

monotonic: Callable[[], float] = time.monotonic  # The same in every process of the machine.
sleep: Callable[[float], None] = time.sleep
now: Callable[[], float] = time.time  # For timers and records. It may be set at any moment,
look_every = 1.0  # so one who waits for a timer looks at it this often.
skipped: Callable[[], float] = float  # How far a test has moved `now` on purpose.
