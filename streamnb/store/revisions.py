"""Changes to a station's past, and learning it again after them."""

import logging
import math
import time
from collections.abc import Sequence

from streamnb.config import StationConfig
from streamnb.readings.times import format_time
from streamnb.station import Replacement
from streamnb.store.amendments import SpanLabel
from streamnb.store.labelling import Effect, effect_of
from streamnb.store.learning import Twin, to_relearn
from streamnb.store.records import dated
from streamnb.store.steps import Steps, in_background
from streamnb.store.stored_station import StoredStation

log = logging.getLogger(__name__)


def add_labels(
    station: StoredStation, labels: Sequence[SpanLabel], exceptions: Sequence[SpanLabel] = ()
) -> Steps[Effect]:
    """Gives the effect of `labels`. The next entry audited is to be theirs and the exceptions'."""
    effect = yield from effect_of(labels, station.archive)
    # An excerpt that changes nothing still keeps its readings out of an approval.
    if effect.changed or (effect.held and labels[0].kind == "excerpt"):
        entry = station.next_entry
        given = (each._replace(entry=entry) for each in [*labels, *exceptions])
        station.archive.amendments.add_labels(given)
    if effect.changed:
        station.invalidate(min(effect.first, _first_under(station, exceptions)))
    return effect


def remove_labels(station: StoredStation, entry: int) -> bool:
    """Take back the labels of an entry of the audit trail, if any are stored."""
    if removed := station.archive.amendments.remove_labels(entry):
        station.invalidate(_first_under(station, removed))
    return bool(removed)


def _first_under(station: StoredStation, labels: Sequence[SpanLabel]) -> int:
    """No reading before this one has any of these labels."""
    if not labels:
        return station.seq
    return station.archive.numbers(min(x.start for x in labels), max(x.stop for x in labels)).start


def replace_instrument(station: StoredStation, replacement: Replacement) -> Steps[None]:
    """Learn a new instrument from its stored readings: wholly, or only its offset."""
    setup = station.setup.with_replacement(replacement)
    yield from station.prepare(setup)
    station.set_up(setup, station.config.derived_from([replacement.sensor]))
    station.invalidate(0)


def differs(old: StationConfig, new: StationConfig) -> bool:
    """The order of the sensors counts too."""
    return old != new or old.names != new.names


def reconfigure(station: StoredStation, config: StationConfig) -> tuple[list[str], list[str]]:
    """Gives the sensors to learn again, and those that lose what erased readings taught them."""
    old, setup = station.config, station.setup.with_config(config)
    if not differs(old, config):
        return [], []
    station.set_up(setup)
    if changed := to_relearn(old, config):
        before, after = old.calibrations, config.calibrations
        recalibrated = (name for name in config.names if before.get(name) != after.get(name))
        station.invalidate(0, config.dependents(recalibrated))
    return changed, setup.lost_from(old) if changed and station.checkpoints.hold_erased() else []


def relearn(station: StoredStation) -> Steps[None]:
    """The live model goes on judging until the twin has caught up."""
    checkpoints, relearning = station.checkpoints, station.relearning
    station.save()
    yield from checkpoints.prune()
    twin = relearning.twin = yield from _twin(station, station.seq)
    saved_at, spacing, size = twin.seq, checkpoints.spacing(), checkpoints.all()[-1].bytes
    behind = math.inf
    # While readings keep coming it never quite arrives, so the last few are learned on the spot.
    while (left := station.seq - twin.seq) and not behind <= left <= twin.piece:
        behind = left
        yield from twin.learn(station.archive, station.seq)
        relearning.reached = twin.seq
        if twin.seq < station.seq and spacing.allows(saved_at, twin.seq, station.seq, size):
            saved_at, saved = twin.seq, station.setup.saved(twin.station, twin.confusion)
            yield from checkpoints.save(saved_at, saved, station.retention.bounds.max_size)
    twin.learn_at_once(station.archive, station.seq)
    relearning.twin = None
    yield from station.adopt(twin)


def _twin(station: StoredStation, seq: int) -> Steps[Twin]:
    """From the last checkpoint that leads to `seq`."""
    checkpoint = station.checkpoints.before(seq, with_model=True)
    saved = station.checkpoints.load(checkpoint, with_model=True)
    restored = yield from in_background(station.setup.restore, saved)
    return Twin(restored, checkpoint.seq, saved["confusion"])


def erase_outlived(station: StoredStation) -> Steps[None]:
    """Erase some readings that are past the retention. What they taught stays, in a new base."""
    revision = station.relearning.revision
    for step in () if station.relearning.owed else _erase_outlived(station):
        yield step
        if station.relearning.revision != revision:  # the base would lack that change
            return


def _erase_outlived(station: StoredStation) -> Steps[None]:
    archive, checkpoints = station.archive, station.checkpoints
    if not (chunks := station.retention.outlived(archive)):
        return
    if (edge := chunks[-1].end) > checkpoints.all()[-1].seq:
        yield from station.checkpoint()
    twin = yield from _twin(station, edge)
    while twin.seq < edge:
        yield from twin.learn(archive, edge)
    saved = station.setup.saved(twin.station, twin.confusion)
    yield from checkpoints.save(edge, saved, station.retention.bounds.max_size, base=True)
    times = dated(archive.heads(range(chunks[0].seq, edge)))
    archive.erase_before(edge)
    station.retention.note_dropped(times)
    station.save()
    first, last = int(times.min()), int(times.max())
    text = "%s: dropped %d readings, of %s to %s, to keep to `store.retention`"
    log.warning(text, station.name, len(times), format_time(first), format_time(last))
    detail = {"from": first, "to": last, "readings": len(times), "cause": "store.retention"}
    station.audit(time.time_ns(), "trimmed", "streamnb", detail)
    yield from checkpoints.prune()
