"""One sensor over a period, and labelling a span of it."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue

from streamnb.config import StationConfig
from streamnb.console.context import (
    act,
    asked_period,
    asked_sensor,
    asked_station,
    asked_time,
    console,
    render,
    way_back,
)
from streamnb.console.pages.record import latest_changes
from streamnb.readings.block import NEVER
from streamnb.readings.times import EARLIEST, LATEST, format_time
from streamnb.readings.units import DAY, YEAR
from streamnb.reports import Chart, Digest, Frame, performance_of, too_wide
from streamnb.store import Episode

pages = Blueprint("sensor", __name__)

_PRESETS = {"day": DAY, "week": 7 * DAY, "month": 31 * DAY, "year": YEAR, "all": LATEST - EARLIEST}
_STEPS = 1000
_MOST_LISTED = 20


@pages.get("/sensor")
def sensor() -> str:
    reader = console().reader
    with reader.station(asked_station(), model=True) as station:
        config, standing = station.config, reader.standing(station)
        name = asked_sensor(config)
        preset = None if {"from", "to"} & {*request.args} else request.args.get("last", "year")
        latest = standing["sensors"][name]["time"] or station.latest
        reach = _PRESETS.get(preset or "", _PRESETS["all"])
        start, stop = asked_period(max(min(latest, station.latest) - reach, EARLIEST), LATEST)
        names = [name, *config.sensors[name].explained_by]
        digest = reader.digest(station, start, stop, names, _STEPS) if latest != NEVER else None
    with reader.trail(station.name) as trail:
        episodes = [x for x in trail.episodes if x.sensor == name and x.overlaps(start, stop)]
    facts: dict[str, Any] = {"station": standing, "name": name, "preset": preset, "chart": None}
    if digest:
        first, last = digest.traces.span
        start, stop = asked_time("from", first), asked_time("to", last + 1)
        facts |= _drawn(config, names, digest, episodes, start, stop)
    moves = _moves(start, stop) if digest or not preset else {}
    facts["too_wide"] = too_wide(config.sensors[name], performance_of(standing["sensors"][name]))
    facts["changes"] = latest_changes(station.name, ("label", "approve"))
    return render("sensor.html", episodes=episodes[::-1][:_MOST_LISTED], moves=moves, **facts)


def _drawn(
    config: StationConfig,
    names: list[str],
    digest: Digest,
    episodes: list[Episode],
    start: int,
    stop: int,
) -> dict[str, Any]:
    traces = digest.traces
    frame = Frame.of(traces, start, stop, console().config.zone)
    own, *loads = (
        Chart.of(config, name, points, frame)
        if len((points := traces.sensor(place)).time)
        else None
        for place, name in enumerate(names)
    )
    alarms = [(x.sensor, x.kind, x.since, x.ended) for x in episodes]
    lanes = frame.sensor_lanes([*alarms, *digest.attendance.own_labels()]).get(names[0], {})
    station_wide = {name: bars for name, bars in frame.lanes.items() if name != "alert"}
    return {
        "frame": frame,
        "chart": own,
        "loads": list(filter(None, loads)),
        "lanes": lanes | station_wide,
        "tally": traces.tally,
        "thinned": digest.attendance.thinned,
    }


def _moves(start: int, stop: int) -> dict[str, dict[str, str]]:
    """The periods that are one step away from this one."""
    quarter = max((stop - start) // 4, 1)
    shifts = {"Earlier": (-2, -2), "Zoom out": (-2, 2), "Zoom in": (1, -1), "Later": (2, 2)}
    return {
        word: {
            key: format_time(min(max(end + shift * quarter, EARLIEST), LATEST - 1))
            for key, end, shift in zip(("from", "to"), (start, stop), pair, strict=True)
        }
        for word, pair in shifts.items()
    }


@pages.post("/span")
def span() -> ResponseReturnValue:
    """Zoom to the span that is selected, or label it."""
    period = dict(zip(("from", "to"), map(format_time, asked_period()), strict=True))
    if (label := request.form.get("label")) is None:
        path, _, query = way_back().partition("?")
        return redirect(f"{path}?{urlencode(dict(parse_qsl(query)) | period)}", 303)
    whose = {"sensor": request.form.get("sensor") or None, "excerpt": True}
    return act(asked_station(), {"command": "label", "label": label} | period | whose)
