"""One sensor, with its limits and its alarm."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from streamnb.config.base import Choice, Duration, Period, Section, one_or_many, written
from streamnb.config.formula import MAX_LENGTH
from streamnb.config.validation import MisplacedError
from streamnb.readings.values import MISSING_CODES

MAX_LOADS = 8

_Count = Annotated[int, Field(ge=1, le=10**6)]
Description = Annotated[
    str, Field(max_length=500), AfterValidator(lambda text: " ".join(text.split()))
]


class RangeConfig(Section):
    """What the instrument can really read. A value outside is a sensor fault, not evidence."""

    low: float | None = None
    """The least that the instrument can read."""
    high: float | None = None
    """The most that the instrument can read."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise MisplacedError("must be below `high`; swap them", "low")
        return self


class LimitsConfig(RangeConfig):
    """Fixed limits, which no model overrides. `low` and `high` are the action limits."""

    low: float | None = None
    """An action limit: below it, a reading is an alert whatever the model says."""
    high: float | None = None
    """An action limit: above it, a reading is an alert whatever the model says."""
    warn_low: float | None = None
    """Below this is a warning: listed and acknowledged like an alarm, but `alarm` stays false."""
    warn_high: float | None = None
    """Above this is a warning: listed and acknowledged like an alarm, but `alarm` stays false."""
    deadband: Annotated[float, Field(ge=0)] = 0.0
    """How far back inside a limit a value must come to count as good."""
    rate: Annotated[float, Field(gt=0)] | None = None
    """An action limit on the change, up or down, since the value `per` earlier."""
    rise: Annotated[float, Field(gt=0)] | None = None
    """The same for a rise alone, in place of `rate`."""
    fall: Annotated[float, Field(gt=0)] | None = None
    """The same for a fall alone, in place of `rate`. Write it with no minus sign."""
    per: Period = written("1h")
    """The time over which `rate`, `rise` and `fall` are measured."""

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        given = list(self.levels.values())
        if self.low is not None and self.high is not None and self.deadband > self.high - self.low:
            raise MisplacedError("is wider than low to high, so no alarm could end", "deadband")
        if given != sorted(given):
            raise ValueError("limits are out of order; keep low < warn_low < warn_high < high")
        return self

    @property
    def is_set(self) -> bool:
        """Whether there is any limit."""
        return bool(self.levels or self.over_period)

    @property
    def over_period(self) -> dict[str, float]:
        """The limits that are set, other than those on the value itself."""
        return self.model_dump(exclude={"deadband", "per", *self.levels}, exclude_none=True)

    @property
    def levels(self) -> dict[str, float]:
        """The limits on the value that are set."""
        levels = {side: getattr(self, side) for side in ("low", "warn_low", "warn_high", "high")}
        return {side: level for side, level in levels.items() if level is not None}


class AlarmConfig(Section):
    """The model's alarm starts, or any alarm ends, when both the count and the delay are met."""

    on_readings: _Count = 3
    """Successive deviating values of one sensor that raise its alarm. A limit needs only one."""
    on_delay: Duration = written("0s")
    """How long a deviation or a broken limit must also last."""
    off_readings: _Count = 3
    """Successive good values of that sensor that clear its alarm."""
    off_delay: Duration = written("0s")
    """How long the good values must also last."""


class SensorAlarmConfig(Section):
    """Each key that is given overrides the station's, for this sensor."""

    on_readings: _Count | None = None
    """Successive deviating values that raise its alarm. A limit needs only one."""
    on_delay: Duration | None = None
    """How long a deviation or a broken limit must also last."""
    off_readings: _Count | None = None
    """Successive good values that clear its alarm."""
    off_delay: Duration | None = None
    """How long the good values must also last."""


class SensorConfig(Section):
    """One instrument. It needs no key: `{}` is a gauge that is judged on its raw value."""

    description: Description | None = None
    """What and where it is, for alerts and reports."""
    unit: str | None = None
    """Shown with values. Never converted."""
    kind: Choice[Literal["gauge", "switch", "counts", "text"]] = "gauge"
    """Whether it gives a number, on or off, counts of events, or free text."""
    formula: Annotated[str, Field(max_length=MAX_LENGTH)] | None = None
    """How its value is worked out from other sensors, such as `0.2 * increase(tips)`."""
    explained_by: Annotated[tuple[str, ...], Field(max_length=MAX_LOADS), one_or_many(str)] = ()
    """The loads that move it. It is judged against what they say it should read."""
    baseline: Period | None = None
    """Judge it against its own level over this time: for sudden events only."""
    max_age: Period | None = None
    """How long its latest value may stand in as a load or in a formula. By default, by its pace."""
    alarm: SensorAlarmConfig = SensorAlarmConfig()
    """When its alarms start and end, if not as the station's do."""
    limits: LimitsConfig = LimitsConfig()
    """Fixed limits, which no model overrides."""
    range: RangeConfig = RangeConfig()
    """What the instrument can read. Beyond it a value is a sensor fault."""
    missing: Annotated[tuple[float, ...], one_or_many(float)] = MISSING_CODES
    """Codes by which a logger says that it could not measure. Each shows as a sensor fault."""
    silent_after: Period | None = None
    """How long without a value makes it silent. By default, its pace decides."""
    stuck_after: Period | None = None
    """How long at one value makes it stuck. By default, its habits decide."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.explained_by and self.baseline:
            raise MisplacedError("cannot go with `explained_by`; keep one of them", "baseline")
        if self.kind != "gauge" and (self.explained_by or self.baseline):
            raise MisplacedError("only a gauge has `explained_by` or `baseline`; remove it", "kind")
        if self.kind != "gauge" and self.formula is not None:
            raise MisplacedError("only a gauge has a `formula`; remove it", "kind")
        for side, sign in (("high", 1), ("low", -1)):
            limit, bound = getattr(self.limits, side), getattr(self.range, side)
            if None not in (limit, bound) and limit * sign >= bound * sign:
                fault = "can never be broken, as values beyond `range` are faults; widen `range`"
                raise MisplacedError(fault, "limits", side)
        return self
