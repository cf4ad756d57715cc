"""Readings with all that is needed to judge them now or to learn them later."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.detector.loads import WIDTH
from streamnb.readings.block import Codes, Floats, Mask, State, Times
from streamnb.readings.columns import matching


class Kept(NamedTuple):
    """The sensors whose saved learning still holds, and those whose learning as a load does."""

    sensors: Collection[str] = ()
    loads: Collection[str] = ()

    @classmethod
    def of(cls, config: StationConfig, signatures: State, forget: Collection[str]) -> Kept:
        sensors = {
            name
            for name, sensor in config.sensors.items()
            if signatures.get(name) == config.signature(name)
            and not any(part in forget for part in (name, *sensor.explained_by))
        }
        return cls(sensors, sensors.union(*(config.sensors[n].explained_by for n in sensors)))


class Rows(NamedTuple):
    time: Times
    days: Floats
    """On the station's clock. A late row lies in its past."""
    late: Mask
    label: Codes
    values: Floats
    """(n, sensors)"""
    references: Floats
    """(n, sensors) what a value is measured from: 0, or a level that needs no label."""
    loads: Floats
    """(n, loads in order of name, WIDTH)"""
    load_errors: NDArray[np.float32]
    """The same: how far off each may be, for gaps in that load's readings."""
    extras: NDArray[np.object_]

    def take(self, rows: Mask | slice | Times) -> Rows:
        return Rows._make([column[rows] for column in self])

    def copy(self) -> Rows:
        return Rows._make([column.copy("K") for column in self])

    @classmethod
    def join(cls, parts: Sequence[Rows]) -> Rows:
        """A copy in one layout, however the rows came: the last bits of a sum depend on it."""
        return cls._make(np.asfortranarray(np.concatenate(c)) for c in zip(*parts, strict=True))

    @classmethod
    def blank(cls, rows: int, config: StationConfig) -> Rows:
        sensors, loads = (rows, len(config.names)), (rows, len(config.loads), WIDTH)
        by_row = (np.zeros(rows, kind) for kind in (np.int64, float, bool, np.int8))
        values = np.full(sensors, np.nan), np.zeros(sensors), np.full(loads, np.nan)
        return cls._make((*by_row, *values, np.zeros(loads, np.float32), np.full(rows, None)))

    def state(self, config: StationConfig) -> State:
        extras = [[row, dict(extra)] for row, extra in enumerate(self.extras.tolist()) if extra]
        names = {"sensor_names": list(config.names), "load_names": sorted(config.loads)}
        return Rows.join([self])._asdict() | names | {"extras": extras}

    @classmethod
    def restore(cls, state: State, config: StationConfig, kept: Kept) -> Rows:
        """Rows that were saved, perhaps under another config, with only the `kept` columns."""
        rows = cls.blank(len(state["time"]), config)
        sensors = matching(config.names, state["sensor_names"], kept.sensors)
        loads = matching(sorted(config.loads), state["load_names"], kept.loads)
        for key in ("time", "days", "late", "label"):
            getattr(rows, key)[:] = state[key]
        for key in ("values", "references", "loads", "load_errors"):
            ours, theirs = loads if key.startswith("load") else sensors
            getattr(rows, key)[:, ours] = state[key][:, theirs]
        for row, extra in state["extras"]:
            rows.extras[row] = dict(extra)
        return rows
