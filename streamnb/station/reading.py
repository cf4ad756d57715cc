"""One reading on its way through a station. Each step writes what it finds on it."""

from math import nan
from typing import Final

from streamnb.readings.block import LIVE, UNKNOWN, Why

ACTION: Final = Why.HIGH | Why.LOW | Why.RATE
WARNING: Final = Why.WARN_HIGH | Why.WARN_LOW
_NO_EVIDENCE: Final = Why.NO_VALUE | Why.OUT_OF_RANGE | Why.MISSING_INPUT | Why.UNDEFINED


class Value:
    """What one sensor read, or what its formula gave."""

    def __init__(self, column: int, number: float, why: int, stamped: int, received: int) -> None:
        self.column = column
        self.number = number
        """NaN if there is none. With Why.MISSING_INPUT, it rests on an input's last known value."""
        self.why = why
        self.near = 0
        """The bits of the thresholds whose deadband holds it."""
        self.expected = nan
        self.sigma = nan

        self.stamped = stamped
        """Its time, as the logger gave it."""
        self.time = stamped
        """Its time, as the station believes it."""
        self.received = received
        """When it came, by the gateway's clock."""
        self.late = False
        """Whether a newer value of its sensor came first."""
        self.current = True
        """Whether it tells how the sensor stands now, which one from a backlog does not."""
        self.wrong_clock = False

        self.in_verdict = True
        """A reading may bring several values of a formula, but its verdict has room for one."""
        self.waits = False
        """Whether it only holds the place of a result for which an input is still due."""
        self.revises = False
        """Whether its formula has given a result for this scan before."""
        self.counts = True
        """Whether it is one more value of its sensor, and not only a better one."""
        self.former: Value | None = None
        """The good result that it revises, if any."""

    def is_evidence(self) -> bool:
        return not self.why & _NO_EVIDENCE

    def shown(self) -> float:
        """A number that rests on an input's last known value is shown only if it breaks a limit."""
        if self.why & Why.MISSING_INPUT and not self.why & (ACTION | WARNING):
            return nan
        return self.number


class Reading:
    def __init__(self, row: int, stamped: int, received: int, label: int) -> None:
        self.row = row
        self.label = label
        """With none of its own, it takes that of a scan which it completes."""
        self.values: list[Value] = []
        self.stamped = stamped
        self.received = received

        self.time = stamped
        """With `clock` and `lane`: its part of a Timing."""
        self.clock = 0
        self.lane = LIVE
        self.scan = stamped
        """The time by which formulas join its values with others."""
        self.latest = stamped
        """The station's newest credible time, once it has taken this reading."""
        self.late = False
        self.gap = 0
        """The length of the hole in the station's readings that it reveals, if any."""
        self.reuses_time = False
        """Whether it has nothing but other values for a time that has had some."""

        self.status = UNKNOWN
        self.p_alert = nan
        self.alarm = False
