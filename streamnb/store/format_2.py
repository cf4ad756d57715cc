"""From format 2 to format 3.

That has one table of checkpoints in place of snapshots and checkpoints, a small state beside each
station's name, packed and thinned readings, and commands that wait their turn. The readings are not
rewritten here, as that would hold up the start: they are loose, and are packed like any others.
"""

import json
import re

from streamnb.store.checkpoints import Checkpoints, Encoded
from streamnb.store.database import NEW_IN_FORMAT_3, Store
from streamnb.store.packing import DamagedError, unpack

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
    checkpoints.add(first[0], Encoded.of(setup | base, with_model=True), base=True)
    station = snapshot["station"]
    newest = setup | {"station": station, "confusion": snapshot["confusion"]}
    encoded = Encoded.of(newest, with_model=station["model"] is not None)
    checkpoints.add(snapshot["seq"], encoded, stale=snapshot["relearning"])
    kept = ("seq", "amended", "relearning", "dropped", "age", "heard")
    state = {key: snapshot[key] for key in kept} | {"alarms": station["alarms"], "reached": 0}
    store.set_station_state(id_, setup | state)


def _without_comments(text: str) -> str:
    """A `#` ended a formula, and is now an error in one."""
    config = json.loads(text)
    for sensor in config["sensors"].values():
        if (formula := sensor.get("formula")) and (found := _BEFORE_A_COMMENT.match(formula)):
            sensor["formula"] = found[0]
    return json.dumps(config, separators=(",", ":"))
