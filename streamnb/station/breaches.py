"""The limits that stored values break, as far as a correction may change that."""

from streamnb.config import StationConfig
from streamnb.readings.block import NEVER, Why
from streamnb.readings.times import LATEST
from streamnb.station.formulas.derivation import Derivation, stored_signal
from streamnb.station.formulas.formula import WHY_OF_QUALITY
from streamnb.station.formulas.past import Past
from streamnb.station.formulas.signal import ABSENT, Sample
from streamnb.station.limits import Limits
from streamnb.station.reading import ACTION, WARNING, Value

type Run = tuple[str, int, list[Value]]
"""A sensor, a limit's bit, and successive values that break it."""


def _scans(
    config: StationConfig, name: str, derivation: Derivation, past: Past
) -> list[tuple[int, Sample]]:
    if step := derivation.last_steps.get(name):
        results = [(time, step.result(time)) for time in step.all_scans(LATEST)]
        return [(time, sample) for time, sample in results if sample[1] != ABSENT]
    signal = stored_signal(config, config.names.index(name), past)
    return [(time, signal.at(time)) for time in signal.scans(NEVER, LATEST)]


class Breaches:
    """Of some sensors, in some stored readings, taken in order of time."""

    def __init__(self, config: StationConfig, sensors: list[str], past: Past, now: int) -> None:
        self.runs: list[Run] = []
        derivation = Derivation.of(config, past)
        for name in sensors:
            column, limits = config.names.index(name), Limits(config.sensors[name].limits)
            under_way: dict[int, list[Value]] = {}
            for time, (number, quality) in _scans(config, name, derivation, past):
                value = Value(column, number, WHY_OF_QUALITY[quality], time, now)
                value.late, value.revises = True, True
                limits.update(value)
                under_way = self._extend(name, value, under_way)

    def _extend(
        self, name: str, value: Value, under_way: dict[int, list[Value]]
    ) -> dict[int, list[Value]]:
        broken, extended = value.why & (ACTION | WARNING), {}
        for bit in (1 << place for place in range(broken.bit_length()) if broken >> place & 1):
            if bit not in under_way:
                self.runs.append((name, bit, []))
            extended[bit] = under_way.get(bit, self.runs[-1][2])
            extended[bit].append(value)
        return extended

    def _times(self) -> set[tuple[str, int, int]]:
        return {(name, bit, value.time) for name, bit, values in self.runs for value in values}

    def not_in(self, other: Breaches) -> list[Value]:
        """The values that break a limit here and not there, marked with only such limits."""
        known, found = other._times(), []
        for name, bit, values in self.runs:
            for value in (each for each in values if (name, bit, each.time) not in known):
                why = bit | value.why & Why.MISSING_INPUT
                found.append(Value(value.column, value.number, why, value.time, value.received))
        return found

    def gone_from(self, other: Breaches) -> list[Run]:
        """The runs of which nothing is left there."""
        known = other._times()
        return [
            (name, bit, values)
            for name, bit, values in self.runs
            if all((name, bit, value.time) not in known for value in values)
        ]
