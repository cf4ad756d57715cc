"""When one derived sensor's results are told to its limits, its alarms and the model.

A reading gives the result of its own scan, unless an input for that is still due. It also gives
each earlier or later result that it changes. The model sees one result of a scan at most.
"""

from math import isnan, nan
from typing import Final

from streamnb.readings.block import NEVER, UNLABELLED, State, Why
from streamnb.readings.units import MINUTE
from streamnb.station.formulas.joining import MODEL_WAITS, NOTHING_WAITS, ONE_ROUND, Joining
from streamnb.station.formulas.signal import ABSENT, GOOD, MISSING, NOTHING, STALE, Sample, Signal
from streamnb.station.reading import Reading, Value

LONGEST_WAIT: Final = 10 * MINUTE
"""By the gateway's clock. A scan's limits are then checked with the inputs that are at hand."""
_MOST_UNJUDGED: Final = 1000
WHY_OF_QUALITY: Final[tuple[int, ...]] = (
    0,
    Why.OUT_OF_RANGE,
    Why.MISSING_INPUT,
    Why.MISSING_INPUT,
    Why.UNDEFINED,
)


class Formula:
    def __init__(self, column: int, source: int, output: Signal, joins: list[Joining]) -> None:
        """`joins` are all the steps behind it with several inputs."""
        self.column = column
        self.source = source
        """The column of the measured sensor whose scans it follows."""
        self._output, self._joins = output, joins
        self._present = NEVER
        """The time of its present value."""
        self._waiting: Value | None = None
        self._unjudged: dict[int, int] = {}
        """The scans that the model has yet to see, each with its label."""

    def state(self) -> State:
        value = self._waiting
        return {
            "present": self._present,
            "waiting": value and [value.time, value.stamped, value.received, value.late],
            "unjudged": [list(each) for each in self._unjudged.items()],
        }

    def restore(self, state: State) -> None:
        self._present, self._unjudged = state["present"], dict(state["unjudged"])
        if state["waiting"]:
            value = self._waiting = Value(self.column, nan, 0, NEVER, NEVER)
            value.time, value.stamped, value.received, value.late = state["waiting"]

    def update(self, reading: Reading, source: Value | None, is_given: bool) -> None:
        """Add its results to a reading, which may have the `source`, or a value in its own unit."""
        time, changes, waiting = reading.scan, self._output.changes, self._waiting
        is_new = time in changes and changes[time][1] == ABSENT
        is_scan = source is not None or (is_new and not is_given)
        told: list[Value] = []
        if waiting is not None:
            self._end_wait(waiting, reading, is_scan, told)
        for moment, former in changes.items():
            is_own = moment == time and (is_scan or is_given)
            if not is_own and (waiting is None or moment != waiting.time):
                told.append(self._revision(moment, former, reading))
        if is_scan:
            self._scan(reading, source, not is_new, told)
        elif self._unjudged and not is_given:
            self._bring_to_model(reading, told)
        if told:
            self._mark_present(reading, source, told)
        if len(told) > 1:
            told.sort(key=lambda value: value.time)
        reading.values += told

    def _mark_present(self, reading: Reading, source: Value | None, told: list[Value]) -> None:
        """Its present value is that of its last scan, less one that waits or is dated ahead."""
        present = self._output.last_time(max(reading.latest, reading.scan))
        if source is not None and source.late and source.current:
            present = reading.scan  # the station takes the later ones for wrongly dated
        if self._waiting is not None and present == self._waiting.time:
            present = self._output.last_time(present - 1)
        is_told = False
        for value in told:
            if not value.waits:
                value.current = value.time == present
                is_told = is_told or value.current
        if not is_told and present not in (self._present, NEVER):
            value = self._revision(present, self._output.at(present), reading)
            value.current = True
            told.append(value)
        self._present = present

    def _scan(self, reading: Reading, source: Value | None, again: bool, told: list[Value]) -> None:
        sample = self._output.at(reading.scan)
        if sample[1] == ABSENT:
            return
        value = self._value(reading.scan, sample, reading.received)
        value.stamped, value.revises = reading.stamped, again
        if source is not None:
            value.late, value.current = source.late, source.current
            value.wrong_clock = source.wrong_clock
            value.revises = again and not source.why & Why.CONFLICT
        elif reading.late:
            value.late, value.current = True, False
        waits = self._awaits(value.time)
        if waits == NOTHING_WAITS:
            if self._unjudged:
                self._unjudged.pop(value.time, None)
            told.append(value)
            return
        self._waiting = value
        self._leave_for_model(value.time, reading.label)
        if waits == MODEL_WAITS or sample[1] != GOOD:
            told.append(self._placeholder(value, sample[1] != GOOD))
        if waits == MODEL_WAITS:
            told.append(self._for_limits(value))

    def _placeholder(self, waiting: Value, is_fault: bool) -> Value:
        """It says in the verdict that an input is lacking."""
        value = self._value(waiting.time, (nan, MISSING), waiting.received)
        value.stamped, value.waits = waiting.stamped, True
        value.counts, value.current = is_fault, is_fault and waiting.current
        return value

    def _awaits(self, time: int) -> int:
        waits = NOTHING_WAITS
        for step in self._joins:
            waits = max(waits, step.awaits(time))
        return waits

    def _end_wait(self, waiting: Value, reading: Reading, is_scan: bool, told: list[Value]) -> None:
        """It ends when the input comes, or when the station has gone on without it."""
        time = waiting.time
        if is_scan or reading.scan - time > ONE_ROUND or not self._awaits(time):
            self._waiting = None
            if not (is_scan and reading.scan == time):
                value = self._for_limits(waiting)
                value.counts = self._output.at(time)[1] != ABSENT
                value.received = reading.received
                told.append(value)

    def _for_limits(self, waiting: Value) -> Value:
        """A waiting scan as it now stands."""
        value = self._value(waiting.time, self._output.at(waiting.time), waiting.received)
        value.stamped, value.late, value.revises = waiting.stamped, waiting.late, True
        value.counts = value.in_verdict = False
        return value

    def overdue(self, now: int) -> Value | None:
        """The scan that has waited too long for an input, if there is one."""
        waiting = self._waiting
        if waiting is None or abs(now - waiting.received) < LONGEST_WAIT:
            return None
        return self._for_limits(waiting)

    def _revision(self, time: int, former: Sample, reading: Reading) -> Value:
        sample = self._output.at(time)
        value = self._value(time, sample, reading.received)
        value.revises, value.counts, value.in_verdict = True, False, False
        value.late = time < self._present
        if former[1] == GOOD:
            value.former = self._value(time, former, reading.received)
            value.former.revises, value.former.late = True, value.late
        elif sample[1] == GOOD:
            self._leave_for_model(time, UNLABELLED)
        return value

    def _leave_for_model(self, time: int, label: int) -> None:
        self._unjudged.setdefault(time, label)
        if len(self._unjudged) > _MOST_UNJUDGED:
            del self._unjudged[next(iter(self._unjudged))]

    def _bring_to_model(self, reading: Reading, told: list[Value]) -> None:
        """A reading that completes a scan of about its own time has that result in its verdict."""
        results = self._output.good
        if not results.size or not (told or self._has_new_input()):
            return
        time: int = results.times[results.nearest(reading.scan)]
        if time not in self._unjudged or abs(time - reading.scan) > ONE_ROUND or self._awaits(time):
            return
        if all(value.time != time for value in told):
            told.append(self._revision(time, NOTHING, reading))
        label = self._unjudged.pop(time)
        if reading.label == UNLABELLED:
            reading.label = label
        for value in told:
            if value.time == time:
                value.counts = value.in_verdict = True

    def _has_new_input(self) -> bool:
        return any(signal.changes for step in self._joins for signal in step.inputs)

    def _value(self, time: int, sample: Sample, received: int) -> Value:
        why = Why.DERIVED | WHY_OF_QUALITY[max(sample[1], GOOD)]
        return Value(self.column, sample[0], why, time, received)

    def stale_inputs(self, time: int) -> list[str]:
        """The sensors whose last known value its result at this time rests on."""
        if self._output.at(time)[1] != STALE:
            return []
        others = [signal for step in self._joins for signal in step.inputs[1:]]
        lacking = [signal.name for signal in others if isnan(signal.nearest(time)[0])]
        return list(dict.fromkeys(name.split("\n")[0] for name in lacking))
