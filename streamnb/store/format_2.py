"""From format 2 to format 3.

That has one table of checkpoints in place of snapshots and checkpoints, a small state beside each
station's name, packed and thinned readings, commands that wait their turn, and
alarms with ids. The readings are not
rewritten here, as that would hold up the start: they are loose, and are packed like any others.
"""

import json
import math
import re
import time
from collections import defaultdict
from typing import Any

from streamnb.config import StationConfig
from streamnb.payloads import with_dates
from streamnb.readings.block import NEVER, Floats, State, Times, Why
from streamnb.readings.series import Series
from streamnb.readings.units import DAY
from streamnb.station import UNKNOWN_HORIZON
from streamnb.store.checkpoints import Checkpoints, Encoded
from streamnb.store.database import NEW_IN_FORMAT_3, Store
from streamnb.store.packing import DamagedError, unpack
from streamnb.store.setups import parsed

_BEFORE_A_COMMENT = re.compile(r"(?:`[^`]+`|[^#])*")


def from_format_2(store: Store) -> None:
    for statement in (
        "ALTER TABLE readings ADD COLUMN size INTEGER DEFAULT 0",
        "ALTER TABLE readings ADD COLUMN thinned INTEGER DEFAULT 0",
        "ALTER TABLE readings ADD COLUMN age INTEGER",
        "DROP INDEX readings_by_time",
        "ALTER TABLE stations ADD COLUMN served INTEGER",
        "ALTER TABLE stations ADD COLUMN state BLOB",
        "ALTER TABLE checkpoints RENAME TO old_checkpoints",
        *NEW_IN_FORMAT_3,
    ):
        store.db.execute(statement)
    query = (
        "SELECT station, event, max(id) FROM audit WHERE event IN ('added', 'removed') GROUP BY 1"
    )
    removed = {name for name, event, _ in store.db.execute(query) if event == "removed"}
    removed -= {*(store.setting("served") or ())}
    for id_, name in store.db.execute("SELECT id, name FROM stations").fetchall():
        _convert(store, id_, name)
        store.set_served(name, name not in removed)
    store.db.execute("DELETE FROM settings WHERE key = 'served'")
    store.db.execute("DROP TABLE snapshots")
    store.db.execute("DROP TABLE old_checkpoints")


def _convert(store: Store, id_: int, name: str) -> None:
    """The first checkpoint is the base and the snapshot the newest. The others can be made anew."""
    blob = store.value("SELECT state FROM snapshots WHERE station = ?", id_)
    query = "SELECT seq, state FROM old_checkpoints WHERE station = ? ORDER BY seq LIMIT 1"
    first = store.db.execute(query, [id_]).fetchone()
    if blob is None or first is None:
        raise DamagedError(f"the station {name!r} has no snapshot")
    snapshot, base, checkpoints = unpack(blob), unpack(first[1]), Checkpoints(store, id_)
    config, replacements = _without_comments(snapshot["config"]), snapshot["replacements"]
    setup = {"config": config, "replacements": replacements, "named_units": {}}
    base["station"] = base["station"] and _station(base["station"], config, replacements)
    checkpoints.add(first[0], Encoded.of(setup | base, with_model=True), base=True)
    station = _station(snapshot["station"], config, replacements)
    newest = setup | {"station": station, "confusion": snapshot["confusion"]}
    encoded = Encoded.of(newest, with_model=station["model"] is not None)
    # Formulas give other values than they did, which are learned beside the live readings.
    snapshot["relearning"] |= bool(parsed(config).formulas)
    _audit_unjudged(store, name, station, parsed(config))
    checkpoints.add(snapshot["seq"], encoded, stale=snapshot["relearning"])
    kept = ("seq", "amended", "relearning", "dropped", "age", "heard")
    state = {key: snapshot[key] for key in kept} | {"alarms": station["alarms"], "reached": 0}
    store.set_station_state(id_, setup | state)


