"""Stored readings as they were judged, beside what is now known of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Codes, Floats, Times, Why
from streamnb.station import ONE_ROUND, Derivation, as_they_stand
from streamnb.store.archive import Archive
from streamnb.store.records import ABSENT, Records, dated, inside, scanned
from streamnb.store.surroundings import Spans, Surroundings


class Reread(NamedTuple):
    """Readings in order of arrival."""

    records: Records
    """With their verdicts as they were given, and their labels as they now stand."""
    values: Floats
    """As they now stand: corrected, and derived by today's formulas."""
    own_labels: Codes | None
    """Those of single values, if any has one."""

    @property
    def time(self) -> Times:
        """By which labels find them."""
        return dated(self.records.head)

    def within(self, start: int, stop: int) -> Reread:
        if (rows := inside(self.records.head, start, stop)).all():
            return self
        own = None if self.own_labels is None else self.own_labels[rows]
        return Reread(self.records.take(rows), self.values[rows], own)

    def with_verdicts_at_values(self) -> Reread:
        """A derived value that awaited an input was judged in a later reading than its own."""
        why, time = self.records.body["why"], scanned(self.records.head)
        judged, present = why & Why.JUDGED > 0, ~np.isnan(self.values)
        astray = judged & ~present & (why & Why.DERIVED > 0)
        if not astray.any():
            return self
        body = self.records.body.copy()
        for column in np.flatnonzero(astray.any(axis=0)):
            (rows,), (homes,) = astray[:, column].nonzero(), present[:, column].nonzero()
            if len(homes):
                homes = homes[time[homes].argsort(kind="stable")]
                halfway = time[homes[:-1]] + np.diff(time[homes]) // 2
                homes = homes[halfway.searchsorted(time[rows])]
                fits = (np.abs(time[homes] - time[rows]) <= ONE_ROUND) & ~judged[homes, column]
                body[homes[fits], column] = body[rows[fits], column]
                body[rows[fits], column] = ABSENT
        return self._replace(records=self.records._replace(body=body))


class _Results:
    """A derivation that holds the stored readings around the times last asked for."""

    def __init__(self, config: StationConfig, archive: Archive) -> None:
        self._config, self._end = config, archive.end()
        self._derivation = Derivation(config)
        self._surroundings = Surroundings.of(archive, config, self._derivation)
        self._spans: Spans = []

    def holding(self, times: Times) -> Derivation:
        spans = self._derivation.spans(times)
        if not all(any(a <= start and stop <= b for a, b in self._spans) for start, stop in spans):
            # A long window is read ahead by as much, or each part would read all of it again.
            self._spans = [(start, stop + self._derivation.reach) for start, stop in spans]
            past = self._surroundings.around(self._spans, self._end)
            self._derivation = Derivation.of(self._config, past)
        return self._derivation


def reread(config: StationConfig, archive: Archive, parts: Iterable[range]) -> Iterator[Reread]:
    """The archive has the config's columns first, and may have others after them."""
    ours, results = len(config.names), _Results(config, archive)
    for part in parts:
        given = archive.read(part.start, part.stop)
        records, own = archive.amendments.amended(given)
        values, time = records.block.values, scanned(records.head)
        values[:, :ours] = as_they_stand(config, time, values[:, :ours], results.holding)
        yield Reread(given._replace(head=records.head, extras=records.extras), values, own)
