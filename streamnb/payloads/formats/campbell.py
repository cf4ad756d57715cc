"""Campbell Scientific's CSIJSON and GeoJSON: a list of names, and rows of values."""

from typing import Any

from streamnb.config import MAX_NAME
from streamnb.payloads.messages import PayloadError
from streamnb.payloads.records import ABSENT, Cut, Flaw, Payload, Record
from streamnb.readings.values import quote


def cut(payload: Payload, _path: str | None) -> Cut:
    body, find = payload.json, payload.find
    fields, data = find(body, "head.fields"), find(body, "data")
    names = find(body, "properties.observationNames")
    observed = find(body, "properties.observations")
    if isinstance(fields, list) and isinstance(data, list):
        names = [find(field, "name") for field in fields]
        rows = ((f"data[{i}]", find(row, "time"), find(row, "vals")) for i, row in enumerate(data))
    elif isinstance(names, list) and isinstance(observed, dict):
        rows = ((f"observations {quote(time)}", time, row) for time, row in observed.items())
    else:
        needs = "`head.fields` and `data`, or `observationNames` and `observations` in `properties`"
        raise PayloadError("bad_shape", f"a Campbell message needs {needs}")
    if not all(isinstance(name, str) and len(name) <= MAX_NAME for name in names):
        raise PayloadError("bad_shape", f"each field needs a name of at most {MAX_NAME} characters")
    return Cut((_record(names, *row) for row in rows), body)


def _record(names: list[Any], place: str, time: object, row: object) -> Record | Flaw:
    if not isinstance(row, list) or len(row) != len(names):
        return Flaw(place, f"needs an array of {len(names)} values, one for each field")
    return Record(place, dict(zip(names, row, strict=True)), ABSENT if time is None else time)
