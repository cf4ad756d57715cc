"""What differs between two configs, for the audit trail. A config holds no secrets."""

import json
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from streamnb.config.section import Section


def plain(value: Any) -> Any:
    """Part of a config as JSON values, with its defaults spelled out."""

    def convert(part: Section | Path) -> Any:
        if isinstance(part, Path):
            return str(part.resolve())
        return {each.name.rstrip("_"): getattr(part, each.name) for each in fields(part)}  # type: ignore[arg-type]

    return json.loads(json.dumps(value, default=convert))


def differences(old: Any, new: Any) -> dict[str, dict[str, Any]]:
    """Like {"sensors.p.limits.high": {"old": 400, "new": 450}}, from two `plain` values."""
    return dict(_walk(old, new, ()))


def _walk(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _walk(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield ".".join(path), {"old": old, "new": new}
