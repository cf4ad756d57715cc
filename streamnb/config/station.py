"""A station, and how its sensors depend on each other."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from streamnb.config.base import Name, Section
from streamnb.config.formula import Step, parse_formula
from streamnb.config.model import ModelConfig
from streamnb.config.sensor import AlarmConfig, Description, SensorConfig
from streamnb.config.validation import MisplacedError
from streamnb.errors import suggest

MAX_SENSORS = 1000
MAX_MODEL_SIZE = 10_000
"""At this size a copy of the model takes 55 MB, and one refit a quarter of a second."""


class StationConfig(Section):
    """A group of sensors with one verdict and one alarm."""

    description: Description | None = None
    """What and where it is, for alerts and reports."""
    sensors: Annotated[dict[Name, SensorConfig], Field(min_length=1, max_length=MAX_SENSORS)]
    """Each sensor by name."""
    model: ModelConfig = ModelConfig()
    """How rare alerts are, and what a miss costs."""
    alarm: AlarmConfig = AlarmConfig()
    """When an alarm starts and ends."""

    # `model_copy` carries these caches over, so build a new station to change its sensors.
    @cached_property
    def names(self) -> tuple[str, ...]:
        """The sensors, in the order of a block's columns."""
        return tuple(self.sensors)

    @cached_property
    def loads(self) -> frozenset[str]:
        return frozenset(load for sensor in self.sensors.values() for load in sensor.explained_by)

    @cached_property
    def model_size(self) -> int:
        """A sensor's model grows with the square of its number of loads."""
        return sum(max(len(sensor.explained_by), 1) ** 2 for sensor in self.sensors.values())

    @cached_property
    def formulas(self) -> dict[str, list[Step]]:
        """Each derived sensor's steps. A sensor comes after those that its formula names."""
        steps = {}
        for name, sensor in self.sensors.items():
            if sensor.formula is not None:
                try:
                    steps[name] = parse_formula(name, sensor.formula, self.sensors)
                except ValueError as error:
                    raise MisplacedError(str(error), "sensors", name, "formula") from None
        try:
            order = TopologicalSorter({n: self._named(s) for n, s in steps.items()}).static_order()
            return {name: steps[name] for name in order if name in steps}
        except CycleError as error:
            cycle = error.args[1][::-1]
            fault = f"goes round in a circle, {' needs '.join(cycle[:10])}; take one out"
            raise MisplacedError(fault, "sensors", cycle[0], "formula") from None

    @cached_property
    def inputs(self) -> dict[str, list[str]]:
        """The sensors that each formula names, in its order."""
        return {name: self._named(steps) for name, steps in self.formulas.items()}

    @cached_property
    def formula_inputs(self) -> frozenset[str]:
        return frozenset(name for inputs in self.inputs.values() for name in inputs)

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """For each derived sensor, the measured ones whose scans it follows, the main one first.

        That is the one that its formula leads back to by first inputs, and any backups for it.
        """
        found: dict[str, list[str]] = {}
        for steps in self.formulas.values():
            for step in steps:
                leading = step.inputs if step.operation == "first" else step.inputs[:1]
                behind = (source for name in leading for source in found.get(name, [name]))
                found[step.output] = list(dict.fromkeys(behind))
        return {name: found[name] for name in self.formulas}

    def _named(self, steps: list[Step]) -> list[str]:
        by_output = {step.output: step for step in steps[:-1]}

        def sensors(step: Step) -> Iterable[str]:
            for name in step.inputs:
                yield from sensors(by_output[name]) if name in by_output else [name]

        return list(dict.fromkeys(sensors(steps[-1])))

    @cached_property
    def calibrations(self) -> dict[str, str]:
        """For each derived sensor, a digest that changes whenever its values would."""
        digests: dict[str, str] = {}
        for name, steps in self.formulas.items():
            own = [(s.inputs, s.operation, s.window, s.tree and ast.unparse(s.tree)) for s in steps]
            behind = [(digests.get(each), self.sensors[each].unit) for each in self.inputs[name]]
            digests[name] = hashlib.sha256(json.dumps([own, behind]).encode()).hexdigest()[:16]
        return digests

    @cached_property
    def totalled(self) -> tuple[frozenset[str], frozenset[str]]:
        """The sensors behind a `sum_over`; and those behind an `increase`, which are counters."""
        steps = {step.output: step for each in self.formulas.values() for step in each}
        summed, counters = set[str](), set[str]()
        for step in reversed(steps.values()):  # a step comes after those that it needs
            if step.operation == "increase" or step.output in counters:
                counters.update(step.inputs)
            if step.operation == "sum_over" or (
                step.output in summed and step.operation != "increase"
            ):
                summed.update(step.inputs)
        return frozenset(summed - steps.keys()), frozenset(counters - steps.keys())

    def derived_from(self, names: Iterable[str]) -> set[str]:
        """These sensors, and every one whose formula leads back to them."""
        found = set(names)
        for name, inputs in self.inputs.items():
            if not found.isdisjoint(inputs):
                found.add(name)
        return found

    def dependents(self, names: Iterable[str]) -> set[str]:
        """The sensors derived from these, and those that any of them explains."""
        found = self.derived_from(names)
        return found | {n for n, s in self.sensors.items() if not found.isdisjoint(s.explained_by)}

    @cached_property
    def feeders(self) -> frozenset[str]:
        """The sensors that only feed formulas, and so are not judged."""
        fed = self.formula_inputs - self.loads
        return frozenset(
            n for n in fed if not (self.sensors[n].explained_by or self.sensors[n].baseline)
        )

    @cached_property
    def responses(self) -> tuple[str, ...]:
        """The sensors that are more than a load or a feeder."""
        others = self.loads | self.feeders
        return tuple(n for n, s in self.sensors.items() if s.explained_by or n not in others)

    def modelled(self) -> StationConfig:
        """The station as its model sees it: with no feeders, and as if all were measured."""
        if not self.formulas:
            return self
        kept = {name: s for name, s in self.sensors.items() if name not in self.feeders}
        sensors = {name: s.model_copy(update={"formula": None}) for name, s in kept.items()}
        return StationConfig(sensors=sensors, model=self.model)

    @cached_property
    def alarms(self) -> dict[str, AlarmConfig]:
        """For each sensor, the station's settings with its own in their place."""
        own = {name: s.alarm.model_dump(exclude_none=True) for name, s in self.sensors.items()}
        return {
            n: self.alarm.model_copy(update=keys) if keys else self.alarm for n, keys in own.items()
        }

    @property
    def stored(self) -> str:
        """As JSON, from which `of` makes this config again."""
        return json.dumps(self.model_dump(exclude_defaults=True), separators=(",", ":"))

    def signature(self, name: str) -> list[Any]:
        """All that a sensor's learning rests on, as JSON values: when it changes, relearn."""
        sensor = self.sensors[name]
        loads = [[load, self.sensors[load].unit] for load in sorted(sensor.explained_by)]
        return [sensor.kind, sensor.unit, sensor.baseline, loads]

    @model_validator(mode="after")
    def _check(self) -> Self:
        taken = {"time": "time", "label": "label"}
        for name, sensor in self.sensors.items():
            if (other := taken.get(name.casefold())) is not None:
                raise MisplacedError(f"clashes with {other!r}; rename it", "sensors", name)
            taken[name.casefold()] = name
            for index, load in enumerate(sensor.explained_by):
                if load not in self.sensors:
                    fault = f"{load!r} is not a sensor here; {suggest(load, self.sensors)}"
                elif load == name or load in sensor.explained_by[:index]:
                    fault = f"{load!r} is the sensor itself or is named twice; remove it"
                elif self.sensors[load].kind not in ("gauge", "switch"):
                    fault = f"{load!r} cannot be a load; name a gauge or a switch"
                else:
                    continue
                raise MisplacedError(fault, "sensors", name, "explained_by", index)
        for name, inputs in self.inputs.items():
            for text in (each for each in inputs if self.sensors[each].kind == "text"):
                fault = f"{text!r} is text; name a gauge, a switch or counts"
                raise MisplacedError(fault, "sensors", name, "formula")
        return self
