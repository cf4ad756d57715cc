"""Stored readings with their verdicts: fixed-width rows that join end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.readings.block import BACKLOG, LEAP, LIVE, Block, Judgement, Mask, Times, Timing, Why
from streamnb.readings.units import DAY, HOUR, YEAR
from streamnb.station import Verdicts, scan_times

HEAD = np.dtype(
    [
        ("time", "<i8"),
        ("believed", "<i8"),
        ("clock", "<i8"),
        ("received", "<i8"),
        ("p_alert", "<f8"),
        ("label", "i1"),
        ("status", "i1"),
        ("alarm", "?"),
        ("order", "u1"),
        ("seq", "<i8"),  # its number, in order of arrival
        ("thinned", "u1"),  # how far the readings around it have been
        ("partial", "?"),  # it is kept for only some of its values, such as a day's highest
    ]
)
"""One for each reading. It is stored apart from the cells, so that searches by time are quick."""
CELL = np.dtype(
    [("value", "<f8"), ("expected", "<f8"), ("sigma", "<f4"), ("why", "<u4"), ("change", "<f4")]
)
"""One for each sensor of each reading."""
_LATE_BUT_LIVE = 3
"""A head's `order` is its lane, or this. Format 1 had 0 and 1, for `late`."""
_LANES = np.array([LIVE, BACKLOG, LEAP, LIVE], np.int8)
_LATE = np.array([False, True, False, True])
"""What each `order` stands for."""
ABSENT = np.array((np.nan, np.nan, np.nan, 0, np.nan), CELL)

WHOLE, HOURLY, DAILY = range(3)
"""How far readings are thinned."""
THINNED_NAMES = ("", "hourly", "daily")
PERIODS = {HOURLY: HOUR, DAILY: DAY}

Column = tuple[str, str, str | None]
"""A sensor's name, kind and unit. Values stored under another of any of them are not its own."""


def columns_of(config: StationConfig) -> list[Column]:
    return [(name, sensor.kind, sensor.unit) for name, sensor in config.sensors.items()]


def dated(head: NDArray[Any]) -> Times:
    """The times by which labels and exports find readings: their own, unless a year or more off."""
    return np.where(np.abs(head["time"] - head["believed"]) > YEAR, head["believed"], head["time"])


def scanned(head: NDArray[Any]) -> Times:
    """The times by which formulas join readings."""
    return np.asarray(scan_times(head["time"], head["believed"], head["received"]))


def inside(head: NDArray[Any], start: int, stop: int) -> Mask:
    times = dated(head)
    return (times >= start) & (times < stop)


def stacked(tables: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Joined as bytes, since np.concatenate would copy them field by field."""
    dtype = tables[0].dtype
    return np.concatenate([table.view(f"V{dtype.itemsize}") for table in tables]).view(dtype)


class Records(NamedTuple):
    head: NDArray[Any]
    body: NDArray[Any]
    extras: NDArray[np.object_]

    @classmethod
    def of(cls, block: Block, verdicts: Verdicts, received: int, seq: int) -> Records:
        """`block` is as it arrived, to be screened and derived anew under another config.

        A derived value is kept only as part of its verdict.
        """
        head, body = np.zeros(len(block.time), HEAD), np.empty(block.values.shape, CELL)
        head["seq"] = np.arange(seq, seq + len(head))
        head["time"], head["label"], head["received"] = block.time, block.label, received
        head["believed"], head["clock"], lane = verdicts.timing
        head["order"] = np.where(verdicts.late & (lane == LIVE), _LATE_BUT_LIVE, lane)
        head["status"], head["p_alert"] = verdicts.status, verdicts.p_alert
        head["alarm"] = verdicts.alarm
        body["value"] = np.where(verdicts.why & Why.DERIVED, verdicts.block.values, block.values)
        body["expected"], body["change"] = verdicts.expected, verdicts.change
        body["sigma"], body["why"] = verdicts.sigma, verdicts.why
        return cls(head, body, block.extras)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        if len(parts) == 1:
            return parts[0]
        heads, bodies, extras = zip(*parts, strict=True)
        return cls(stacked(heads), stacked(bodies), np.concatenate(extras))

    def take(self, rows: Any) -> Records:
        return Records._make(column[rows] for column in self)

    @property
    def end(self) -> int:
        """One past the last one's number."""
        return int(self.head["seq"][-1]) + 1

    @property
    def block(self) -> Block:
        """The readings as they arrived."""
        time = self.head["time"].copy()
        values = np.where(self.body["why"] & Why.DERIVED, np.nan, self.body["value"])
        conflict = self.body["why"] & Why.CONFLICT > 0
        # Extremes are no fair sample, and would teach too wide a band.
        untaught = np.broadcast_to(self.head["partial"][:, None], values.shape)
        return Block(time, values, self.head["label"], self.extras, conflict, untaught)

    @property
    def timing(self) -> Timing:
        head = self.head
        return Timing(head["believed"].copy(), head["clock"].copy(), _LANES[head["order"]])

    @property
    def judgement(self) -> Judgement:
        head, body = self.head, self.body
        change, rate = body["change"].astype(float), np.full(body.shape, np.nan)  # it is not kept
        each = body["expected"], body["sigma"].astype(float), body["why"], change, rate
        return Judgement(head["status"], head["p_alert"], *each)

    def verdicts(self, config: StationConfig) -> Verdicts:
        status, p_alert, expected, sigma, why, change, _ = self.judgement
        overall = _LATE[self.head["order"]], status, p_alert, self.head["alarm"]
        block = self.block._replace(values=self.body["value"].copy())
        return Verdicts(config, block, self.timing, *overall, expected, sigma, why, change, [], [])
