"""Stored readings as they were judged, beside what is now known of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from streamnb.config import StationConfig
from streamnb.readings.block import Codes, Floats, Times
from streamnb.station import Derivation, Screen
from streamnb.store.archive import CHUNK, VALUES_AT_ONCE, Archive
from streamnb.store.checkpoints import Checkpoint, Checkpoints
from streamnb.store.records import Records, dated, inside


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


def reread(
    config: StationConfig,
    archive: Archive,
    checkpoints: Checkpoints,
    formulas_at: Callable[[Checkpoint], Derivation],
    parts: Iterable[range],
) -> Iterator[Reread]:
    """A formula may have a memory, so it is run on from a checkpoint, or from the part before."""
    ours, screen = len(config.names), Screen(config)
    derivation, reached = None, -1

    def as_they_stand(given: Records) -> Reread:
        records, own = archive.amendments.amended(given)
        values = records.block.values
        if derivation:
            raw = derivation.raw(values[:, :ours])
            values[:, :ours], _ = derivation.advance(raw, records.timing)
        else:
            values[:, :ours] = screen.measured(values[:, :ours])
        return Reread(given._replace(head=records.head, extras=records.extras), values, own)

    for part in parts:
        if config.formulas:
            if (checkpoint := checkpoints.before(part.start, with_model=False)).seq > reached:
                derivation, reached = formulas_at(checkpoint), checkpoint.seq
            while reached < part.start:
                most = max(VALUES_AT_ONCE // ours, CHUNK)
                reached = as_they_stand(archive.read_some(reached, part.start, most)).records.end
            reached = part.stop
        yield as_they_stand(archive.read(part.start, part.stop))
