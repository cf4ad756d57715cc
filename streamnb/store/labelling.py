"""What labels do to a station's stored readings."""

from collections.abc import Sequence
from typing import NamedTuple

from streamnb.readings.block import AS_ITS_READING, NEVER, NORMAL
from streamnb.store.amendments import SpanLabel
from streamnb.store.archive import CHUNK, VALUES_AT_ONCE, Archive
from streamnb.store.records import dated, inside
from streamnb.store.steps import Steps


class Effect(NamedTuple):
    held: int
    """How many readings the labels' span holds."""
    changed: int
    first: int
    """The number of the first that is changed."""


def effect_of(labels: Sequence[SpanLabel], archive: Archive) -> Steps[Effect]:
    """What new labels would change. They are all for the readings below one `seq`."""
    start, stop = min(each.start for each in labels), max(each.stop for each in labels)
    amendments, held, changed, first = archive.amendments, 0, 0, labels[0].below_seq
    for stretch in archive.stretches(max(VALUES_AT_ONCE // len(archive.columns), CHUNK)):
        ours = [x for x in labels if x.start <= stretch.last and x.stop > stretch.first]
        if not ours:
            continue
        # Retention may have erased it since the last step.
        numbers = range(max(stretch.numbers.start, archive.start()), stretch.numbers.stop)
        if numbers and len(head := archive.heads(numbers)):
            given = amendments.over(head)
            old, new = amendments.overlaid(head, given), amendments.overlaid(head, given + ours)
            differs = old.reading != new.reading
            if new.own is not None:
                differs |= (new.own != (AS_ITS_READING if old.own is None else old.own)).any(axis=1)
            held += int(inside(head, start, stop)[head["seq"] < labels[0].below_seq].sum())
            changed += int(differs.sum())
            first = int(head["seq"][differs].min(initial=first))
        yield None
    return Effect(held, changed, first)


def reviewed_until(archive: Archive) -> int | None:
    """The time of the latest reading that is labelled normal, other than by an excerpt."""
    amendments, latest = archive.amendments, NEVER
    labels = amendments.given("sensor IS NULL AND kind IS NOT 'excerpt'")
    for chunk in archive.chunks("TRUE", order="last DESC"):
        if chunk.last <= latest:
            break
        head = archive.head(chunk)
        over = [x for x in labels if x.start <= chunk.last and x.stop > chunk.first]
        normal = amendments.overlaid(head, over).reading == NORMAL
        latest = int(dated(head)[normal].max(initial=latest))
    return None if latest == NEVER else latest