def _audit_unjudged(store: Store, name: str, station: State, config: StationConfig) -> None:
    """The model's alarm of a sensor that it has ceased to judge stayed on, and now ends."""
    for alarm in station["alarms"]["alarms"]:
        unjudged = (
            alarm["cause"] in ("deviation", "trend") and alarm["sensor"] not in config.responses
        )
        if unjudged and alarm["ended"] is None:
            detail = with_dates(alarm | {"ended": station["timeline"]["watermark"]})
            store.audit(time.time_ns(), name, "alarm_cleared", "streamnb", detail)


def _station(old: State, config: str, replacements: list[list[Any]]) -> State:
    """Its memory was a table for each quantity, and is now each sensor's own."""
    timeline, health, coverage = old["timeline"], old["health"], old["coverage"]
    clocks = _rows(timeline, "newest", "previous", "offset", "leapt_from")
    reports = _rows(coverage, "reports", "until")
    return old | {
        "timeline": {key: timeline[key] for key in ("watermark", "clock", "interval", "backfill")}
        | {"sensors": clocks},
        "health": _health(health),
        "coverage": {
            name: [_times([day * DAY for day in days if day >= 0]), until > -math.inf]
            for name, (days, until) in reports.items()
        },
        "limits": {name: _rate(*timely) for name, (timely, _) in old["limits"].items()},
        "derivation": _windows(old["derivation"], parsed(config)),
        "alarms": _alarms(old["alarms"], parsed(config), replacements),
    }


def _rows(table: State, *keys: str) -> dict[str, list[Any]]:
    rows = zip(*(table[key].tolist() for key in keys), strict=True)
    return dict(zip(table["names"], map(list, rows), strict=True))


def _times(times: list[float]) -> list[Any]:
    """A Series that tells only a pace."""
    whole = sorted({int(each) for each in times if not math.isnan(each)})
    return [whole, [math.nan] * len(whole)]


def _health(old: State) -> State:
    fields = "value", "expected", "sigma", "why", "time", "heard"
    parts = {
        key: _rows(old[key] | {"names": old["names"]}, *fields) for key in ("newest", "arrived")
    }
    parts["stuck"] = _rows(old, "value", "count", "changes", "run_count", "run_time")
    parts["clock"] = _rows(old, "wrong_clock", "reused")
    return {
        name: {key: part[name] for key, part in parts.items()}
        | {"past": _times(times), "sending": float(sending)}
        for name, (times, sending) in _rows(old, "times", "sending").items()
    }


def _rate(times: Times, values: Floats) -> State:
    past = Series()
    past.merge(times, values)
    return {str(Why.RATE): [past.state(), Series().state(), past.newest, False]}


def _windows(old: State, config: StationConfig) -> State:
    """Formulas find their inputs in the store. A window may also hold values that are erased."""
    held: defaultdict[str, Series] = defaultdict(Series)
    for name in old.keys() & config.formulas.keys():
        for step, memory in zip(config.formulas[name], old[name], strict=False):
            if step.window and "times" in memory:
                held[step.inputs[0]].merge(memory["times"], memory["values"])
    signals = {
        name: {"horizon": UNKNOWN_HORIZON, "series": [[0, series.state()]]}
        for name, series in held.items()
    }
    return {"signals": signals, "formulas": {}, "apart": {}}


def _alarms(old: State, config: StationConfig, replacements: list[list[Any]]) -> State:
    memory = {"last_ended": NEVER, "breaches": [[NEVER, None]]}
    return {
        "alarms": [alarm | {"id": id_} for id_, alarm in enumerate(old["alarms"], 1)],
        "shelves": [shelf | {"alarm": None, "level": "action"} for shelf in old["shelves"]],
        "debounces": [[sensor, cause, each | memory] for sensor, cause, each in old["debounces"]],
        "last_id": len(old["alarms"]),
        "dismissed": {
            name: since - 1
            for sensor, since, _ in replacements
            for name in config.derived_from([sensor])
        },
    }


def _without_comments(text: str) -> str:
    """A `#` ended a formula, and is now an error in one."""
    config = json.loads(text)
    for sensor in config["sensors"].values():
        if (formula := sensor.get("formula")) and (found := _BEFORE_A_COMMENT.match(formula)):
            sensor["formula"] = found[0]
    return json.dumps(config, separators=(",", ":"))
