"""Decide at which values one alarm is raised and cleared.

Any value may raise it, whatever its time. Only values that came after the last one beyond the
threshold, and are no older than the newest such value, may clear it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from streamnb.config import AlarmConfig
from streamnb.readings.block import NEVER, Bits, Mask, State, Times, Why
from streamnb.readings.times import SKEW

CLEAR, UNCONFIRMED, CONFIRMED = range(3)
"""An alarm's stages. A slow instrument's deviation is a warning until enough values confirm it."""


class Findings(NamedTuple):
    """What a block holds for the alarms. The first five are (n, sensors), the rest (n,)."""

    why: Bits
    near: Bits
    """The thresholds whose deadband holds a value."""
    valid: Mask
    late: Mask
    slow: Mask
    """It deviates, and its sensor is read so seldom that the alarm would be days in coming."""
    stamped: Times
    """As the logger gave it."""
    believed: Times
    received: Times


class Succession(NamedTuple):
    """Successive values that all speak for a change."""

    length: int
    earliest: int
    latest: int

    def extended(self, time: int) -> Succession:
        return Succession(self.length + 1, min(self.earliest, time), max(self.latest, time))


class Debounce:
    """Runs towards raising are counted three ways: among all values, the `late` ones and the
    `timely` ones. So a backlog and the live readings cannot break each other's run.
    """

    def __init__(self, state: State | None = None) -> None:
        self.runs = {way: Succession(*run) for way, run in state["runs"].items()} if state else {}
        self.holder: int = state["holder"] if state else NEVER
        """The time on the newest value beyond the threshold."""
        self.not_after: int = state["not_after"] if state else NEVER
        """The latest that it can really have been measured."""

    def state(self) -> State:
        runs = {way: list(run) for way, run in self.runs.items()}
        return {"runs": runs, "holder": self.holder, "not_after": self.not_after}

    def flips(
        self, findings: Findings, column: int, bit: int, stage: int, delays: AlarmConfig
    ) -> Iterator[tuple[int, int]]:
        """The rows at which the alarm for one sensor's `bit` leaves its `stage`, and the next."""
        why, runs = findings.why[:, column], self.runs
        beyond = why & bit > 0
        counted = why & Why.JUDGED > 0 if bit == Why.DEVIATES else findings.valid[:, column]
        (rows,) = (counted | beyond).nonzero()
        by_value = beyond, findings.near[:, column] & bit > 0, findings.late[:, column]
        columns = (
            *by_value,
            findings.slow[:, column],
            findings.stamped,
            findings.believed,
            findings.received,
        )
        on_readings = delays.on_readings if bit == Why.DEVIATES else 1
        for row, bad, near, late, slow, stamped, time, received in zip(
            rows.tolist(), *(each[rows].tolist() for each in columns), strict=True
        ):
            if not (bad or stage or runs):
                continue
            active, before = stage == CONFIRMED, stage
            # A time that is still in the future cannot hold an alarm against the present.
            newer = (
                stamped >= self.holder or self.not_after <= stamped <= received + SKEW < self.holder
            )
            if bad and (newer or not (stage or runs)):
                self.holder, self.not_after = stamped, min(time, received)
            ways, flip = ("all", "late" if late else "timely"), False
            if active and (bad or (newer and near)):
                runs.clear()
            elif active and newer:
                flip = self._count("all", time, delays.off_readings, delays.off_delay)
            elif bad:
                # A frozen clock cannot time a delay, and must not wait for ever.
                frozen = "all" in runs and runs["all"].latest == time
                delay = 0 if frozen else delays.on_delay
                flip = sum(self._count(way, time, on_readings, delay) for way in ways) > 0
            elif not active:
                for way in ways:
                    runs.pop(way, None)
            if flip:
                stage = CLEAR if active else CONFIRMED
                runs.clear()
            elif bad and slow and bit == Why.DEVIATES and not active:
                stage = UNCONFIRMED
            elif stage == UNCONFIRMED and newer and not bad:
                stage = CLEAR
            if stage != before:
                yield row, stage

    def _count(self, way: str, time: int, length: int, delay: int) -> bool:
        run = self.runs[way] = self.runs.get(way, Succession(0, time, time)).extended(time)
        return run.length >= length and run.latest - run.earliest >= delay
