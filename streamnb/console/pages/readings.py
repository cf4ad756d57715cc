"""Hand readings: entering values and correcting them, each queried first if it looks wrong."""

import math
import time
from typing import Any

import numpy as np
from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from streamnb.config import StationConfig
from streamnb.console.context import act, asked_sensor, asked_station, asked_time, console, render
from streamnb.console.doubts import doubt
from streamnb.console.pages.record import latest_changes
from streamnb.readings.block import Block, Why
from streamnb.readings.times import EARLIEST, LATEST, SKEW, format_time, parse_time
from streamnb.readings.values import Extra, parse_value
from streamnb.reports import Points
from streamnb.station import ACTION
from streamnb.store import StoredStation

pages = Blueprint("readings", __name__)

_PAST_STEPS = 500
_MOST_OFFERED = 15
_FIELD = "value:"
"""Before a sensor's name, which could otherwise be that of another field."""

Remarks = dict[str, str]
"""By sensor; under `time` if about the time, which is no sensor's name."""


def _parsed(
    config: StationConfig, typed: Remarks
) -> tuple[dict[str, tuple[float, Extra]], Remarks]:
    values, faults = {}, {}
    for name, text in typed.items():
        try:
            values[name] = parse_value(text, config.sensors[name].kind)
            if not math.isfinite(values[name][0]):
                faults[name] = "that is not a value"
        except ValueError as error:
            faults[name] = str(error)
    return values, faults


def _past(station: StoredStation, names: list[str]) -> dict[str, Points]:
    digest = console().reader.digest(station, EARLIEST, LATEST, names, _PAST_STEPS)
    return {name: digest.traces.sensor(place) for place, name in enumerate(names)} if digest else {}


def _doubts(station: StoredStation, moment: int, values: dict[str, tuple[float, Extra]]) -> Remarks:
    """About the values, and about those that formulas derive from them."""
    config, now = station.config, time.time_ns()
    row = [values[name][0] if name in values else math.nan for name in config.names]
    extras = {name: extra for name, (_, extra) in values.items() if extra is not None}
    verdicts = station.foresee(Block.of([moment], [row], extras=extras or None), now)
    given = [
        n for n, x in zip(config.names, verdicts.block.values[0], strict=True) if not np.isnan(x)
    ]
    names = list(dict.fromkeys([*values, *given]))
    past, found = _past(station, names), {}
    for name in names:
        at = 0, config.names.index(name)
        value = values[name][0] if name in values else verdicts.block.values[at]
        earlier = past[name].value if past else np.empty(0)
        said = doubt(
            config.sensors[name], value, verdicts.expected[at], verdicts.sigma[at], earlier
        )
        if verdicts.why[at] & (Why.DEVIATES | ACTION):
            said = said or "is a sudden change from its last value"
        if said:
            found[name] = f"{value:.10g} {said}"
    return found | ({"time": "is in the future"} if moment > now + SKEW else {})


def _confirmed(doubts: Remarks) -> bool:
    """A form that was queried sends back the queries, so a value typed since is queried anew."""
    return {*doubts.values()} <= {*request.form.getlist("confirmed")}


@pages.route("/readings", methods=["GET", "POST"])
def enter() -> ResponseReturnValue:
    reader, posted = console().reader, request.method == "POST"
    faults: Remarks = {}
    doubts: Remarks = {}
    with reader.station(asked_station(), model=posted) as station:
        config, standing = station.config, reader.standing(station)
        texts = {name: request.form.get(_FIELD + name, "").strip() for name in config.names}
        typed = {name: text for name, text in texts.items() if text}
        if posted:
            values, faults = _parsed(config, typed)
            try:
                moment = parse_time(request.form.get("time", ""), console().config.zone)
            except ValueError as error:
                faults["time"] = str(error)
            else:
                # A withdrawn value that is sent again would be passed over as a repeat.
                taken = (name for name in typed if station.archive.values_at(name, moment))
                faults |= dict.fromkeys(taken, "it was entered for that time before; correct that")
            if typed and not faults:
                doubts = _doubts(station, moment, values)
    if typed and not faults and _confirmed(doubts):
        reading = typed | {"time": format_time(moment)}
        return act(station.name, {"command": "import", "readings": [reading]})
    facts = {"typed": typed, "faults": faults, "doubts": doubts, "field": _FIELD}
    changes = latest_changes(station.name, ("import", "correct"))
    return render("readings.html", station=standing, changes=changes, **facts)


@pages.route("/correct", methods=["GET", "POST"])
def correct() -> ResponseReturnValue:
    reader, text = console().reader, request.form.get("value", "").strip()
    faults: Remarks = {}
    doubts: Remarks = {}
    with reader.station(asked_station()) as station:
        config, standing = station.config, reader.standing(station)
        name = asked_sensor(config)
        past = _past(station, [name]).get(name)
        moment = asked_time("time", standing["sensors"][name]["time"] or time.time_ns())
        digest = reader.digest(station, moment, moment + 1, [name], _PAST_STEPS)
        stored = digest.traces.sensor(0) if digest else None
    body: dict[str, Any] = {"command": "correct", "sensor": name, "time": format_time(moment)}
    if "withdraw" in request.form:
        return act(station.name, body | {"withdraw": True})
    if request.method == "POST":
        values, faults = _parsed(config, {name: text})
        if not faults and past and stored and len(stored.time):
            value, others = values[name][0], past.value[past.time != moment]
            said = doubt(config.sensors[name], value, stored.expected[0], stored.sigma[0], others)
            doubts = {name: f"{value:.10g} {said}"} if said else {}
        if not faults and _confirmed(doubts):
            return act(station.name, body | {"value": text})
    offered = [*zip(past.time.tolist(), past.value.tolist(), strict=True)] if past else []
    return render(
        "correct.html",
        station=standing,
        name=name,
        moment=moment,
        stored=stored,
        offered=offered[::-1][:_MOST_OFFERED],
        faults=faults,
        doubts=doubts,
        changes=latest_changes(station.name, ("import", "correct")),
    )
