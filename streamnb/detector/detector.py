"""Judges each reading against what its sensors should read, then learns it if it is labelled."""

from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from streamnb.config import StationConfig
from streamnb.detector.context import Context
from streamnb.detector.gauges import Gauges
from streamnb.detector.jumps import Jumps
from streamnb.detector.model import Model
from streamnb.detector.ranges import Ranges
from streamnb.detector.recall import Recall
from streamnb.detector.rows import Kept, Rows
from streamnb.detector.training import Newcomers, TrainingBuffer
from streamnb.detector.trend import Trend
from streamnb.readings.block import (
    BACKLOG,
    LEAP,
    LIVE,
    NORMAL,
    UNLABELLED,
    Block,
    Floats,
    Judgement,
    Performance,
    State,
    Timing,
)
from streamnb.readings.columns import selector
from streamnb.readings.units import DAY

_PARTS = ("gauges", "ranges", "model", "trend", "live", "late", "buffer", "newcomers", "recall")


class Detector:
    """Its state depends on the rows and their labels alone, not on how they come in blocks.

    Args:
        state: What `state` gave, perhaps under another config. A sensor keeps its learning if
            its signature is the same and neither it nor one of its loads is in `forget`.
        label_delay: How long after its reading a label becomes known. Labels that are not yet
            known are not part of the state.
    """

    VERSION = 3
    """Raise it with any change to what `state` holds or means. A store then learns again."""

    def __init__(
        self,
        config: StationConfig,
        state: State | None = None,
        *,
        forget: Collection[str] = (),
        label_delay: int = 0,
    ) -> None:
        self._config, self._delay, loads = config, label_delay, sorted(config.loads)
        self._gauges, self._ranges = Gauges(config), Ranges(loads)
        self._model = Model(config, self._gauges, self._ranges)
        self._trend = Trend(self._gauges.names)
        self._live, self._late = Context(config), Context(config)
        self._buffer = TrainingBuffer(config, label_delay)
        self._newcomers, self._recall = Newcomers(config.names), Recall(config, loads)
        self._loads = selector(loads, config.names)
        self._leapt: bool = bool(state and state["leapt"])
        """Whether the last row was a leap."""
        self.refits = 0
        """How many this object has made."""
        if state:
            kept = Kept.of(config, state["signatures"], forget)
            self._ranges.restore(state["ranges"], kept.loads)
            self._recall.restore(state["recall"], kept.loads)
            for key in ("gauges", "trend", "newcomers"):
                getattr(self, f"_{key}").restore(state[key], kept.sensors)
            for key in ("model", "live", "late", "buffer"):
                getattr(self, f"_{key}").restore(state[key], kept)

    @property
    def learned(self) -> tuple[int, int]:
        """How many readings labelled normal, and how many labelled alert, have been taken in."""
        return self._buffer.learned

    def performance(self) -> dict[str, Performance]:
        """How well each gauge that is more than a load is watched."""
        error, spread, *sigmas = self._gauges.sizes()
        step = np.fmin(*self._model.thresholds() * sigmas)
        table = np.array((error, spread, step, *self._trend.sizes())).T.tolist()
        return dict(zip(self._gauges.names, map(Performance._make, table), strict=True))

    def state(self) -> State:
        signatures = {name: self._config.signature(name) for name in self._config.names}
        parts = {key: getattr(self, f"_{key}").state() for key in _PARTS}
        return parts | {"signatures": signatures, "leapt": self._leapt}

    def process(self, block: Block, timing: Timing) -> Judgement:
        """Judge each row, then learn it if it is labelled. Missing values are NaN."""
        if (missing := np.isnan(block.values)).any():
            label = np.where(missing.all(axis=1), np.int8(UNLABELLED), block.label)
            block = block._replace(label=label)
        loads, timing = self._recall.advance(block, timing)
        parts: list[Judgement] = []
        labels, clocks = block.label.tolist(), timing.clock.tolist()
        hurry = NORMAL in labels and not self._delay
        urgent = self._newcomers.milestones(block, self.learned[NORMAL]) if hurry else set()
        for start, stop, refit in self._buffer.runs(labels, clocks, urgent):
            if stop - start == len(block.time) > 0:
                parts += self._judge(block, timing, loads)
            elif stop > start:
                run = slice(start, stop)
                parts += self._judge(block.take(run), timing.take(run), loads[run])
            if refit:
                self._refit(self._buffer.take())
        if not parts:
            return Judgement.withheld(block)
        return Judgement.join(parts)

    def _judge(self, block: Block, timing: Timing, loads: Floats) -> Iterator[Judgement]:
        for context, stretch in self._lanes(timing):
            part, times, measured = block, timing, loads
            if stretch.stop - stretch.start < len(loads):
                part, times, measured = block.take(stretch), timing.take(stretch), loads[stretch]
            rows, days = context.advance(part, times, measured, self._ranges, self._live.time)
            normal = part.label == NORMAL
            taught = normal[:, None] & ~part.untaught[:, self._gauges.columns]
            vouched = np.where(taught, days[:, None] + self._delay / DAY, np.inf)
            found = self._gauges.features(rows, context.jumps, days, vouched)
            trend = self._trend.advance(
                rows, found.own, times.lane[0] == LIVE, self._gauges.hindsight
            )
            yield self._model.judge(rows, found, None if self._delay else normal, trend)
            if times.lane[0] == LEAP:  # its time may be wrong, and with it the means of its loads
                rows = rows._replace(days=times.clock / DAY, loads=rows.loads * np.nan)
            if part.untaught.any():
                doubtful = part.untaught[:, self._loads][:, :, None]
                values = np.where(part.untaught, np.nan, rows.values)
                rows = rows._replace(values=values, loads=np.where(doubtful, np.nan, rows.loads))
            if (labelled := part.label != UNLABELLED).any():
                self._buffer.add(rows.copy() if labelled.all() else rows.take(labelled))

    def _refit(self, rows: Rows) -> None:
        self.refits += 1
        contexts, judged = (self._live, self._late), self._gauges.ready
        days = self._gauges.span(rows)
        if self._ranges.names and (normal := rows.label == NORMAL).any():
            measured = rows.values[:, self._loads]
            rows = rows._replace(loads=self._ranges.learn(rows.loads, measured, normal, days))
        followers = [(each.jumps, each.last_row()) for each in contexts if each.time is not None]
        self._model.learn(rows, self._gauges.learn(rows, days, followers), days)
        if early := self._buffer.early_alerts(rows, judged, self._gauges.count.max(initial=0)):
            now = np.full(len(early.days), rows.days.max())
            early, jumps = early._replace(days=now), Jumps(self._config)
            self._model.learn_early(self._gauges.features(early, jumps, now))
        for context in contexts:
            context.forget_wild(self._ranges)

    def _lanes(self, timing: Timing) -> Iterator[tuple[Context, slice]]:
        """Cut rows into stretches, each with the context that it goes through."""
        edges = (timing.lane[1:] != timing.lane[:-1]).nonzero()[0] + 1
        for start, stop in pairwise([0, *edges.tolist(), len(timing.lane)]):
            lane, live, side = timing.lane[start], self._live, self._late
            leapt, self._leapt, forks = self._leapt, bool(lane == LEAP), []
            if lane == BACKLOG:
                times = timing.time[start:stop].tolist()
                steps = enumerate(zip([side.time, *times], times, strict=False), start)
                forks = [row for row, (before, time) in steps if _closer(time, live.time, before)]
            elif lane == LEAP and not leapt:
                forks = [start]
            elif lane == LIVE and leapt and side.days <= timing.clock[start] / DAY:
                self._live, self._late = side, live  # the gap was real, so carry on from the leap
            for first, end in pairwise(sorted({start, *forks, stop})):
                if first in forks:
                    side.restore(live.state(), Kept(self._config.names, self._config.loads))
                yield self._live if lane == LIVE else side, slice(first, end)


def _closer(time: int, live: int | None, late: int | None) -> bool:
    """Whether a late row had better start from the live context than from the last late row's."""
    return live is not None and (late is None or abs(time - live) < abs(time - late))
