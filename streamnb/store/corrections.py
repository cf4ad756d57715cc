"""Put other values in place of stored ones, and have the alarms follow at once."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.times import format_time
from streamnb.station import ALARM_CAUSES, Breaches, Change, Limits, Past
from streamnb.store.archive import StoredValue
from streamnb.store.records import scanned
from streamnb.store.steps import Steps, in_background
from streamnb.store.stored_station import StoredStation
from streamnb.store.surroundings import Surroundings

_MOST_LISTED = 200

type Corrections = Sequence[tuple[str, StoredValue]]


def correct_values(
    station: StoredStation, values: Corrections, announce: Callable[[list[Change]], None]
) -> Steps[dict[str, Any]]:
    """Gives what to audit with it: as `unbroken`, where limits were broken and now are not.

    A limit that the right values break raises its alarm, as a backlog with them would. Learning
    again then ends it if later values would have, and settles the model's alarms.
    """
    config, now = station.config, time.time_ns()
    sensors = {sensor for sensor, _ in values}
    moved = config.derived_from(sensors)
    limited = [
        name for name in config.names if name in moved and config.sensors[name].limits.is_set
    ]
    past = _surroundings(station, values, limited)
    before = yield from in_background(Breaches, config, limited, past, now)
    after = yield from in_background(Breaches, config, limited, _with(past, config, values), now)

    for sensor, (seq, value) in values:
        station.archive.amendments.add_correction(seq, sensor, value)
    announce(station.station.raise_alarms(after.not_in(before)))
    first = min((value.seq for _, value in values), default=station.seq)
    station.invalidate(first, config.dependents(sensors))
    unbroken = [
        [name, ALARM_CAUSES[bit], format_time(run[0].time), format_time(run[-1].time)]
        for name, bit, run in before.gone_from(after)[:_MOST_LISTED]
    ]
    return {"unbroken": unbroken} if unbroken else {}


def _surroundings(station: StoredStation, values: Corrections, limited: list[str]) -> Past:
    """All that the limits of the `limited` sensors rest on, around the corrected values."""
    config, derivation, archive = station.config, station.station.derivation, station.archive
    columns = derivation.columns() | {config.names.index(name): True for name, _ in values}
    reach = max((Limits(config.sensors[name].limits).reach for name in limited), default=0)
    surroundings = Surroundings(archive, config, columns, derivation.reach + reach)
    numbers = {value.seq for _, value in values} if limited else ()
    times = [int(scanned(archive.heads(range(seq, seq + 1)))[0]) for seq in numbers]
    return surroundings.around([(each, each) for each in times], station.seq)


def _with(past: Past, config: StationConfig, values: Corrections) -> Past:
    columns = dict(past.values)
    for sensor, (seq, value) in values:
        column = config.names.index(sensor)
        columns[column] = np.where(past.seq == seq, value, columns[column])
    return past._replace(values=columns)
