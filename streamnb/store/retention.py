"""When a station's oldest readings have outlived `store.retention`, and which times are erased."""

import numpy as np

from streamnb.config import StoreConfig
from streamnb.readings.block import NEVER, Mask, State, Times
from streamnb.readings.units import DAY
from streamnb.store.archive import Archive
from streamnb.store.chunks import Chunk
from streamnb.store.records import dated

_GRAINS = 32
_MOST_CHUNKS = 64
"""To erase in one commit."""
_MOST_SPANS = 100

Spans = list[list[int]]
"""First and last times, in order."""


class Retention:
    def __init__(self, state: State, bounds: StoreConfig) -> None:
        self.bounds = bounds
        self.dropped: Spans = state["dropped"]
        """A repeat from one of these spans cannot be known."""
        self.age: int = state["age"]
        """How long the gateway has been taking this station's readings."""
        self._heard: int = state["heard"]
        """Its clock at the last of them."""
        self._looked = NEVER
        """The age at which nothing was found to erase."""

    def state(self) -> State:
        return {"dropped": self.dropped, "age": self.age, "heard": self._heard}

    @property
    def grain(self) -> int:
        """Readings are erased this long a stretch at a time, so no chunk may be longer."""
        return self.bounds.retention // _GRAINS

    def note_arrivals(self, arrivals: Times) -> None:
        # No leap of the gateway's clock counts for more than a grain.
        waits = np.diff(arrivals, prepend=arrivals[0] if self._heard == NEVER else self._heard)
        self.age += int(waits.clip(0, self.grain).sum())
        self._heard = int(arrivals[-1])

    def age_of(self, chunk: Chunk, archive: Archive) -> int:
        if chunk.age is not None:
            return chunk.age
        return self.age - max(self._heard - int(archive.head(chunk)["received"][-1]), 0)

    def note_dropped(self, times: Times) -> None:
        self.dropped = _with_times(self.dropped, times)

    def was_dropped(self, times: Times) -> Mask:
        inside = np.zeros(len(times), bool)
        for first, last in self.dropped:
            inside |= (times >= first) & (times <= last)
        return inside

    @property
    def due(self) -> bool:
        """Whether it is time to look for readings to erase."""
        return self.age > self.bounds.retention and self.age - self._looked >= self.grain

    def outlived(self, archive: Archive) -> list[Chunk]:
        """The first few chunks that are wholly past the retention.

        Their readings' own times, their arrivals and the station's age must all say so.
        """
        found = []
        for chunk in archive.chunks("TRUE", most=_MOST_CHUNKS):
            head = archive.head(chunk)
            newest = int(np.maximum(dated(head), head["received"]).max())
            by_age = self.age - self.age_of(chunk, archive)
            if min(by_age, self._heard - newest) <= self.bounds.retention:
                break
            found.append(chunk)
        if not found:
            self._looked = self.age
        return found


def _with_times(spans: Spans, times: Times) -> Spans:
    """Add `times`. A long hole parts two spans, so that one wild time covers nothing else."""
    times = np.unique(times)
    steps = np.diff(times)
    hole = max(31 * DAY, 3 * int(np.sort(steps)[len(steps) // 2]) if len(steps) else 0)
    runs = np.split(times, (steps > hole).nonzero()[0] + 1)
    merged: Spans = []
    for first, last in sorted(spans + [[int(run[0]), int(run[-1])] for run in runs]):
        if merged and first - merged[-1][1] <= hole:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged[-_MOST_SPANS:]
