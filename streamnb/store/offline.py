"""Work on a store from outside the service: train it, look at it, copy it."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import Config
from streamnb.errors import StreamnbError
from streamnb.payloads import alarms_body, with_dates
from streamnb.readings.block import STATUS_NAMES, Block
from streamnb.readings.times import LATEST
from streamnb.station import AlarmKey, Change, Station
from streamnb.store.database import FILE, FORMAT, Store
from streamnb.store.learning import counts_of
from streamnb.store.migrations import open_store
from streamnb.store.registry import StationRegistry
from streamnb.store.requests import Requests
from streamnb.store.steps import advance
from streamnb.store.stored_station import StoredStation


def train_station(
    config: Config, name: str, blocks: Iterable[Block], tell: Callable[[str], None]
) -> tuple[Counter[str], list[AlarmKey]]:
    """Take history as if it had come over MQTT, publishing nothing. Each block is one commit.

    Counts the readings as `normal`, `alert`, `unlabelled`, `empty`, `repeated` or `expired`, and
    also as `late` or `conflicting`. Gives the alarms that are active at the end, too. The config is
    applied to this station alone.
    """
    counts: Counter[str] = Counter()
    with open_store(config.state_dir, write=True) as store:
        registry = StationRegistry(store, config, tell)
        with registry.commit():
            registry.configure_only(config, name)
            listed = set(registry[name].alarms)
        registry.finish_chores()
        for block in blocks:
            with registry.commit():
                counts.update(_take_history(registry.edit(name), block, listed))
            registry.finish_chores()
        station = registry[name]
        if counts.total() > counts["repeated"] + counts["expired"]:
            with registry.commit():
                # Readings from files tell nothing of the loggers now.
                registry.edit(name).station.end_history()
                station.audit_alarms(time.time_ns(), station.check_overdue(LATEST))
                advance(station.checkpoint(), math.inf)
                station.audit(time.time_ns(), "train", "streamnb", counts)
        return counts, station.alarms.active()


def _take_history(
    station: StoredStation, block: Block, listed: Collection[AlarmKey]
) -> dict[str, int]:
    """Of the alarms that are not `listed` already, only those that outlast the block are kept."""
    # Storing these again would only push newer readings out.
    expired = station.forgotten(block)
    counts = {"expired": int(expired.sum())}
    if expired.all():
        return counts
    block, alarms, now = block.take(~expired), station.alarms, time.time_ns()
    before = set(alarms.active())
    verdicts, new, _ = station.take(block, now)
    if verdicts:
        counts["late"] = int(verdicts.late.sum())
        counts["conflicting"] = int(verdicts.block.conflict.any(axis=1).sum())
        alarms.drop_ended(keep=listed)
        lasting = sorted(before ^ {*alarms.active()})
        station.audit_alarms(
            now, (Change(0, *k, k not in before, alarms.entry(k)) for k in lasting)
        )
        station.save()
        empty = np.isnan(verdicts.block.values).all(axis=1)
        first = ~station.station.repeats_a_lesson(verdicts.block)
        labels = np.bincount(verdicts.block.label[~empty & first] % 3, minlength=3).tolist()
        counts |= zip((*STATUS_NAMES[:2], "unlabelled"), labels, strict=True)
        counts["empty"] = int(empty.sum())
    return counts | {"repeated": int((~new).sum())}


def read_status(config: Config, only: str | None = None) -> dict[str, Any]:
    """Every station as of the last commit, in plain JSON values."""
    now, running = time.time_ns(), False
    found: dict[str, dict[str, Any]] = {}
    if (config.state_dir / FILE).exists():
        with open_store(config.state_dir, write=False) as store, store.explained():
            running = store.in_use()
            for name in filter(config.station, store.stations()):
                if only in (None, name):
                    station = StoredStation(store, name, config.store)
                    station.alarms.unshelve(station.alarms.expired(now))
                    found[name] = station.summary(now)
    for name in config.named_stations:
        if name not in found and only in (None, name):
            nothing = counts_of(0, np.zeros((2, 3), np.int64), None)
            found[name] = Station(config.stations[name]).summary(now) | nothing
    if only and not found:
        raise StreamnbError(f"the station {only!r} has sent no reading yet")
    for summary in found.values():
        summary["sensors"] = {name: with_dates(s) for name, s in summary["sensors"].items()}
    return {"running": running, "stations": {name: alarms_body(s) for name, s in found.items()}}


def read_latest(config: Config, name: str) -> dict[str, float | None]:
    """Each sensor's latest stored value, if the station has a store that can be read."""
    try:
        sensors = read_status(config, name)["stations"][name]["sensors"]
    except StreamnbError, OSError:
        return {}
    return {sensor: about["value"] for sensor, about in sensors.items()}


def is_running(config: Config) -> bool:
    """Whether a process has the store open for writing."""
    if not (config.state_dir / FILE).exists():
        return False
    with Store(config.state_dir, write=False) as store:
        return store.in_use()


class Progress(NamedTuple):
    learning: object
    """None unless a running service has to learn the station again. It changes as that gets on."""
    damage: str | None


def read_progress(config: Config, name: str) -> Progress:
    with Store(config.state_dir, write=False) as store, store.explained():
        if not store.in_use() or store.format != FORMAT:
            return Progress(None, None)
        owed = (
            name in store.stations() and store.station_state(store.station_id(name))["relearning"]
        )
        return Progress([store.setting("learning")] if owed else None, store.setting("damage"))


def read_request(config: Config, key: str) -> tuple[dict[str, Any] | None, bool]:
    """A command's answer if it has one, and whether it is stored and waits for one."""
    with open_store(config.state_dir, write=False) as store, store.explained():
        requests = Requests(store)
        return requests.answer(key), requests.is_waiting(key)


def back_up(config: Config, file: Path) -> None:
    """Copy one moment of the store, in the format that it has, while the service may be writing."""
    if file.exists():
        raise StreamnbError(f"{file} exists; name a new file")
    with Store(config.state_dir, write=False) as store:
        file.touch()  # so that a bad path is reported as one
        file.unlink()
        store.copy_to(file)
