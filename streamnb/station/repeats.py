"""Tell new values from those that came before: redelivered, resent, or in two files.

Only the same value of the same sensor at the same time is a repeat. Another value at that time is
new, and a *conflict*. A missing-value code neither shuts out a real value nor conflicts with one.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Block, Floats, Mask, Times
from streamnb.station.screen import Screen


class Seen(NamedTuple):
    """As much of some readings as it takes to know them again, within one run of the program."""

    time: Times
    values: Floats
    """(n, sensors) with a hash in place of each text and each set of counts."""


class Repeats:
    def __init__(self, config: StationConfig) -> None:
        self._screen = Screen(config)
        self._columns = {name: column for column, name in enumerate(config.names)}
        self._loads = np.array([name in config.loads for name in config.names])

    def seen(self, block: Block) -> Seen:
        values = block.values.copy()
        for row in block.extras.nonzero()[0].tolist():
            for name, extra in block.extras[row].items():
                values[row, self._columns[name]] = hash(json.dumps(extra, sort_keys=True))
        return Seen(block.time, values)

    def sift(
        self, block: Block, before: Sequence[Seen], superseded: Sequence[Seen] = ()
    ) -> tuple[Block, Mask]:
        """The block less its repeated values and with its conflicts marked, and its new rows.

        `before` has all the earlier readings that share a time with one of the block's, as they
        now stand. Values that are `superseded` by a correction are known again, but none conflicts
        with them.
        """
        if not before and (block.time[1:] > block.time[:-1]).all():
            return block, np.ones(len(block.time), bool)
        time, values = map(np.concatenate, zip(*superseded, *before, self.seen(block), strict=True))
        _, first_of_time, slot = np.unique(time, return_index=True, return_inverse=True)
        rows, columns = (~np.isnan(values)).nonzero()
        place, value = slot[rows] * values.shape[1] + columns, values[rows, columns]
        real = ~np.isnan(self._screen.measured(values))[rows, columns]

        order = np.lexsort((value, place))  # stable, so the first of equals came first
        again = np.zeros(len(rows), bool)
        again[order[1:]] = (np.diff(place[order]) == 0) & (value[order[1:]] == value[order[:-1]])
        first_real = np.full(values.size, len(time))
        standing = real & (rows >= sum(len(each.time) for each in superseded))
        np.minimum.at(first_real, place[standing], rows[standing])
        taken = rows > first_real[place]
        fresh, conflict = np.zeros((2, *values.shape), bool)
        fresh[rows, columns] = ~again & (real | ~taken)
        conflict[rows, columns] = ~again & real & taken

        ours = slice(len(time) - len(block.time), None)
        fresh, conflict, present = fresh[ours], conflict[ours], ~np.isnan(block.values)
        new_time = (first_of_time[slot] == np.arange(len(time)))[ours]
        # A conflict shows this to be another reading, which must be judged with its own loads.
        repeated = present & ~fresh & ~(self._loads & conflict.any(axis=1)[:, None])
        extras = block.extras.copy()
        for row in extras.nonzero()[0].tolist():
            items = extras[row].items()
            extras[row] = {n: x for n, x in items if not repeated[row, self._columns[n]]} or None
        values = np.where(repeated, np.nan, block.values)
        block = block._replace(values=values, extras=extras, conflict=conflict)
        return block, fresh.any(axis=1) | new_time
