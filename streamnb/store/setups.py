"""How a station is set up, and its state carried from one setup to another."""

import json
from functools import lru_cache
from typing import NamedTuple

from streamnb.config import StationConfig
from streamnb.readings.block import State
from streamnb.station import Replacement, Station
from streamnb.store.learning import Confusion


class Setup(NamedTuple):
    """All that a station's learning rests on, beside its readings."""

    config: StationConfig
    replacements: list[Replacement]
    named_units: dict[str, str]
    """The units that were given to sensors which had none. That changes no value."""

    @classmethod
    def of(cls, state: State) -> Setup:
        replacements = [Replacement(*each) for each in state["replacements"]]
        return cls(parsed(state["config"]), replacements, state["named_units"])

    def state(self) -> State:
        return self._asdict() | {"config": self.config.stored}

    def with_config(self, config: StationConfig) -> Setup:
        return Setup(config, self.replacements, self.named_units | _new_units(self.config, config))

    def with_replacement(self, new: Replacement) -> Setup:
        kept = [
            each
            for each in self.replacements
            if each.sensor != new.sensor or (new.offset_only and each.since < new.since)
        ]
        return self._replace(replacements=[*kept, new])

    def saved(self, station: Station | None, confusion: Confusion) -> State:
        """What a checkpoint holds. None stands for a station that has seen nothing."""
        state = station and station.state()
        return self.state() | {"station": state, "confusion": confusion.copy()}

    def restore(self, saved: State) -> Station:
        """A saved station under this setup. It keeps what it had learned, where that holds."""
        then, state = Setup.of(saved), saved["station"]
        if state and (named := self._named(then.config)) is not then.config:
            state = _restated(state, then.config, named)
        forget = [
            x.sensor for x in {*self.replacements} - {*then.replacements} if not x.offset_only
        ]
        return Station(self.config, state, replacements=self.replacements, forget=forget)

    def lost_from(self, old: StationConfig) -> list[str]:
        """The sensors whose learning under `old` does not hold under this config."""
        old, new = self._named(old), self.config
        same = {n for n in new.names if n in old.sensors and old.signature(n) == new.signature(n)}
        changed = {n for n in same if old.calibrations.get(n) != new.calibrations.get(n)}
        lost = new.dependents(changed) | ({*old.names} - same)
        return [name for name in new.responses if name in lost]

    def _named(self, old: StationConfig) -> StationConfig:
        """`old`, with the units that have since been named and still stand."""
        standing = _new_units(old, self.config).items() & self.named_units.items()
        units = {name: {"unit": unit} for name, unit in standing}
        if not units:
            return old
        sensors = {n: s.model_copy(update=units.get(n)) for n, s in old.sensors.items()}
        return StationConfig(sensors=sensors)


def _new_units(old: StationConfig, new: StationConfig) -> dict[str, str]:
    had_none = {name for name, sensor in old.sensors.items() if sensor.unit is None}
    return {name: s.unit for name, s in new.sensors.items() if s.unit and name in had_none}


def _restated(state: State, old: StationConfig, new: StationConfig) -> State:
    """A station's state, with what it says of `old` said of `new`."""

    def follow(saved: State, was: State, now: State) -> State:
        return {name: now[name] if was.get(name) == x else x for name, x in saved.items()}

    signatures = [{name: each.signature(name) for name in each.names} for each in (old, new)]
    kinds = [{name: x[:2] for name, x in each.items()} for each in signatures]
    state = state | {
        "sensors": follow(state["sensors"], *kinds),
        "calibrations": follow(state["calibrations"], old.calibrations, new.calibrations),
    }
    if model := state["model"]:
        followed = {"signatures": follow(model["detector"]["signatures"], *signatures)}
        state["model"] = model | {"detector": model["detector"] | followed}
    return state


@lru_cache(64)
def parsed(text: str) -> StationConfig:
    """The stations of one pattern share their config."""
    return StationConfig.of(json.loads(text))
