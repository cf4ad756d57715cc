"""Everything since the last label, and the one step that approves it."""

from typing import Any

import numpy as np
from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from streamnb.config import StationConfig
from streamnb.console.context import act, asked_page, asked_period, asked_station, console, render
from streamnb.console.holdbacks import Holdback, find_holdbacks
from streamnb.console.pages.record import latest_changes
from streamnb.readings.block import UNLABELLED
from streamnb.readings.times import EARLIEST, LATEST, format_time
from streamnb.reports import Chart, Digest, Frame
from streamnb.station import BAND
from streamnb.store import StoredStation

pages = Blueprint("review", __name__)

_STEPS = 600
_COARSE_STEPS = 2
"""Enough for what needs only counts and extremes."""
_SENSORS_A_PAGE = 12
_MOST_CHOICES = 100
"""Spans beyond these are left out with no choice; a shorter period offers them."""
_CONCERNS = (
    "alarm",
    "trend",
    "warning",
    "called alert",
    "faulty values",
    "no values",
    "mostly not judged",
)
"""Why a sensor needs a look, gravest first."""


def _survey(station: StoredStation, start: int, stop: int) -> tuple[Digest, list[Holdback]] | None:
    reader, config = console().reader, station.config
    # With one page of sensors, this one pass over the store serves their charts too.
    steps = _STEPS if len(config.names) <= _SENSORS_A_PAGE else _COARSE_STEPS
    if (digest := reader.digest(station, start, stop, config.names, steps)) is None:
        return None
    first, last = digest.traces.span
    with reader.trail(station.name) as trail:
        period = range(first, last + 1)
        return digest, find_holdbacks(config, digest.attendance, trail.episodes, period)


def _by_concern(
    config: StationConfig, digest: Digest, holdbacks: list[Holdback], active: set[str]
) -> dict[str, list[str]]:
    """Each sensor with its concerns: by gravity, then `active` ones, then the furthest off."""
    tally, sigmas = digest.traces.tally, digest.traces.points.sigmas
    furthest = np.fmax.reduce(np.abs(sigmas), initial=0).tolist()
    held = {(each.sensor, each.kind) for each in holdbacks}
    ranked = []
    for column, name in enumerate(config.names):
        measured, judged = tally.measured[column], tally.judged[column]
        unjudged = name in config.responses and judged < measured / 2
        counted = tally.alerts[column] > 0, tally.faults[column] > 0, measured == 0, unjudged
        truths = [*((name, kind) in held for kind in _CONCERNS[:3]), *map(bool, counted)]
        concerns = [concern for concern, true in zip(_CONCERNS, truths, strict=True) if true]
        if furthest[column] > BAND and not concerns:
            concerns = [f"reached {furthest[column]:.1f} σ"]
        ranked.append((truths, (name in active, furthest[column]), name, concerns))
    ranked.sort(key=lambda each: each[:2], reverse=True)
    return {name: concerns for _, _, name, concerns in ranked}


@pages.get("/review")
def review() -> str:
    reader = console().reader
    with reader.station(asked_station()) as station:
        standing = reader.standing(station)
        reviewed = standing["reviewed"]
        due = EARLIEST if reviewed is None else reviewed + 1
        start, stop = asked_period(due, LATEST)
        # An approval ends the review of all before it, so it must not leap over any reading.
        leaps = (
            due < start
            and reader.digest(station, due, start, station.config.names[:1], _COARSE_STEPS)
            is not None
        )
        found = _survey(station, start, stop)
        facts = _under_review(station, *found) if found else {"frame": None}
    changes = latest_changes(station.name, ("label", "approve"))
    return render("review.html", station=standing, changes=changes, leaps=leaps, **facts)


def _under_review(
    station: StoredStation, whole: Digest, holdbacks: list[Holdback]
) -> dict[str, Any]:
    config, (first, last) = station.config, whole.traces.span
    active = {sensor for sensor, _ in station.alarms.active()}
    concerns = _by_concern(config, whole, holdbacks, active)
    page, count = asked_page(len(concerns), _SENSORS_A_PAGE)
    names = [*concerns][(page - 1) * _SENSORS_A_PAGE :][:_SENSORS_A_PAGE]
    # The main load of the sensor that most needs a look heads every page.
    load = config.sensors[next(iter(concerns))].explained_by[:1]
    drawn = list(dict.fromkeys([*names, *load]))
    digest = console().reader.digest(station, first, last + 1, drawn, _STEPS)
    assert digest, "the survey found readings in this period"
    frame = Frame.of(digest.traces, first, last, console().config.zone)
    points = {name: digest.traces.sensor(place) for place, name in enumerate(drawn)}
    charts = {n: Chart.of(config, n, each, frame) for n, each in points.items() if len(each.time)}
    held = [(x.sensor, x.kind, x.start, x.stop) for x in holdbacks]
    return {
        "frame": frame,
        "start": first,
        "stop": last + 1,
        "seen": station.seq,
        "waiting": int(whole.traces.confusion[UNLABELLED].sum()),
        "thinned": whole.attendance.thinned,
        "concerns": concerns,
        "needing": sum(not {*_CONCERNS}.isdisjoint(each) for each in concerns.values()),
        "names": names,
        "loads": [charts[name] for name in load if name in charts],
        "charts": charts,
        "lanes": frame.sensor_lanes([*held, *digest.attendance.own_labels()]),
        "restated": dict(zip(drawn, digest.traces.tally.restated, strict=True)),
        "holdbacks": holdbacks,
        "most": _MOST_CHOICES,
        "page": page,
        "pages": count,
    }


@pages.post("/approve")
def approve() -> ResponseReturnValue:
    """The spans are found again, so that an alarm raised since the page was drawn is left out."""
    name, (start, stop) = asked_station(), asked_period()
    with console().reader.station(name) as station:
        found = _survey(station, start, stop)
    if found is None:
        abort(404, "No stored reading is in that period.")
    left_out = [
        {"from": format_time(each.start), "to": format_time(each.stop)}
        | ({"sensor": each.sensor} if choice == "sensor" and each.sensor else {})
        for each in found[1]
        if (choice := request.form.get(each.key, each.default)) != "approve"
    ]
    period = {"from": format_time(start), "to": format_time(stop), "seen": request.form["seen"]}
    return act(name, {"command": "approve", "except": left_out} | period)
