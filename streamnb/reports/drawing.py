"""Axes, ticks and SVG path data. Coordinates are whole numbers, which keeps a page small."""

import math
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import Floats, Mask, Times
from streamnb.readings.units import SECOND

type Pixels = NDArray[np.int64]
type Ticks = list[tuple[int, str]]

_MOST_TIME_TICKS = 8
_LEAST_BAR = 4
"""In width, so that none hides."""
_TIME_STEPS = (
    ("s", (1, 5, 15, 30), "%H:%M:%S"),
    ("m", (1, 2, 5, 15, 30), "%H:%M"),
    ("h", (1, 2, 3, 6, 12), "%d %b %H:%M"),
    ("D", (1, 2, 4, 7, 14), "%d %b"),
    ("M", (1, 2, 3, 6), "%b %Y"),
    ("Y", (1, 2, 5, 10, 20, 50), "%Y"),
)


class Axis(NamedTuple):
    """Places the numbers from `low` to `high` between two coordinates, and others at the ends."""

    low: float
    high: float
    start: int
    end: int

    @classmethod
    def around(cls, numbers: Floats, start: int, end: int) -> Axis:
        """An axis that holds every finite number, with a margin."""
        finite = numbers[np.isfinite(numbers)].clip(-1e300, 1e300)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        margin = max(0.05 * (high - low), 1e-12 * abs(high), 1e-300) if high > low else 0
        margin = margin or 0.01 * abs(high) + 1
        return cls(low - margin, high + margin, start, end)

    def __call__(self, numbers: Any) -> Pixels:
        share = (np.clip(numbers, self.low, self.high) - self.low) / (self.high - self.low or 1)
        pixels: Pixels = np.rint(self.start + share * (self.end - self.start)).astype(np.int64)
        return pixels

    def ticks(self, most: int) -> Ticks:
        """At most about `most` round numbers, each with its place."""
        least = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
        counts = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(int(self(count * step)), f"{count * step:.10g}") for count in counts]

    def time_ticks(self, zone: tzinfo) -> Ticks:
        """Round times on the clocks of `zone`, for an axis in nanoseconds."""
        ends = [datetime.fromtimestamp(end / SECOND, zone) for end in (self.low, self.high)]
        clock = np.array([end.replace(tzinfo=None) for end in ends], "M8[s]")
        for unit, steps, pattern in _TIME_STEPS:
            first, last = clock.astype(f"M8[{unit}]").astype(np.int64).tolist()
            for step in steps:
                if (last - first) / step < _MOST_TIME_TICKS:
                    counts = np.arange(first - first % step, last + 1, step)
                    moments = counts.astype(f"M8[{unit}]").astype("M8[s]").tolist()
                    times = {m.replace(tzinfo=zone).timestamp() * SECOND: m for m in moments}
                    return [
                        (int(self(time)), moment.strftime(pattern))
                        for time, moment in times.items()
                        if self.low <= time <= self.high
                    ]
        return []


def _polyline(x: Pixels, y: Pixels) -> str:
    """Empty if it goes nowhere."""
    steps = np.column_stack([np.diff(x), np.diff(y)])
    moves = " ".join(map(str, steps[steps.any(axis=1)].ravel().tolist()))
    return moves and f"M{x[0]} {y[0]}l{moves}".replace(" -", "-")


def _outline(x: Pixels, top: Pixels, bottom: Pixels) -> str:
    if len(x) == 1:  # a lone reading would have no area
        return f"M{x[0] - 2} {top[0] - 2}h4V{bottom[0] + 2}h-4z"
    return _polyline(np.r_[x, x[::-1]], np.r_[top, bottom[::-1]]) + "z"


def _stretches(x: Pixels) -> Iterator[slice]:
    """Cut where the readings stop for far longer than is usual between them."""
    gaps = np.diff(x)
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 0
    cuts = np.flatnonzero(gaps > max(6 * usual, 16)) + 1
    return map(slice, [0, *cuts], [*cuts, len(x)], strict=True) if len(x) else iter(())


def line(x: Pixels, axis: Axis, numbers: Floats) -> str:
    """Broken at gaps. A lone reading has a short dash."""
    known = ~np.isnan(numbers)
    x, y = x[known], axis(numbers[known])
    return "".join(
        _polyline(x[part], y[part]) or f"M{x[part][0] - 2} {y[part][0]}h4" for part in _stretches(x)
    )


def ribbon(x: Pixels, axis: Axis, low: Floats, high: Floats) -> str:
    """The area between two lines, broken at gaps. `x` never falls."""
    known = ~(np.isnan(low) | np.isnan(high))
    x, starts = np.unique(x[known], return_index=True)
    bottom = axis(np.minimum.reduceat(low[known], starts))
    top = axis(np.maximum.reduceat(high[known], starts))
    return "".join(_outline(x[part], top[part], bottom[part]) for part in _stretches(x))


def dots(across: Axis, up: Axis, x: Floats | Times, y: Floats, grain: int = 3) -> str:
    """Lines of no length, which round caps show as dots; one for each `grain` square."""
    known = (across.low <= x) & (x <= across.high) & (up.low <= y) & (y <= up.high)
    cells = np.unique(((across(x[known]) + grain // 2) // grain << 16) + up(y[known]) // grain)
    points = np.column_stack([cells >> 16, cells & 0xFFFF]) * grain
    steps = np.diff(points, axis=0, prepend=0).tolist()
    return "".join(f"m{right} {down}h0" for right, down in steps).replace(" -", "-")


def spans(edges: Pixels) -> str:
    """A bar one unit high between each pair of edges."""
    pairs = dict.fromkeys(map(tuple, edges.tolist()))
    return "".join(f"M{left} 0H{max(right, left + _LEAST_BAR)}V1H{left}z" for left, right in pairs)


def bars(x: Pixels, on: Mask) -> str:
    """A bar over each run of `on`."""
    path = []
    for part in _stretches(x):
        here = x[part]
        borders = np.r_[here[0], (here[1:] + here[:-1]) // 2, here[-1]]
        path.append(spans(borders[np.diff(on[part], prepend=False, append=False)].reshape(-1, 2)))
    return "".join(path)
