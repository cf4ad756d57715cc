"""Readings with their verdicts, as the store keeps them: fixed-width rows that join end to end."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.readings.block import BACKLOG, LEAP, LIVE, Block, Judgement, Mask, Times, Timing, Why
from streamnb.readings.units import YEAR
from streamnb.station import Verdicts
from streamnb.store.packing import seal, unseal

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
    ]
)
"""One for each reading. It is stored apart from the cells, so that searches by time are quick."""
CELL = np.dtype(
    [("value", "<f8"), ("expected", "<f8"), ("sigma", "<f4"), ("why", "<u4"), ("change", "<f4")]
)
"""One for each sensor of each reading."""
_NARROW_CELL = np.dtype([*CELL.descr[:3], ("why", "<u2")])
"""As format 1 wrote them. Rewriting them all would hold up an upgrade for no gain."""
_LATE_BUT_LIVE = 3
"""A head's `order` is its lane, or this. Format 1 had 0 and 1, for `late`."""
_LANES = np.array([LIVE, BACKLOG, LEAP, LIVE], np.int8)
_LATE = np.array([False, True, False, True])
"""What each `order` stands for."""
_ABSENT = np.array((np.nan, np.nan, np.nan, 0, np.nan), CELL)

Column = tuple[str, str, str | None]
"""A sensor's name, kind and unit. Values stored under another of any of them are not its own."""


def columns_of(config: StationConfig) -> list[Column]:
    return [(name, sensor.kind, sensor.unit) for name, sensor in config.sensors.items()]


def dated(head: NDArray[Any]) -> Times:
    """The times by which labels and exports find readings: their own, unless a year or more off."""
    return np.where(np.abs(head["time"] - head["believed"]) > YEAR, head["believed"], head["time"])


def inside(head: NDArray[Any], start: int, stop: int) -> Mask:
    times = dated(head)
    return (times >= start) & (times < stop)


def _cells(data: memoryview, readings: int, sensors: int) -> NDArray[Any]:
    if len(data) == readings * sensors * CELL.itemsize:
        return np.frombuffer(data, CELL).reshape(readings, sensors)
    cells = np.full(readings * sensors, _ABSENT)
    cells[list(_NARROW_CELL.names or ())] = np.frombuffer(data, _NARROW_CELL)
    return cells.reshape(readings, sensors)


def _stacked(tables: Iterable[NDArray[Any]], sensors: int) -> NDArray[Any]:
    """Joined as bytes, since np.concatenate would copy them field by field."""
    return np.frombuffer(bytearray().join(x.data for x in tables), CELL).reshape(-1, sensors)


class Records(NamedTuple):
    head: NDArray[Any]
    body: NDArray[Any]
    extras: NDArray[np.object_]

    @classmethod
    def of(cls, block: Block, verdicts: Verdicts, received: int) -> "Records":
        """`block` is as it arrived, to be screened and derived anew under another config.

        A derived value is kept only as part of its verdict.
        """
        head, body = np.empty(len(block.time), HEAD), np.empty(block.values.shape, CELL)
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
    def decode(
        cls, rows: Sequence[Sequence[Any]], stored: list[Column], wanted: list[Column]
    ) -> "Records":
        """Join encoded rows, each a count and what `encode` gave, and put the columns in order."""
        head = np.frombuffer(bytearray().join(unseal(row[1]) for row in rows), HEAD)
        tables = (_cells(unseal(row[2]), row[0], len(stored)) for row in rows)
        extras, start = np.full(len(head), None), 0
        for count, _, _, text in rows:
            if text:
                extras[start : start + count] = json.loads(bytes(unseal(text)))
            start += count
        if stored == wanted:
            return cls(head, _stacked(tables, len(wanted)), extras)
        places = {column: place for place, column in enumerate(stored)}
        kept = [column for column in wanted if column in places]
        sources = [places.get(column, 0) for column in wanted]
        body = _stacked((table.take(sources, axis=1) for table in tables), len(wanted))
        body[:, [column not in places for column in wanted]] = _ABSENT
        for row in extras.nonzero()[0]:
            extras[row] = {c[0]: extras[row][c[0]] for c in kept if c[0] in extras[row]} or None
        return cls(head, body, extras)

    def encode(self) -> tuple[bytes, bytes, bytes | None]:
        extras = seal(json.dumps(self.extras.tolist()).encode()) if self.extras.any() else None
        return seal(self.head.tobytes()), seal(self.body.tobytes()), extras

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Records":
        return Records._make(column[rows] for column in self)

    @property
    def block(self) -> Block:
        """The readings as they arrived."""
        time = self.head["time"].copy()
        values = np.where(self.body["why"] & Why.DERIVED, np.nan, self.body["value"])
        conflict = self.body["why"] & Why.CONFLICT > 0
        return Block(
            time, values, self.head["label"], self.extras, conflict, np.zeros_like(conflict)
        )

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
