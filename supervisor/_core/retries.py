"""What `@retried` says: whether a failed delivery is tried again, and how soon."""

from typing import NamedTuple

from supervisor.errors import Refusal

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 3600.0

Errors = type[Exception] | tuple[type[Exception], ...]


class Retries(NamedTuple):
    times: int
    on: Errors

    def covers(self, error: BaseException) -> bool:
        return isinstance(error, self.on) and not isinstance(error, Refusal)

    def pause_after(self, tries: int) -> float | None:
        """None after the last."""
        doublings = min(tries - 1, 32)  # Or a float would overflow.
        return min(_FIRST_PAUSE * 2.0**doublings, _LONGEST_PAUSE) if tries < self.times else None


def read(times: object, on: Errors) -> Retries:
    """From the arguments of `@retried`."""
    if isinstance(times, bool) or not isinstance(times, int):
        raise TypeError(
            f"times is a whole number, not {times!r:.80}: write @retried(), or "
            "@retried(times=5, on=OSError)"
        )
    if times < 1:
        raise ValueError(f"times counts all tries, so it is 1 or more, not {times}")
    for cls in on if isinstance(on, tuple) and on else [on]:
        if not (isinstance(cls, type) and issubclass(cls, Exception)):
            raise TypeError(
                f"on is an exception class or a tuple of them, not {on!r:.80}: write "
                "on=OSError, or on=(OSError, ValueError)"
            )
        if issubclass(cls, Refusal):
            raise TypeError(f"a Refusal is never retried: leave {cls.__name__} out of on=")
    return Retries(times, on)
