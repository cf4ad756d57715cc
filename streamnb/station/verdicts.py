"""A station's verdicts on a block, and the reasons behind them."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import UNKNOWN, Bits, Block, Codes, Floats, Mask, Timing, Why

BAND = 3
"""The band that is drawn about an expected value reaches this many sigmas each way."""
MAX_REASONS = 10
# In order of weight: a value is explained by the first of its bits.
CAUSES = {
    Why.HIGH: "above_limit",
    Why.LOW: "below_limit",
    Why.RATE: "rate_of_change",
    Why.DEVIATES: "deviation",
    Why.WARN_HIGH: "above_warning",
    Why.WARN_LOW: "below_warning",
    Why.TREND: "trend",
    Why.RECORD_LOAD: "record_load",
    Why.STALE_LOAD: "stale_load",
    Why.OUT_OF_RANGE: "out_of_range",
    Why.NO_VALUE: "no_value",
    Why.MISSING_INPUT: "missing_input",
    Why.UNDEFINED: "undefined",
    Why.STUCK: "stuck",
    Why.CONFLICT: "conflict",
    Why.WARMING_UP: "warming_up",
    Why.JUDGED: "as_expected",
}
_CAUSE_NAMES = [*CAUSES.values(), "not_measured", "not_judged"]
_AS_EXPECTED, _NOT_MEASURED, _NOT_JUDGED = range(len(CAUSES) - 1, len(CAUSES) + 2)
_RANK = np.full(2 * max(CAUSES), _NOT_JUDGED, np.int8)
"""For each set of bits, the place in CAUSES of its weightiest."""
for _place, _bit in reversed(list(enumerate(CAUSES))):
    _RANK.reshape(-1, 2, _bit)[:, 1] = _place

Reason = dict[str, Any]


def finite(number: Any) -> float | None:
    """A number as JSON can hold it."""
    return float(number) if math.isfinite(number) else None


def rounded(expected: Floats, sigmas: Floats) -> tuple[Floats, Floats]:
    """As they are shown: to eight significant digits, and to two decimals."""
    with np.errstate(all="ignore"):
        decimals = 7 - np.floor(np.log10(np.abs(expected)))
        scale = 10.0 ** np.maximum(np.minimum(decimals, 300), 0)
        return np.rint(expected * scale) / scale, sigmas.round(2) + 0.0


class Change(NamedTuple):
    """One cause of the alarm began or ended at a row of the block."""

    row: int
    sensor: str
    cause: str
    active: bool
    entry: dict[str, Any]
    """That alarm, as it then stood."""
    view: dict[str, Any] | None = None
    """On a row's last change, if the row is among the block's last with one: all the alarms."""


class Verdicts(NamedTuple):
    """One verdict for each row of `block`. The columns are those of a Judgement, and `alarm`."""

    config: StationConfig
    block: Block
    timing: Timing
    late: Mask
    """A newer value of one of the row's sensors came first."""
    status: Codes
    p_alert: Floats
    alarm: Mask
    expected: Floats
    sigma: Floats
    why: Bits
    change: Floats
    changes: list[Change]
    gaps: list[int]
    """The lengths of the holes in the station's readings that this block reveals."""

    @property
    def sigmas(self) -> Floats:
        """Measured less expected, in sigmas."""
        with np.errstate(all="ignore"):
            return (self.block.values - self.expected) / self.sigma

    def reasons(self) -> Iterator[list[Reason]]:
        """For each row, the sensors with a finding, weightiest first.

        With no finding, the reason is the one sensor that is furthest from what was expected.
        """
        values, expected, sigmas = self.block.values, self.expected, self.sigmas
        rank = _RANK[self.why]
        rank[(rank == _NOT_JUDGED) & np.isnan(values)] = _NOT_MEASURED
        rank[(rank == _AS_EXPECTED) & (self.status == UNKNOWN)[:, None]] = _NOT_JUDGED
        order = (rank + 0.5 / (1 + np.fmax(np.abs(sigmas), 0.0))).argsort(kind="stable")
        counts = np.minimum(np.maximum((rank < _AS_EXPECTED).sum(axis=1), 1), MAX_REASONS)
        row, place = (np.arange(min(order.shape[1], MAX_REASONS)) < counts[:, None]).nonzero()
        at = row, order[row, place]
        names, units = self.config.names, [sensor.unit for sensor in self.config.sensors.values()]
        numbers = np.array((values[at], *rounded(expected[at], sigmas[at])))
        if (absent := ~np.isfinite(numbers)).any():
            numbers = np.where(absent, np.array(None), numbers)
        found = (
            {
                "sensor": names[column],
                "cause": _CAUSE_NAMES[cause],
                "value": value,
                "expected": centre,
                "sigmas": size,
                "unit": units[column],
            }
            for column, cause, value, centre, size in zip(
                at[1].tolist(), rank[at].tolist(), *numbers.tolist(), strict=True
            )
        )
        for count, extras in zip(counts.tolist(), self.block.extras.tolist(), strict=True):
            reasons: list[Reason] = [next(found)] if count == 1 else [*islice(found, count)]
            for reason in reasons if extras else ():
                reason["value"] = extras.get(reason["sensor"], reason["value"])
            yield reasons
