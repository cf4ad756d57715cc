"""One sensor's alarm for one cause, in the manner of ISA-18.2.

Only that sensor's own values move it: neither another sensor's normal value nor the loss of this
one clears it.
"""

from math import isnan
from typing import Any, Final

from streamnb.config import AlarmConfig
from streamnb.readings.block import NEVER, State, Why
from streamnb.station.debounce import CLEAR, CONFIRMED, UNCONFIRMED, Debounce
from streamnb.station.reading import ACTION, Value
from streamnb.station.verdicts import finite

UNLISTED: Final = "unlisted"
UNACKNOWLEDGED: Final = "unacknowledged"
ACKNOWLEDGED: Final = "acknowledged"
ENDED: Final = "ended"

TRANSITIONS: Final[dict[tuple[str, str], str]] = {
    (UNLISTED, "raise"): UNACKNOWLEDGED,
    (UNACKNOWLEDGED, "raise"): UNACKNOWLEDGED,
    (UNACKNOWLEDGED, "clear"): ENDED,
    (UNACKNOWLEDGED, "acknowledge"): ACKNOWLEDGED,
    (UNACKNOWLEDGED, "withdraw"): UNLISTED,
    (ACKNOWLEDGED, "raise"): UNACKNOWLEDGED,
    (ACKNOWLEDGED, "clear"): UNLISTED,
    (ACKNOWLEDGED, "withdraw"): UNLISTED,
    (ENDED, "raise"): UNACKNOWLEDGED,
    (ENDED, "acknowledge"): UNLISTED,
    (ENDED, "withdraw"): UNLISTED,
}
"""An active alarm is raised again when a warning becomes an action alarm. One is withdrawn when
nearer inputs have disproved each derived value that was behind it."""

_MOST_BREACHES: Final = 1000
"""An alarm with more derived values behind it is never withdrawn."""

type Entry = dict[str, Any]
"""An alarm as it is announced. It is replaced, never changed."""


class Alarm:
    def __init__(self, sensor: str, cause: str, bit: int, delays: AlarmConfig) -> None:
        self.sensor, self.cause, self.bit = sensor, cause, bit
        self.entry: Entry | None = None
        self.stage = CLEAR
        self.debounce = Debounce(delays, delays.on_readings if bit == Why.DEVIATES else 1)
        self.last_ended = NEVER
        self._breaches: dict[int, float | None] = {}
        """The derived values behind it, by time. NEVER stands for anything else."""

    def state(self) -> State:
        return self.debounce.state() | {
            "last_ended": self.last_ended,
            "breaches": [list(each) for each in self._breaches.items()],
        }

    def restore(self, state: State) -> None:
        self.debounce.restore(state)
        self.last_ended, self._breaches = state["last_ended"], dict(state["breaches"])

    def follow_on_from(self, twin: Alarm) -> None:
        """Take over its runs. What the twin did not see is not withdrawn for want of a cause."""
        self.debounce = twin.debounce
        self._breaches = twin._breaches | ({} if twin.stage != CLEAR else {NEVER: None})

    def level_at(self, stage: int) -> str:
        is_action = stage == CONFIRMED and self.bit & (ACTION | Why.DEVIATES)
        return "action" if is_action else "warning"

    def set_entry(self, entry: Entry | None) -> None:
        self.entry = entry
        if entry is None or entry["ended"] is not None:
            self.stage = CLEAR
        else:
            self.stage = CONFIRMED if entry["level"] == self.level_at(CONFIRMED) else UNCONFIRMED

    def standing(self) -> str:
        if self.entry is None:
            return UNLISTED
        if self.stage == CLEAR:
            return ENDED
        return ACKNOWLEDGED if self.entry["acknowledged_by"] else UNACKNOWLEDGED

    def move(self, event: str, fields: Entry) -> Entry | None:
        """Gives its entry with these `fields`, though it may have left the list; None if the event
        does not apply.
        """
        after = TRANSITIONS.get((self.standing(), event))
        if after is None:
            return None
        entry = fields if event == "raise" or self.entry is None else self.entry | fields
        self.set_entry(None if after == UNLISTED else entry)
        return entry

    def is_idle(self) -> bool:
        """Whether a good value would change nothing."""
        return self.stage == CLEAR and not self.debounce.runs

    def revise(self, value: Value) -> bool:
        """Take in a new result for a scan. Gives whether nothing is behind the alarm any more."""
        if value.time not in self._breaches:
            return False
        if value.why & self.bit:
            self._breaches[value.time] = finite(value.number)
        else:
            del self._breaches[value.time]
        if self.entry is not None and self.entry["since"] == value.time and self._breaches:
            self._restate(self.entry, value)
        return not self._breaches

    def _restate(self, entry: Entry, value: Value) -> None:
        """The value that raised it has changed, so it tells of the first that still stands."""
        first = min(self._breaches)
        if first != NEVER:
            self.entry = entry | {"since": first, "value": self._breaches[first]}
            if value.is_evidence():
                self.entry.pop("stale_inputs", None)

    def weigh(self, value: Value, slow: bool) -> int:
        """The stage that it should have after this value."""
        beyond = value.why & self.bit != 0
        if beyond and self.has_had(value):
            return self.stage
        if beyond:
            self._note_breach(value)
        elif not (value.counts and self._speaks_of(value)):
            return self.stage
        slow = slow and self.bit == Why.DEVIATES
        return self.debounce.update(self.stage, value, beyond, value.near & self.bit != 0, slow)

    def has_had(self, value: Value) -> bool:
        """Whether it only revises a breach."""
        if value.former is not None and value.former.why & self.bit:
            return True
        return value.revises and value.time in self._breaches

    def _speaks_of(self, value: Value) -> bool:
        if self.bit == Why.DEVIATES:
            return value.why & Why.JUDGED != 0
        return not isnan(value.number) if self.bit == Why.UNCHECKED else value.is_evidence()

    def _note_breach(self, value: Value) -> None:
        if self.entry is None and not self.debounce.runs:
            self._breaches.clear()
        can_change = value.why & Why.DERIVED and not self.bit & Why.OF_MODEL
        if can_change and len(self._breaches) < _MOST_BREACHES:
            self._breaches[value.time] = finite(value.number)
        else:
            self._breaches[NEVER] = None
