"""Decide at which values one alarm is raised and cleared.

Any value may raise it, whatever its time. Only values that came after the last one beyond the
threshold, and are no older than the newest such value, may clear it.
"""

from typing import Final

from streamnb.config import AlarmConfig
from streamnb.readings.block import State
from streamnb.station.clock import Holder
from streamnb.station.reading import Value

# An alarm's stages. A slow instrument's deviation is a warning until enough values confirm it.
CLEAR: Final = 0
UNCONFIRMED: Final = 1
CONFIRMED: Final = 2

# What a value says, together with those before it.
_NOTHING_NEW: Final = 0
_SUSPECT: Final = 1
_LASTING: Final = 2
_GOOD: Final = 3
_RECOVERED: Final = 4

_NEXT_STAGE: Final[dict[tuple[int, int], int]] = {
    (CLEAR, _SUSPECT): UNCONFIRMED,
    (CLEAR, _LASTING): CONFIRMED,
    (UNCONFIRMED, _LASTING): CONFIRMED,
    (UNCONFIRMED, _GOOD): CLEAR,
    (CONFIRMED, _RECOVERED): CLEAR,
}


class Run:
    """Successive values that all speak for a change."""

    def __init__(self, length: int, earliest: int, latest: int) -> None:
        self.length, self.earliest, self.latest = length, earliest, latest

    def update(self, time: int) -> None:
        self.length += 1
        self.earliest, self.latest = min(self.earliest, time), max(self.latest, time)


class Debounce:
    """Runs towards raising are counted three ways: among `all` values, the `late` ones and the
    `timely` ones. So a backlog and the live readings cannot break each other's run.
    """

    def __init__(self, delays: AlarmConfig, on_readings: int) -> None:
        self._on_readings = on_readings
        self._on_delay: int = delays.on_delay
        self._off_readings: int = delays.off_readings
        self._off_delay: int = delays.off_delay
        self.runs: dict[str, Run] = {}
        self.holder = Holder()

    def state(self) -> State:
        runs = {way: [run.length, run.earliest, run.latest] for way, run in self.runs.items()}
        return {"runs": runs, "holder": self.holder.stamped, "not_after": self.holder.not_after}

    def restore(self, state: State) -> None:
        self.runs = {way: Run(*run) for way, run in state["runs"].items()}
        self.holder = Holder(state["holder"], state["not_after"])

    def update(self, stage: int, value: Value, beyond: bool, near: bool, slow: bool) -> int:
        """The stage after a value that is `beyond` the threshold or not, or only `near` it."""
        newer = self.holder.gives_way_to(value)
        if beyond and (newer or not (stage or self.runs)):
            self.holder.take(value)
        if stage == CONFIRMED:
            said = self._towards_clearing(value, beyond or (newer and near), newer)
        elif beyond:
            said = self._towards_raising(value, slow)
        else:
            self.runs.pop("all", None)
            self.runs.pop(_way_of(value), None)
            said = _GOOD if newer else _NOTHING_NEW
        if said in (_LASTING, _RECOVERED):
            self.runs.clear()
        return _NEXT_STAGE.get((stage, said), stage)

    def _towards_clearing(self, value: Value, holds: bool, newer: bool) -> int:
        if holds:
            self.runs.clear()
        elif newer and self._count("all", value.time, self._off_readings, self._off_delay):
            return _RECOVERED
        return _NOTHING_NEW

    def _towards_raising(self, value: Value, slow: bool) -> int:
        # Values of one time cannot time a delay, and must not wait for ever.
        again = "all" in self.runs and self.runs["all"].latest == value.time
        delay = 0 if again else self._on_delay
        among_all = self._count("all", value.time, self._on_readings, delay)
        if self._count(_way_of(value), value.time, self._on_readings, delay) or among_all:
            return _LASTING
        return _SUSPECT if slow else _NOTHING_NEW

    def _count(self, way: str, time: int, length: int, delay: int) -> bool:
        run = self.runs.setdefault(way, Run(0, time, time))
        run.update(time)
        return run.length >= length and run.latest - run.earliest >= delay


def _way_of(value: Value) -> str:
    return "late" if value.late else "timely"
