"""What a station's detector is shown: the sensors that it models, on one datum each."""

import math
from collections.abc import Collection, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.detector import Detector
from streamnb.readings.block import UNLABELLED, Block, Judgement, Mask, State, Timing, Why
from streamnb.readings.columns import selector
from streamnb.station.screen import Screen

_TO_FIND_A_ZERO = 3
"""Values of a new instrument. Their median withstands one that is taken while it settles."""


class Replacement(NamedTuple):
    """A sensor's instrument was replaced."""

    sensor: str
    since: int
    offset_only: bool
    """Whether it responds as the old one did, from another zero."""


class _Datum(NamedTuple):
    """From `since`, the detector sees this column less the median of `offsets`."""

    column: int
    since: int
    offsets: list[float]
    """Of the new instrument's first values, from what was expected of the old one."""


class Modelling:
    def __init__(
        self,
        config: StationConfig,
        state: State | None = None,
        forget: Collection[str] = (),
        replacements: Sequence[Replacement] = (),
        label_delay: int = 0,
    ) -> None:
        modelled = config.modelled()
        saved = state["detector"] if state else None
        self.detector = Detector(modelled, saved, forget=forget, label_delay=label_delay)
        self._names, self._columns = modelled.names, selector(modelled.names, config.names)
        self._sources = Screen(config).sources
        self._is_load = np.isin(config.names, [*config.loads])
        self._is_response = np.isin(config.names, config.responses)
        self._whole = modelled.names == config.names
        found = {(n, t): x for n, t, x in (state["datums"] if state else ()) if n not in forget}
        self._afresh: list[tuple[int, int]] = []
        self._datums: list[_Datum] = []
        for sensor, since, offset_only in sorted(replacements, key=lambda each: each.since):
            for name in sorted(config.derived_from([sensor]) & {*modelled.names}):
                column = modelled.names.index(name)
                if not offset_only:
                    self._afresh.append((column, since))
                elif name in modelled.responses:
                    self._datums.append(_Datum(column, since, [*found.get((name, since), ())]))

    def state(self) -> State:
        datums = [[self._names[c], since, list(offsets)] for c, since, offsets in self._datums]
        return {"detector": self.detector.state(), "datums": datums}

    def repeats_a_lesson(self, block: Block) -> Mask:
        """The readings that tell nothing of a response but another value for a time it has had."""
        again = block.conflict[:, self._sources]
        news = self._is_response & ~again & ~np.isnan(block.values)
        return np.asarray(again.any(axis=1) & ~news.any(axis=1))

    def _lessons(self, block: Block, given: Block) -> Block:
        """Loads apart, which still explain the values beside them, two kinds are not learned.

        One is a value that conflicts, as a sensor's time teaches once. The other was given in a
        reading whose label is only that of a scan which it completes.
        """
        borrowed = block.label != given.label
        if not (block.conflict.any() or borrowed.any()):
            return block
        label = np.where(self.repeats_a_lesson(block), np.int8(UNLABELLED), block.label)
        untaught = block.conflict[:, self._sources] | (borrowed[:, None] & ~np.isnan(given.values))
        return block._replace(label=label, untaught=block.untaught | (untaught & ~self._is_load))

    def process(self, block: Block, timing: Timing, given: Block) -> Judgement:
        """Judge each row, then learn it if it is labelled. `given` has them as they came."""
        block = self._lessons(block, given)
        own = block if self._whole else block.of_sensors(self._columns)
        if self._afresh or self._datums:
            judgement = Judgement.join(list(self._across_replacements(own, timing)))
        else:
            judgement = self.detector.process(own, timing)
        if self._whole:
            return judgement
        return Judgement._make(self._widened(each, block.values.shape) for each in judgement)

    def _across_replacements(self, block: Block, timing: Timing) -> Iterator[Judgement]:
        values = block.values.copy("K")
        for column, since in self._afresh:
            values[timing.time < since, column] = np.nan
        block = block._replace(values=values)
        while len(block.time):
            # A value that helps to find a zero goes by itself, as those after it depend on it.
            datums = self._in_force(block, timing)
            unknown = [rows for datum, rows in datums if len(datum.offsets) < _TO_FIND_A_ZERO]
            first = min((int(rows.argmax()) for rows in unknown), default=len(block.time))
            run, rest = slice(max(first, 1)), slice(max(first, 1), None)
            yield self._shifted(block.take(run), timing.take(run))
            block, timing = block.take(rest), timing.take(rest)

    def _in_force(self, block: Block, timing: Timing) -> list[tuple[_Datum, Any]]:
        """Each datum that some of these values are on, and those rows."""
        free, found = ~np.isnan(block.values), []
        for datum in reversed(self._datums):
            if (rows := free[:, datum.column] & (timing.time >= datum.since)).any():
                free[rows, datum.column] = False
                found.append((datum, rows))
        return found

    def _shifted(self, block: Block, timing: Timing) -> Judgement:
        offsets, seeking = np.zeros(block.values.shape), []
        for datum, rows in self._in_force(block, timing):
            known = len(datum.offsets) >= _TO_FIND_A_ZERO
            offsets[rows, datum.column] = median(datum.offsets) if known else np.nan
            seeking += [] if known else [datum]
        found = self.detector.process(block._replace(values=block.values - offsets), timing)
        why = np.where(np.isnan(offsets), np.uint16(Why.WARMING_UP), found.why)
        for datum in seeking:
            offset = float(block.values[0, datum.column] - found.expected[0, datum.column])
            if not math.isnan(offset):
                datum.offsets.append(offset)
            elif not self._has_learned(self._names[datum.column]):
                datum.offsets[:] = [0.0] * _TO_FIND_A_ZERO  # there is no response to keep
        return found._replace(expected=found.expected + offsets, why=why)

    def _has_learned(self, name: str) -> bool:
        performance = self.detector.performance().get(name)
        return performance is not None and not math.isnan(performance.spread)

    def _widened(self, found: Any, shape: tuple[int, ...]) -> Any:
        if found.ndim == 1:
            return found
        whole = np.full(shape, np.nan if found.dtype.kind == "f" else 0, found.dtype, "F")
        whole[:, self._columns] = found
        return whole
