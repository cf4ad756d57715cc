"""What flows through a station: columns of readings in, columns of findings out.

Every time is a whole number of nanoseconds since 1970 in UTC.
"""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Times = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Codes = NDArray[np.int8]
type Bits = NDArray[np.uint16 | np.uint32]
"""Of Why. Those that the detector sets are among the first 16."""
type State = dict[str, Any]
"""What a part must remember: dicts with text keys, lists, JSON scalars and numeric arrays."""

# Labels and statuses share their codes, so that they compare directly.
NORMAL: Final = 0
ALERT: Final = 1
UNLABELLED: Final = -1
AS_ITS_READING: Final = -2
"""In place of a value's own label, which few have."""
UNKNOWN: Final = -1
STATUS_NAMES: Final = ("normal", "alert", "unknown")
LABEL_NAMES: Final = ("normal", "alert", "")
NO_VALUE: Final = np.inf
"""Stands for a logger's word or code that it could not measure. NaN is mere absence."""
NEVER: Final = -(2**61)
"""Before any reading, yet far enough from the ends of int64 to be subtracted from a time."""

# The lanes by which a reading reaches the model. Only the first moves its sense of time.
LIVE: Final = 0
BACKLOG: Final = 1
LEAP: Final = 2


def confusion_of(label: Codes, status: Codes) -> NDArray[np.int64]:
    """Readings counted by [label, status]; the code -1 indexes the last row or column."""
    return np.bincount(label % 3 * 3 + status % 3, minlength=9).reshape(3, 3)


class Why:
    """Bits that say what was found about one value."""

    JUDGED: Final = 1 << 0  # the model weighed it, so it can hold or clear the model's alarm
    DEVIATES: Final = 1 << 1  # it is behind the model's alert
    WARMING_UP: Final = 1 << 2  # too little is learned to weigh it
    STALE_LOAD: Final = 1 << 3  # on a load: a response needed it, and it is absent or too old
    RECORD_LOAD: Final = 1 << 4  # on a load: it is beyond anything learned
    HIGH: Final = 1 << 5
    LOW: Final = 1 << 6
    WARN_HIGH: Final = 1 << 7
    WARN_LOW: Final = 1 << 8
    RATE: Final = 1 << 9
    OUT_OF_RANGE: Final = 1 << 10
    STUCK: Final = 1 << 11
    NO_VALUE: Final = 1 << 12  # the logger sent a missing-value code
    CONFLICT: Final = 1 << 13  # another value of this sensor came earlier with the same time
    TREND: Final = 1 << 14  # the sensor has been drifting for months, whatever its labels say
    DERIVED: Final = 1 << 15  # its formula gave it, or failed to for one of the next two reasons
    MISSING_INPUT: Final = 1 << 16
    UNDEFINED: Final = 1 << 17  # as is a division by zero
    UNCHECKED: Final = 1 << 18  # its action limits could not be checked; only alarms tell of this

    OF_MODEL: Final = JUDGED | DEVIATES | WARMING_UP | STALE_LOAD | RECORD_LOAD | TREND


class Block(NamedTuple):
    """Readings in order of arrival. A single reading is a block of one."""

    time: Times
    """(n,) as the logger gave it."""
    values: Floats
    """(n, sensors), NaN where absent. A switch is 0 or 1, counts their sum, and a text 1."""
    label: Codes
    """(n,) NORMAL, ALERT or UNLABELLED."""
    extras: NDArray[np.object_]
    """(n,) None, or a dict from sensor name to its text or its {event: count}."""
    conflict: Mask
    """(n, sensors) another value came earlier with the same time."""
    untaught: Mask
    """(n, sensors) the reading's label is not this value's, which is judged but not learned."""

    @classmethod
    def of(cls, time: Any, values: Any, label: Any = UNLABELLED, extras: Any = None) -> Block:
        """A block from array-likes. One label, or no extras, stands for every row."""
        time, values = np.asarray(time, np.int64), np.asarray(values, np.float64)
        return cls(
            time,
            values,
            np.full(len(time), label, np.int8),
            np.full(len(time), extras, object),
            *np.zeros((2, *values.shape), bool),
        )

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        return cls._make(map(np.concatenate, zip(*blocks, strict=True)))

    def take(self, rows: Any) -> Block:
        return Block._make(column[rows] for column in self)

    def of_sensors(self, columns: Any) -> Block:
        return Block._make(part[:, columns] if part.ndim == 2 else part for part in self)


class Timing(NamedTuple):
    """When the station holds each reading to have been taken."""

    time: Times
    """(n,) calendar time, mended if the logger's clock is plainly wrong. It may step back."""
    clock: Times
    """(n,) elapsed time from an arbitrary start. It never steps back."""
    lane: Codes
    """(n,) LIVE; BACKLOG if it is from the past; LEAP if it is the first from far ahead."""

    def take(self, rows: Any) -> Timing:
        return Timing._make(column[rows] for column in self)


class Judgement(NamedTuple):
    """The model's view of each reading, formed before its label is learned."""

    status: Codes
    """(n,) NORMAL, ALERT or UNKNOWN. Every ALERT row has a DEVIATES bit, and no other row has."""
    p_alert: Floats
    """(n,) NaN where there is no estimate."""
    expected: Floats
    """(n, sensors) in the sensor's unit, NaN where there is none."""
    sigma: Floats
    """(n, sensors) the standard deviation of a normal value about `expected`."""
    why: Bits
    """(n, sensors) bits of Why."""
    change: Floats
    """(n, sensors) the irreversible change in the sensor's unit, NaN where it is not known."""
    rate: Floats
    """(n, sensors) how much that grows in a year."""

    @classmethod
    def join(cls, parts: Sequence[Judgement]) -> Judgement:
        if len(parts) == 1:
            return parts[0]
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def withheld(cls, block: Block) -> Judgement:
        """That of a model that has learned nothing."""
        rows, why = len(block.time), np.isfinite(block.values) * np.uint16(Why.WARMING_UP)
        status, none = np.full(rows, UNKNOWN, np.int8), np.full(why.shape, np.nan)
        return cls(status, np.full(rows, np.nan), none, none, why, none, none)


class Performance(NamedTuple):
    """How well one sensor is watched. Each is in the sensor's unit, and NaN if not yet known."""

    forecast_error: float
    """The root mean square of the errors of forecasts, made before their readings were learned."""
    spread: float
    """The standard deviation of the sensor's own values."""
    smallest_step: float
    """The smallest sudden, lasting change that would raise an alarm."""
    smallest_creep: float
    """The smallest steady change a year that would raise a `trend`."""
    change: float
    """The irreversible change so far."""
    rate: float
    """How much that grows in a year."""
