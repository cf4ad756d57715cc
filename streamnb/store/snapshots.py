"""A station's whole state at one reading. There is one for each station."""

import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import NEVER, State
from streamnb.station import Replacement, Station
from streamnb.store.database import Store
from streamnb.store.packing import DamagedError, pack, unpack
from streamnb.store.records import Records


def blank_snapshot(station: Station) -> State:
    return {
        "config": station.config.stored,
        "station": station.state(),
        "seq": 0,
        "age": 0,
        "heard": NEVER,
        "replacements": [],
        "amended": [],
        "dropped": [],
        "relearning": False,
        "confusion": np.zeros((2, 3), np.int64),
    }


def read_snapshot(store: Store, name: str) -> State:
    blob = store.value("SELECT state FROM snapshots WHERE station = ?", store.station_id(name))
    if blob is None:
        raise DamagedError(f"the station {name!r} has no snapshot")
    return unpack(blob)


def write_snapshot(store: Store, name: str, snapshot: State) -> None:
    store.db.execute(
        "REPLACE INTO snapshots VALUES (?, ?)", (store.station_id(name), pack(snapshot))
    )


def resume(
    config: StationConfig, state: State, replacements: Sequence[Replacement], tail: Records | None
) -> Station:
    """A snapshot's station after the readings since. With no model, their stored verdicts stand."""
    station = Station(config, state, replacements=replacements)
    if tail is not None:
        known = tail.judgement if state["model"] is None else None
        station.process(tail.block, tail.head["received"], known)
    return station


def config_of(snapshot: State) -> StationConfig:
    return _parsed(snapshot["config"])


@lru_cache(64)
def _parsed(text: str) -> StationConfig:
    """The stations of one pattern share their config."""
    return StationConfig.of(json.loads(text))
