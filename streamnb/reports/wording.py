"""Causes and entries of the audit trail, in an engineer's words."""

import json
from collections.abc import Callable
from typing import Any

from streamnb.store import AuditEntry

CAUSE_WORDS = {
    "deviation": "far from expected",
    "above_limit": "above its action limit",
    "below_limit": "below its action limit",
    "rate_of_change": "changing too fast",
    "above_warning": "above its warning limit",
    "below_warning": "below its warning limit",
    "limit_unchecked": "its action limit cannot be checked",
    "trend": "slow trend",
    "record_load": "a load is beyond anything learned",
    "stale_load": "a load is missing or too old",
    "warming_up": "too little is learned yet",
    "not_measured": "no recent value",
    "no_readings": "nothing has come yet",
    "no_value": "sends no value",
    "undefined": "its formula gives no value",
    "missing_input": "its formula lacks an input",
    "any": "all causes",
}
_MOST_LISTED = 20

Clock = Callable[[str], str]


def _listed(items: list[str], between: str = "; ") -> str:
    more = len(items) - _MOST_LISTED
    return between.join(items[:_MOST_LISTED]) + f"{between}and {more} more" * (more > 0)


def _span(detail: dict[str, Any], clock: Clock) -> str:
    whose = f" of {detail['sensor']}" if detail.get("sensor") else ""
    return f"{clock(detail['from'])} to {clock(detail['to'])}{whose}"


def _values(values: list[float | None]) -> str:
    return ", ".join(f"{value:.15g}" for value in values if value is not None) or "no value"


def _changes(changes: dict[str, dict[str, Any]]) -> str:
    def shown(value: object) -> str:
        return "unset" if value is None else json.dumps(value, ensure_ascii=False)

    return "; ".join(f"{key}: {shown(x['old'])} → {shown(x['new'])}" for key, x in changes.items())


def describe_entry(entry: AuditEntry, clock: Clock) -> str:
    """What it tells of, in a sentence. Its author, time and note are left to the page."""
    for describe in (_of_the_past, _of_alarms, _of_upkeep):
        if text := describe(entry, entry.detail, clock):
            return text
    return f"{entry.event.capitalize()}: {entry.text}"


def _of_the_past(entry: AuditEntry, detail: dict[str, Any], clock: Clock) -> str | None:
    match entry.event:
        case "label" if detail["label"] == "none":
            return f"Left {_span(detail, clock)} out of learning"
        case "label":
            return f"Labelled {_span(detail, clock)} {detail['label']}"
        case "approve":
            left_out = _listed([_span(each, clock) for each in detail["except"]])
            text = f"Approved {detail['changed']:,} readings of {_span(detail, clock)} as normal"
            return text + f", leaving out {left_out}" * bool(left_out)
        case "correct":
            old, new = _values(detail["old"]), _values([detail["new"]])
            return f"Corrected {detail['sensor']} at {clock(detail['time'])} from {old} to {new}"
        case "import" if detail["readings"] == 1:
            return f"Entered the reading of {clock(detail['from'])}"
        case "import":
            return f"Entered {detail['readings']:,} readings of {_span(detail, clock)}"
        case "reset":
            what = "a new offset" if detail.get("offset_only") else "afresh"
            return f"Set {detail['sensor']} to learn {what} from {clock(detail['from'])}"
        case "undo":
            return f"Undid entry {detail['entry']} ({detail['event']})"
    return None


def _of_alarms(entry: AuditEntry, detail: dict[str, Any], clock: Clock) -> str | None:
    alarms = _listed([f"{s} ({CAUSE_WORDS.get(c, c)})" for s, c in detail.get("alarms", ())], ", ")
    match entry.event:
        case "shelved":
            return f"Shelved {alarms} until {clock(detail['until'])}"
        case "acknowledged" | "unshelved":
            return f"{entry.event.capitalize()} {alarms}"
        case "shelf_expired":
            return f"The shelf of {alarms} ran out"
    return None


def _of_upkeep(entry: AuditEntry, detail: dict[str, Any], clock: Clock) -> str | None:
    match entry.event:
        case "reconfigured":
            text = f"Changed the config: {_changes(detail.get('changes', {})) or entry.text}"
            lost = _listed(detail.get("lost_learning", []), ", ")
            return text + f". What erased readings taught is lost for {lost}" * bool(lost)
        case "trimmed":
            return f"Dropped the readings of {_span(detail, clock)}, to keep to {detail['cause']}"
        case "thinned":
            counts = f"keeping {detail['kept']:,} of {detail['readings']:,}"
            return f"Thinned the readings of {_span(detail, clock)} to {detail['level']}, {counts}"
        case "train":
            counts = ", ".join(f"{count:,} {kind}" for kind, count in detail.items() if count)
            return f"Took in history: {counts}"
        case "readings_lost":
            return f"Found that readings may have been lost from the {detail['cause']}"
        case "added" | "removed":
            return f"The station was {entry.event}"
    return None
