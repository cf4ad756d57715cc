"""Derived values as they now stand, each in the reading of its own scan."""

from collections.abc import Callable

import numpy as np

from streamnb.config import StationConfig, Step
from streamnb.readings.block import Floats, Mask, Times, Why
from streamnb.readings.values import MAX_VALUE
from streamnb.station.formulas.derivation import Derivation
from streamnb.station.formulas.expression import OF_COLUMNS, function_of
from streamnb.station.formulas.operation import Operation
from streamnb.station.formulas.signal import STALE, Signal
from streamnb.station.limits import Limits
from streamnb.station.reading import Value
from streamnb.station.screen import Screen


def as_they_stand(
    config: StationConfig, time: Times, given: Floats, holding: Callable[[Times], Derivation]
) -> Floats:
    """The `given` values, screened, with the derived ones. `time` is from `scan_times`.

    `holding` gives a derivation that holds all that the results at some times rest on. Arithmetic
    on inputs that came in one reading needs none, and is worked out a column at a time.
    """
    screen, places = Screen(config), {name: at for at, name in enumerate(config.names)}
    given = screen.raw(given)
    values, present = screen.measured(given), ~np.isnan(given)
    if not config.formulas:
        return values
    good = np.where(screen.impossible(values), np.nan, values)
    known = dict(zip(config.names, good.T, strict=True))
    open_rows: dict[str, Mask] = {}
    for name, steps in config.formulas.items():
        for step in steps:
            known[step.output] = _within_readings(step, known, len(time))
        result, column = known[name], places[name]
        np.copyto(values[:, column], result, where=~np.isnan(result))
        known[name] = np.where(screen.impossible(result, column), np.nan, result)
        open_rows[name] = np.isnan(result) & ~present[:, column]
        if _follows_its_source(config, name):
            open_rows[name] &= present[:, places[config.sources[name][0]]]
    if (wanted := np.any([*open_rows.values()], axis=0)).any():
        derivation = holding(time[wanted])
        signals = derivation.signals
        for name, rows in open_rows.items():
            sources = {signals[each]: present[:, places[each]] for each in config.sources[name]}
            rows = rows & _stand_for_scans(time, sources)
            limits = Limits(config.sensors[name].limits)
            values[rows, places[name]] = _numbers(derivation.last_steps[name], time[rows], limits)
    return values


def _within_readings(step: Step, known: dict[str, Floats], rows: int) -> Floats:
    """Its results where it is arithmetic and each input has a good value; elsewhere NaN."""
    if step.operation != "arithmetic":
        return np.full(rows, np.nan)
    inputs = [known[name] for name in step.inputs]
    with np.errstate(all="ignore"):
        result = function_of(step.tree, step.inputs, OF_COLUMNS)(inputs)
    complete = ~np.isnan(np.array(inputs)).any(axis=0) & (np.abs(result) <= MAX_VALUE)
    return np.asarray(np.where(complete, result, np.nan))


def _follows_its_source(config: StationConfig, name: str) -> bool:
    """Whether it has scans only where its one measured source has."""
    while name in config.formulas:
        steps, name = config.formulas[name], config.inputs[name][0]
        if config.sensors[name].max_age or any(x.operation != "arithmetic" for x in steps):
            return False
    return True


def _stand_for_scans(time: Times, sources: dict[Signal, Mask]) -> Mask:
    """At each time, the readings with the first source that has a scan then; or else the first."""
    chosen, settled = np.zeros((2, len(time)), bool)
    for signal, present in sources.items():
        chosen |= present & ~settled
        settled |= np.isin(time, signal.scans(int(time.min()), int(time.max())))
    first = np.unique(time, return_index=True)[1]
    chosen[first] |= ~settled[first]
    return np.asarray(chosen)


def _numbers(step: Operation, times: Times, limits: Limits) -> list[float]:
    numbers = []
    for time in times.tolist():
        number, quality = step.result(time)
        if quality == STALE:
            limits.check(value := Value(0, number, Why.MISSING_INPUT, time, time))
            number = value.shown()
        numbers.append(number)
    return numbers
