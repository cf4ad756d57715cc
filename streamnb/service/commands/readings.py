"""Take readings from an operator: read by hand, or downloaded from a logger."""

import time
from collections import Counter
from typing import Annotated, Any

from pydantic import BeforeValidator, InstanceOf, ValidationInfo

from streamnb.config import StationConfig
from streamnb.payloads import Mapper, check_count, to_block
from streamnb.readings.block import STATUS_NAMES, UNLABELLED, Block
from streamnb.readings.times import EARLIEST, LATEST
from streamnb.readings.values import quote
from streamnb.service.commands.base import Command, Occasion
from streamnb.store import Steps

_STEP_VALUES = 5000
_STEP_MODEL_SIZE, _LEAST_MODEL_SIZE = 2000, 40
"""Any labelled reading may bring a refit, whose time goes with the model's size and the second of
these. Refits to the size of the first take about 0.1 s."""


def _block(items: object, info: ValidationInfo[dict[str, Any]]) -> Block:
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

    def steps(self, occasion: Occasion) -> Steps[str]:
        station, tally, times = occasion.station, occasion.progress, self.readings.time
        size = self._step_rows(station.config)
        for start in range(tally.get("rows", 0), len(times), size):
            seq = station.seq
            self._count(tally, occasion.judge(self.readings.take(slice(start, start + size))))
            if station.seq > seq:
                new = station.archive.heads(range(seq, station.seq))["time"].tolist()
                tally["from"] = min(tally.get("from", LATEST), *new)
                tally["to"] = max(tally.get("to", EARLIEST), *new)
                tally.setdefault("seq", seq)
            tally["rows"] = start + size
            if start + size < len(times):
                yield None
        # An operator's readings are all that there are, so no limit waits for another input.
        occasion.announce(station.check_overdue(LATEST))
        if taken := sum(tally.get(status, 0) for status in STATUS_NAMES):
            span = {key: tally[key] for key in ("from", "to", "seq")}
            self.audit(occasion, "import", span | {"readings": taken})
        return self._told(occasion, Counter(tally), taken)

    def _step_rows(self, config: StationConfig) -> int:
        if (self.readings.label == UNLABELLED).all():
            return _STEP_VALUES // len(config.names)
        return max(_STEP_MODEL_SIZE // (config.model_size + _LEAST_MODEL_SIZE), 1)

    @staticmethod
    def _count(tally: dict[str, Any], verdicts: list[dict[str, Any]]) -> None:
        for verdict in verdicts:
            lacks = any(reason["cause"] == "missing_input" for reason in verdict["reasons"])
            counts = {verdict["status"]: 1, "conflicts": "conflict" in verdict, "lacking": lacks}
            tally |= {key: tally.get(key, 0) + count for key, count in counts.items()}

    def _told(self, occasion: Occasion, tally: Counter[str], taken: int) -> str:
        parts = [f"{taken} reading{'s' * (taken != 1)} taken"]
        if taken:
            parts[0] += ": " + ", ".join(f"{tally[s]} {s}" for s in STATUS_NAMES if tally[s])
        if conflicts := tally["conflicts"]:
            parts.append(f"{conflicts} differ from a stored value of their time, so `correct` one")
        if lacking := tally["lacking"]:
            parts.append(f"{lacking} lack an input of a formula, so the model did NOT judge it")
        if repeats := len(self.readings.time) - taken:
            parts.append(f"{repeats} were stored already")
        if active := occasion.station.alarms.active():
            parts.append(
                "in alarm: " + ", ".join(f"{name} ({cause})" for name, cause in active[:20])
            )
        return "; ".join(parts)
