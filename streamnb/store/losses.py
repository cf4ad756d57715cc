"""Tell of readings that were lost out of streamnb's reach: at the broker, or on the disk.

SQLite drops the end of a damaged write-ahead log as if it had never been committed. So each commit
leaves a *receipt* in a file of its own. It is not synced, as a stale one does no harm.
"""

import json
import logging
import time
from contextlib import suppress
from typing import Any

from streamnb.store.archive import Archive
from streamnb.store.database import SERVICE, Store

log = logging.getLogger(__name__)

LOSS_CAUSES = ("session", "store")
_RECEIPT = "receipt"
_RECEIPT_BYTES = 100


class Losses:
    def __init__(self, store: Store) -> None:
        self._store, self._file = store, store.file.with_name(_RECEIPT)
        self.latest: dict[str, int] = store.setting("losses") or {}
        """For each cause, when a loss was last found."""
        self._receipt = ""

    def leave_receipt(self, station: int, readings: int) -> None:
        """After a commit. A log loses only its end, so the last station written speaks for all."""
        text = json.dumps([self._store.last_entry, station, readings])
        if text == self._receipt:
            return
        self._receipt = text
        # In place, as a file that is cut short and written again costs the flash far more.
        with suppress(OSError), self._file.open("r+b" if self._file.exists() else "wb") as file:
            file.write(text.encode().ljust(_RECEIPT_BYTES))

    def check_receipt(self) -> None:
        """In a writer's first commit."""
        try:
            entry, station, readings = json.loads(self._file.read_bytes())
        except OSError, ValueError, TypeError:
            return
        store = self._store
        if entry > store.last_entry or readings > Archive(store, station, []).end():
            self._report(
                "store",
                f"{store.file} lacks its last commits, so readings, alarms or commands are lost. "
                "Its write-ahead log was damaged, or the file replaced; check the disk, and have "
                "the loggers send their latest readings again",
            )

    def check_session(self, identity: list[Any], resumed: bool) -> None:
        """Within a commit, for each connection. `identity` is the broker and the client id."""
        if self._store.setting("session") != identity:
            self._store.set_setting("session", identity)
        elif not resumed:
            self._report(
                "session",
                "the broker has lost streamnb's session, and with it any readings sent while "
                "streamnb was away; check its persistence and `mqtt.session_expiry`, and have the "
                "loggers send those readings again",
            )

    def _report(self, cause: str, text: str) -> None:
        log.warning("%s", text)
        now = self.latest[cause] = time.time_ns()
        self._store.set_setting("losses", self.latest)
        self._store.audit(now, SERVICE, "readings_lost", "streamnb", {"cause": cause})
