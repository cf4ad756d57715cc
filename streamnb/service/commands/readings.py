"""Take readings from an operator: read by hand, or downloaded from a logger."""

import time
from collections import Counter
from typing import Annotated, Any

from pydantic import BeforeValidator, InstanceOf, ValidationInfo

from streamnb.payloads import Mapper, check_count, to_block
from streamnb.readings.block import STATUS_NAMES, Block
from streamnb.readings.values import quote
from streamnb.service.commands.base import Command, Occasion


def _block(items: object, info: "ValidationInfo[dict[str, Any]]") -> Block:
    """Unlike a logger's message, an operator's is taken whole or not at all."""
    if not isinstance(items, list) or not items:
        raise ValueError("must be an array of readings, as on the readings topic")
    mapper = Mapper(info.context["station"])
    check_count(len(items), len(items) * mapper.width)
    readings, faults = mapper.read(items, info.context["zone"], time.time_ns())
    for row, _, key, cause in faults:
        raise ValueError(f"[{row}] {quote(key) + ': ' if key else ''}{cause}")
    times = [reading[0] for reading in readings]
    if None in times:
        raise ValueError(f"[{times.index(None)}] needs its `time`")
    return to_block(readings, times)


class Import(Command):
    creates_station = True

    readings: Annotated[InstanceOf[Block], BeforeValidator(_block)]

    def run(self, occasion: Occasion) -> str:
        verdicts, times = occasion.judge(self.readings), self.readings.time
        statuses = Counter(verdict["status"] for verdict in verdicts)
        parts = [f"{len(verdicts)} reading{'s' * (len(verdicts) != 1)} taken"]
        if verdicts:
            detail = {"from": int(times.min()), "to": int(times.max()), "readings": len(verdicts)}
            self.audit(occasion, "import", detail | {"seq": occasion.station.seq - len(verdicts)})
            parts[0] += ": " + ", ".join(f"{statuses[s]} {s}" for s in STATUS_NAMES if statuses[s])
        if conflicts := sum("conflict" in verdict for verdict in verdicts):
            parts.append(f"{conflicts} differ from a stored value of their time, so `correct` one")
        lacking = sum(any(r["cause"] == "missing_input" for r in v["reasons"]) for v in verdicts)
        if lacking:
            parts.append(f"{lacking} lack an input of a formula, so its limits were NOT checked")
        if repeats := len(times) - len(verdicts):
            parts.append(f"{repeats} were stored already")
        if active := occasion.station.alarms.active():
            parts.append(
                "in alarm: " + ", ".join(f"{name} ({cause})" for name, cause in active[:20])
            )
        return "; ".join(parts)
