"""Keep a flood of one kind of event out of the log."""

import time
from collections import Counter

_WINDOW = 60.0
_MOST_OF_A_KIND = 20
_MOST = 600


class RateLimit:
    """Lets through so many events a minute of each kind, and so many in all."""

    def __init__(self) -> None:
        self._passed: Counter[object] = Counter()
        self._reset_at = 0.0

    def allows(self, *kind: object) -> bool:
        if time.monotonic() >= self._reset_at:
            self._passed, self._reset_at = Counter(), time.monotonic() + _WINDOW
        if self._passed[kind] >= _MOST_OF_A_KIND or self._passed[None] >= _MOST:
            return False
        self._passed.update((kind, None))
        return True
