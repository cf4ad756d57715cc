"""Changes of config, into the audit trail. A config holds no secrets, only their places."""

import json
from collections.abc import Iterator
from typing import Any

from streamnb.config import Config, StationConfig
from streamnb.store.database import SERVICE, Store

_SHARED_KEYS = {"sources", "max_stations", "mqtt", "metrics", "store", "timezone"}
"""Those that concern every station."""


def audit_station(
    store: Store,
    now: int,
    name: str,
    old: StationConfig,
    new: StationConfig,
    relearned: list[str],
    losing: list[str],
) -> None:
    """The sensors that are `losing` had learned from readings that are erased."""
    if old != new:
        detail = {"sensors": relearned, "changes": dict(_differences(_plain(old), _plain(new)))}
        lost = {"lost_learning": losing} if losing else {}
        store.audit(now, name, "reconfigured", "config", detail | lost)


def audit_shared(store: Store, now: int, config: Config) -> None:
    """Compares with the config that the store was last written under."""
    old, new = store.setting("config"), _plain(config, _SHARED_KEYS)
    new["patterns"] = {n: json.loads(s.stored) for n, s in config.stations.items() if "*" in n}
    if old != new:
        store.set_setting("config", new)
        if old:
            detail = {"changes": dict(_differences(old, new))}
            store.audit(now, SERVICE, "reconfigured", "config", detail)


def _plain(config: Config | StationConfig, keys: set[str] | None = None) -> Any:
    """As JSON values, with defaults spelled out and paths resolved."""
    values = config.model_dump(include=keys)
    return json.loads(json.dumps(values, default=lambda path: str(path.resolve())))


def _differences(old: Any, new: Any, *path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Like ("sensors.p.limits.high", {"old": 400, "new": 450})."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), *path, key)
    elif old != new:
        yield ".".join(path), {"old": old, "new": new}
