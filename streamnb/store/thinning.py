"""Which values stay when old readings are thinned. All that stay are real, with their verdicts.

A *whole* reading stays as it is. A *partial* one keeps only some of its values.
"""

from collections.abc import Iterable

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import ALERT, Floats, Mask, Times, Why
from streamnb.readings.columns import hold
from streamnb.readings.units import DAY
from streamnb.station import ACTION, WARNING
from streamnb.store.amendments import Amendments
from streamnb.store.records import ABSENT, HOURLY, PERIODS, Column, Records, dated

_FAULTY = Why.NO_VALUE | Why.OUT_OF_RANGE
_DRY = 0.5
"""A sensor that reads zero for this share of the time, and never less, is like a rain gauge."""


def thin(
    records: Records,
    columns: list[Column],
    config: StationConfig,
    amendments: Amendments,
    level: int,
) -> Records:
    """What stays of `records`, which have these `columns`, at a `level` of thinning."""
    standing, own_labels = amendments.amended(records)
    head, why, time = standing.head, records.body["why"], dated(records.head)
    values = np.where(why & _FAULTY, np.nan, standing.body["value"])
    places = {name: place for place, (name, _, _) in enumerate(columns)}

    whole = head["alarm"] | (head["status"] == ALERT) | (head["label"] == ALERT)
    if own_labels is not None:
        whole |= (own_labels == ALERT).any(axis=1)
    corrected = amendments.corrections(range(head["seq"][0], records.end))
    whole |= np.isin(head["seq"], [seq for seq, _, _ in corrected])
    whole |= (why & (ACTION | Why.DEVIATES)).any(axis=1)
    slot = time // PERIODS[level] * 3 + head["label"] % 3
    for present in (~np.isnan(records.body["value"]), ~np.isnan(values)):
        whole |= _first_of_each(slot, present & ~head["partial"][:, None]).any(axis=1)
    whole[-1] = True  # it marks the end of its chunk

    kept = whole[:, None] | _extremes(time // DAY, values) | _sums(config, places, time, values)
    if level == HOURLY:
        kept |= (why & WARNING > 0) | _changes_of_state(columns, standing)
    _add_what_they_rest_on(kept, config, places, ~np.isnan(records.body["value"]))
    return _only(records, columns, kept, whole, level)


def _first_of_each(slot: Times, present: Mask) -> Mask:
    """Each sensor's first value in each slot."""
    order = slot.argsort(kind="stable")
    count = present[order].cumsum(axis=0)
    before = (count - present[order])[slot[order].searchsorted(slot[order])]
    first = np.empty_like(present)
    first[order] = count - before == 1
    return first & present


def _extremes(day: Times, values: Floats) -> Mask:
    order, found = day.argsort(kind="stable"), np.zeros(values.shape, bool)
    days, starts = np.unique(day[order], return_index=True)
    for extreme in (np.fmin, np.fmax):
        of_day = extreme.reduceat(values[order], starts)[days.searchsorted(day)]
        found |= _first_of_each(day, values == of_day)
    return found


def _sums(config: StationConfig, places: dict[str, int], time: Times, values: Floats) -> Mask:
    """No sample gives a sum. So rain stays whenever it falls, and a counter whenever it moves.

    So do the values on either side, which tell when that began and ended.
    """
    summed, counters = config.totalled
    found = np.zeros(values.shape, bool)
    for name, place in places.items():
        (rows,) = (~np.isnan(values[:, place])).nonzero()
        own = values[rows, place]
        active = np.diff(own, prepend=np.nan) != 0 if name in counters else np.zeros(len(own), bool)
        if name in summed or _mostly_zero(time[rows], own):
            active |= own != 0
        found[rows, place] = _with_neighbours(active)
    return found


def _mostly_zero(time: Times, values: Floats) -> bool:
    """By time and not by count, so that it still holds of values that have been thinned."""
    lasted = np.abs(np.diff(time.astype(float)))
    dry = lasted[(values[1:] == 0) & (values[:-1] == 0)].sum()
    return bool(dry > _DRY * lasted.sum() and values.min() >= 0)


def _with_neighbours(chosen: Mask) -> Mask:
    wider = chosen.copy()
    wider[1:] |= chosen[:-1]
    wider[:-1] |= chosen[1:]
    return wider


def _changes_of_state(columns: list[Column], records: Records) -> Mask:
    """Each turn of a switch, and each note that differs from the one before."""
    values = records.body["value"]
    found = (values != hold(values[0], values)[:-1]) & [kind == "switch" for _, kind, _ in columns]
    for place, (name, kind, _) in enumerate(columns):
        if kind == "text":
            (rows,) = (~np.isnan(values[:, place])).nonzero()
            texts = np.array([(extras or {}).get(name) for extras in records.extras[rows]], object)
            found[rows[1:], place] = texts[1:] != texts[:-1]
    return np.asarray(found & ~np.isnan(values))


def _add_what_they_rest_on(
    kept: Mask, config: StationConfig, places: dict[str, int], present: Mask
) -> None:
    """A value that stays needs its loads and its formula's inputs, which may have come apart."""
    numbers = np.arange(len(kept))[:, None]
    latest = np.maximum.accumulate(np.where(present, numbers, -1))
    following = np.minimum.accumulate(np.where(present, numbers, len(kept))[::-1])[::-1]

    def keep(nearby: Times, sources: Iterable[str], name: str) -> None:
        if name in places:
            needing = kept[:, places[name]] & present[:, places[name]]
            for place in (places[source] for source in sources if source in places):
                rows = nearby[needing, place]
                kept[rows[(rows >= 0) & (rows < len(kept))], place] = True

    for name, sensor in config.sensors.items():
        keep(latest, sensor.explained_by, name)
    # A formula gives a value with each of its first input's, so its others must be at hand too.
    for name, inputs in config.inputs.items():
        if name in places and inputs[0] in places:
            kept[:, places[name]] |= kept[:, places[inputs[0]]] & present[:, places[inputs[0]]]
    for name, inputs in reversed(config.inputs.items()):
        keep(latest, inputs, name)
        keep(latest, inputs[1:], inputs[0])
        keep(following, inputs[1:], inputs[0])


def _only(records: Records, columns: list[Column], kept: Mask, whole: Mask, level: int) -> Records:
    rows, present = kept.any(axis=1), ~np.isnan(records.body["value"])
    if rows.all() and (kept | ~present).all():
        return records
    (head, body, extras), kept = records.take(rows), kept[rows]
    head["thinned"] = level
    head["partial"] |= ~whole[rows]
    body[~kept] = ABSENT
    for row in (extras.astype(bool) & head["partial"]).nonzero()[0]:
        names = [name for (name, _, _), x in zip(columns, kept[row], strict=True) if x]
        extras[row] = {name: extras[row][name] for name in names if name in extras[row]} or None
    return Records(head, body, extras)
