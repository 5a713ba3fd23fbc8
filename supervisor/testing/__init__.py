"""Fault injection for pytest. `plugin` has the fixtures, and `faults` what they can do."""

CRASH_POINTS = (
    "before_handle",
    "before_append",
    "mid_append",
    "before_sync",
    "after_sync",
    "mid_reply",
)

INNER_CRASH_POINTS = ("before_inner_call", "after_inner_call")
DELIVERY_CRASH_POINTS = ("before_delivery", "after_delivery")
LETTER_CRASH_POINTS = ("before_letter", "before_resume")
