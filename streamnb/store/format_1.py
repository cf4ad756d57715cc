"""From format 1 to format 2.

That adds corrections and more kinds of label, keeps a whole station in each checkpoint, and
differs in a station's memory of time, health and alarms.
"""

import numpy as np

from streamnb.readings.block import NEVER, State, Why
from streamnb.readings.series import MISSED
from streamnb.readings.units import DAY
from streamnb.store.database import CORRECTIONS, Store
from streamnb.store.packing import pack, unpack
from streamnb.store.setups import parsed


def from_format_1(store: Store) -> None:
    for column in ("sensor TEXT", "kind TEXT", "entry INTEGER"):
        store.db.execute(f"ALTER TABLE labels ADD COLUMN {column}")
    store.db.execute(CORRECTIONS)
    query = "SELECT station, min(seq), state FROM checkpoints GROUP BY station"
    for id_, seq, blob in store.db.execute(query).fetchall():
        first = pack({"station": None, "confusion": unpack(blob)["confusion"]})
        store.db.execute(
            "UPDATE checkpoints SET state = CASE seq WHEN ? THEN ? END WHERE station = ?",
            (seq, first, id_),
        )
    for id_, blob in store.db.execute("SELECT station, state FROM snapshots").fetchall():
        store.db.execute(
            "REPLACE INTO snapshots VALUES (?, ?)", (id_, pack(_convert(unpack(blob))))
        )


def _convert(snapshot: State) -> State:
    config, old = parsed(snapshot["config"]), snapshot["station"]
    health, timeline, names = old["health"], old["timeline"], list(config.names)
    never, zeros = np.full(len(names), NEVER), np.zeros(len(names), np.int64)
    new = {
        "sensors": {name: config.signature(name)[:2] for name in names},
        "calibrations": {},
        "model": None,
        "p_alert": old["verdict"][0],
        "derivation": {},
        "limits": {name: [recent, recent] for name, recent in old["limits"].items()},
    }
    new["timeline"] = {key: timeline[key] for key in ("clock", "backfill")} | {
        "names": names,
        "watermark": timeline["mark"],
        "interval": timeline["step"],
        "newest": old["newest"],
        "previous": never,
        "offset": zeros,
        "leapt_from": never,
    }
    new["health"] = health | {
        "names": names,
        "newest": health,
        "arrived": health,
        "times": np.full((len(names), 4), np.nan),
        "sending": health["pace"],
        "wrong_clock": zeros > 0,
        "reused": zeros,
    }
    pace = health["pace"] / DAY
    last = (timeline["clock"] - timeline["mark"] + health["time"].astype(float)) / DAY
    new["coverage"] = {
        "names": names,
        "reports": last[:, None] - pace[:, None] * [2, 1, 0],
        "until": np.where(health["why"] & Why.JUDGED, last + MISSED * pace, -np.inf),
    }

    # Which value held an alarm was not kept, so the sensor's latest stands in.
    panel = old["panel"]
    runs: dict[tuple[str, str], State]
    runs = {(a["sensor"], a["cause"]): {} for a in panel["alarms"] if a["ended"] is None}
    runs |= {(s, c): {"all": [count, since, since]} for s, c, count, since in panel["streaks"]}
    new["alarms"] = {"alarms": panel["alarms"], "shelves": panel["shelves"], "debounces": []}
    for (sensor, cause), run in runs.items():
        time, heard = (int(health[key][config.names.index(sensor)]) for key in ("time", "heard"))
        debounce = {"runs": run, "holder": time, "not_after": min(time, heard)}
        new["alarms"]["debounces"].append([sensor, cause, debounce])
    replaced = [[name, since, False] for name, since in snapshot.pop("resets").items()]
    return snapshot | {
        "station": new,
        "replacements": replaced,
        "amended": [],
        "heard": int(health["heard"].max(initial=NEVER)),
    }
