"""Recognise readings that came before: redelivered by the broker, or resent by a logger."""

import numpy as np

from streamnb.monitor.block import Block, Mask
from streamnb.monitor.station import Station
from streamnb.service.archive import Archive


def without_repeats(
    block: Block, archive: Archive, station: Station, received: int
) -> tuple[Block, Mask]:
    """The block without the values already held for their time and sensor, and its new rows."""
    time = block.time
    if time[0] > archive.newest and (time[1:] > time[:-1]).all():
        return block, np.ones(len(time), bool)
    timeline, measured = station.timeline, station.screen.measured
    present = ~np.isnan(measured(block.values))
    times, held = time, present
    if (stored := archive.at(time)) is not None:
        # A clock that was wrong gives one time to different readings: only equal values repeat.
        head = stored.head
        reused = (head["time"] > timeline.mark) | timeline.corrected(head["time"], received)
        counts = ~(reused | timeline.restarted(head["time"]))
        for row in (~counts).nonzero()[0]:
            values, same_time = stored.body["value"][row], block.values[time == head["time"][row]]
            counts[row] = ((same_time == values) | np.isnan(values)).all(axis=1).any()
        times = np.concatenate((head["time"][counts], time))
        held = np.concatenate((~np.isnan(measured(stored.body["value"][counts])), present))

    # For each row, and each sensor: how often it came with this time in the rows above.
    order = times.argsort(kind="stable")
    ordered = times[order]
    first = ordered.searchsorted(ordered)
    above = held[order].cumsum(axis=0) - held[order]
    mine = order.argsort()[-len(time) :]
    new = present & (above == above[first])[mine]
    rows = np.where(present.any(axis=1), new.any(axis=1), first[mine] == mine)
    extras = block.extras.copy()
    for row in extras.nonzero()[0]:
        names = {column[0] for column, kept in zip(archive.columns, new[row], strict=True) if kept}
        extras[row] = {name: extra for name, extra in extras[row].items() if name in names} or None
    values = np.where(present & ~new, np.nan, block.values)
    return block._replace(values=values, extras=extras), rows
