"""The geometry of every chart, in the console and in both reports. `charts.html` draws it.

A panel is HEIGHT units high and as wide as its axis says. The page stretches it to fit.
"""

from collections.abc import Collection, Iterable
from datetime import tzinfo
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Floats
from streamnb.readings.units import SECOND
from streamnb.reports.drawing import Axis, Ticks, bars, dots, line, ribbon, spans
from streamnb.reports.traces import ALERTING, MARKS, Points, Traces
from streamnb.station import BAND

WIDTH, HEIGHT = 2000, 300
_LOAD_WIDTH = 500
_MOST_SIGMAS = 1000
_WIDE = 3
"""A band this many times its usual width may run off the chart."""
_FEW = 150
"""Up to this many values are each marked with a dot."""


class Frame(NamedTuple):
    """The time axis that a page's charts share, and the bars along it."""

    across: Axis
    ticks: Ticks
    lanes: dict[str, str]

    @classmethod
    def of(cls, traces: Traces, first: int, last: int, zone: tzinfo) -> Frame:
        margin = SECOND if first == last else 0
        across = Axis(first - margin, last + margin, 0, WIDTH)
        x, starts = np.unique(across(traces.time), return_index=True)
        marks = np.bitwise_or.reduceat(traces.marks, starts)
        lanes = {name: bars(x, marks >> bit & 1 > 0) for bit, name in enumerate(MARKS)}
        return cls(across, across.time_ticks(zone), lanes)

    def sensor_lanes(
        self, periods: Iterable[tuple[str, str, int, int | None]]
    ) -> dict[str, dict[str, str]]:
        """Bars by sensor and kind. Each period is those two, a start, and an end or None."""
        edges: dict[str, dict[str, list[tuple[float, float]]]] = {}
        for sensor, kind, start, end in sorted(periods, key=lambda each: each[1]):
            own = edges.setdefault(sensor, {}).setdefault(f"own_{kind}", [])
            own.append((start, self.across.high if end is None else end))
        return {
            sensor: {kind: spans(self.across(np.array(each))) for kind, each in kinds.items()}
            for sensor, kinds in edges.items()
        }


class Panel(NamedTuple):
    up: Axis
    ticks: Ticks
    paths: dict[str, str]
    """By style, the rearmost first."""
    limits: tuple[tuple[int, str, float], ...] = ()
    """Each one's place, name and value."""
    across: Axis | None = None
    """If not the time."""


class Chart(NamedTuple):
    """One sensor's panels. Those that it has nothing for are None."""

    name: str
    points: Points
    values: Panel
    deviations: Panel | None
    change: Panel | None
    against_load: Panel | None

    @classmethod
    def of(cls, config: StationConfig, name: str, points: Points, frame: Frame) -> Chart:
        """`points` are at least one, oldest first."""
        sensor, across = config.sensors[name], frame.across
        with np.errstate(all="ignore"):
            values = _values(points, across, sensor.limits.levels)
            if sensor.kind == "text":
                notes = dots(across, values.up, points.time, points.value)
                values = Panel(values.up, [], {"dots notes": notes})
            load = _against_load(points, values) if sensor.explained_by else None
            return cls(
                name, points, values, _deviations(points, across), _change(points, across), load
            )


def sensor_charts(
    config: StationConfig, traces: Traces, frame: Frame, first: Collection[str]
) -> dict[str, Chart | None]:
    """Of all a station's sensors: some `first`, and loads last. One with no value has none."""
    points = {name: traces.sensor(column) for column, name in enumerate(config.names)}
    return {
        name: Chart.of(config, name, points[name], frame) if len(points[name].time) else None
        for name in sorted(config.names, key=lambda name: (name not in first, name in config.loads))
    }


def _alerts(points: Points, numbers: Any) -> Floats:
    alerts: Floats = np.where(points.why & ALERTING, numbers, np.nan)
    return alerts


def _values(points: Points, across: Axis, limits: dict[str, float]) -> Panel:
    """With room for every value, for the band but for its widest moments, and for near limits."""
    x, value = across(points.time), points.value
    floor, ceiling = (points.expected + side * BAND * points.sigma for side in (-1, 1))
    known = np.isfinite(floor + ceiling)
    usual = (
        known & (points.sigma <= _WIDE * np.median(points.sigma[known])) if known.any() else known
    )
    shown = np.r_[value, floor[usual], ceiling[usual]]
    low, high = shown.min(), shown.max()
    near = [level for level in limits.values() if 2 * low - high <= level <= 2 * high - low]
    up = Axis.around(np.r_[shown, near], HEIGHT, 0)
    paths = {
        "band": ribbon(x, up, floor, ceiling),
        "line": line(x, up, value),
        "dots": dots(across, up, points.time, value) if len(x) <= _FEW else "",
        "dots alerts": dots(across, up, points.time, _alerts(points, value)),
    }
    drawn = ((int(up(x)), name, x) for name, x in limits.items() if up.low < x < up.high)
    return Panel(up, up.ticks(6), paths, tuple(drawn))


def _against_load(points: Points, values: Panel) -> Panel | None:
    load, up = points.load, values.up
    if np.isnan(load).all():
        return None
    across = Axis.around(load, 0, _LOAD_WIDTH)
    paths = {
        "dots expected": dots(across, up, load, points.expected, grain=6),
        "dots": dots(across, up, load, points.value),
        "dots alerts": dots(across, up, load, _alerts(points, points.value)),
    }
    return Panel(up, values.ticks, paths, across=across)


def _squeeze(sigmas: Any) -> Any:
    """Nearly linear inside the band and logarithmic beyond it."""
    return np.arcsinh(np.clip(sigmas, -_MOST_SIGMAS, _MOST_SIGMAS) / BAND)


def _deviations(points: Points, across: Axis) -> Panel | None:
    if np.isnan(sigmas := points.sigmas).all():
        return None
    largest = np.nanmax(np.abs(sigmas))
    edge = next((edge for edge in (10, 30, 100, 300) if largest <= edge), _MOST_SIGMAS)
    up = Axis(_squeeze(-edge), _squeeze(edge), HEIGHT, 0)
    below, above = up(_squeeze(np.array([-BAND, BAND]))).tolist()
    paths = {
        "band": f"M0 {below}H{WIDTH}V{above}H0z",
        "line": line(across(points.time), up, _squeeze(sigmas)),
        "dots alerts": dots(across, up, points.time, _alerts(points, _squeeze(sigmas))),
    }
    return Panel(up, [(0, f"+{edge} σ"), (HEIGHT // 2, "0"), (HEIGHT, f"−{edge} σ")], paths)


def _change(points: Points, across: Axis) -> Panel | None:
    if np.isnan(change := points.change).all():
        return None
    up = Axis.around(np.r_[change, 0], HEIGHT, 0)
    return Panel(up, up.ticks(5), {"line": line(across(points.time), up, change)})
