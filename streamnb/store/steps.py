"""Long work, cut into steps between which the service goes on judging.

A piece of work is a generator that yields after each short step, and does so only where the store
is whole, since a commit may end there. What cannot be cut short, such as a refit, goes to another
thread. That is given only objects of its own, and never the store.
"""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import TIMEOUT_MAX
from typing import Any

type Steps[Result] = Generator[Future[Any] | None, None, Result]
"""It yields a Future if its next step must wait for that."""

type Chore = Callable[[float], object]
"""Goes on with some work, within a commit, until a deadline on the monotonic clock."""

_THREADS = ThreadPoolExecutor(2, "background")
"""One to learn on, and one so that a checkpoint need not wait for that."""


def in_background[Result](work: Callable[..., Result], *arguments: Any) -> Steps[Result]:
    future = _THREADS.submit(work, *arguments)
    while not future.done():
        yield future
    return future.result()


def advance(steps: Steps[Any], deadline: float) -> bool:
    """Take one step, and more until the deadline. True once there is none left."""
    for awaited in steps:
        if awaited:
            wait([awaited], min(max(deadline - time.monotonic(), 0), TIMEOUT_MAX))
        if time.monotonic() >= deadline:
            return False
    return True


class Lane:
    """A chore with one piece of work under way at a time, which `start` gives."""

    def __init__(self, start: Callable[[], Steps[None]]) -> None:
        self._start = start
        self._steps: Steps[None] | None = None

    @property
    def busy(self) -> bool:
        return self._steps is not None

    def __call__(self, deadline: float) -> None:
        self._steps = self._steps or self._start()
        if advance(self._steps, deadline):
            self.stop()

    def stop(self) -> None:
        self._steps = None
