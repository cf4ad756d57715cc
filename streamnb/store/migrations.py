"""Open a store, and bring it up to date.

Two things have versions. The store's *format* covers all that users gave or were told, and moves up
by migrations. The *model* has a version of its own and is never migrated: it is a function of the
stored readings, so it is learned again from them.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamnb.detector import Detector
from streamnb.store.checkpoints import Checkpoints, drop_models
from streamnb.store.database import FORMAT, SERVICE, Store
from streamnb.store.format_1 import from_format_1
from streamnb.store.format_2 import from_format_2
from streamnb.store.losses import Losses
from streamnb.store.packing import unpack

log = logging.getLogger(__name__)

MIGRATIONS = {1: from_format_1, 2: from_format_2}
"""For each older format: what turns it into the next, within a transaction."""


@contextmanager
def open_store(folder: Path, *, write: bool) -> Iterator[Store]:
    """The store in today's format. A reader of an older one gets a copy, and changes nothing."""
    with Store(folder, write=write) as store:
        with store.explained():
            if write:
                with store.transaction():
                    Losses(store).check_receipt()
            if (store.format, store.setting("model")) != (FORMAT, Detector.VERSION):
                if write:
                    _upgrade(store, _keep_old_file(store))
                else:
                    store.work_on_copy()
                    _upgrade(store, None)
        yield store


def _upgrade(store: Store, copy: Path | None) -> None:
    """In one transaction, so that a kill or a full disk leaves the store as it was."""
    old_format, names = store.format, store.stations()
    relearn = store.setting("model") != Detector.VERSION
    with store.transaction():
        for version in range(old_format, FORMAT):
            MIGRATIONS[version](store)
        store.db.execute(f"PRAGMA user_version = {FORMAT}")
        store.set_setting("model", Detector.VERSION)
        if relearn:
            drop_models(store, "TRUE")
            store.db.execute("UPDATE checkpoints SET stale = NOT base")
        if names:
            detail = {"format": {"old": old_format, "new": FORMAT}, "relearn": relearn}
            kept = {"old_file": copy.name} if copy else {}
            store.audit(time.time_ns(), SERVICE, "upgraded", "streamnb", detail | kept)
    if names and relearn:
        log.info("the model is new: limits alone judge until the stored readings are learned again")


def _keep_old_file(store: Store) -> Path | None:
    """What dropped readings taught is in the old model alone, so that must not be thrown away."""
    if store.setting("model") == Detector.VERSION:
        return None
    if not (names := [name for name in store.stations() if _taught_by_dropped(store, name)]):
        return None
    copy = store.file.with_name(f"format{store.format}-model{store.setting('model') or 1}.db")
    for draft in copy.parent.glob(f"{copy.name}.*.part"):  # from an attempt that was killed
        draft.unlink()
    store.copy_to(copy)
    log.warning(
        "%s learned from readings that have since been dropped, which the new model cannot; "
        "the old store is kept as %s",
        ", ".join(names[:20]),
        copy,
    )
    return copy


def _taught_by_dropped(store: Store, name: str) -> bool:
    id_ = store.station_id(name)
    if store.format > 2:
        return Checkpoints(store, id_).hold_erased()
    first = store.value("SELECT state FROM checkpoints WHERE station = ? ORDER BY seq", id_)
    return bool(unpack(first)["confusion"].any())
