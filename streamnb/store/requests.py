"""Operators' commands: those that wait their turn, and the answers that were given."""

import json
from typing import Any, NamedTuple

from streamnb.store.database import Store

_ANSWERS_KEPT = 2000
_FIRST = "id = (SELECT min(id) FROM commands)"


class Request(NamedTuple):
    key: str
    """By which the command is known again."""
    station: str
    id: str | int | None
    """The sender's own, for the answer."""
    body: Any
    topic: str
    """Empty if it did not come through the broker."""
    most_bytes: int
    """Of a message that it may publish."""


class Requests:
    """A stored command is carried out whatever happens, so its message may be acknowledged."""

    def __init__(self, store: Store) -> None:
        self._store, self._db = store, store.db

    def add(self, request: Request) -> None:
        row = request.key, json.dumps(request)
        self._db.execute("INSERT INTO commands VALUES (NULL, ?, '{}', ?)", row)

    def any(self) -> bool:
        return self._store.value("SELECT 1 FROM commands") is not None

    def first(self) -> tuple[Request, dict[str, Any]]:
        """That whose turn it is, and what it has noted of its progress."""
        query = "SELECT request, progress FROM commands ORDER BY id"
        request, progress = map(json.loads, self._db.execute(query).fetchone())
        return Request(*request), progress

    def note_progress(self, progress: dict[str, Any]) -> None:
        self._db.execute(f"UPDATE commands SET progress = ? WHERE {_FIRST}", [json.dumps(progress)])

    def remove_first(self) -> None:
        self._db.execute(f"DELETE FROM commands WHERE {_FIRST}")

    def is_waiting(self, key: str) -> bool:
        return self._store.value("SELECT 1 FROM commands WHERE key = ?", key) is not None

    def answer(self, key: str) -> dict[str, Any] | None:
        text = self._store.value("SELECT answer FROM answers WHERE key = ?", key)
        answer: dict[str, Any] | None = json.loads(text or "null")
        return answer

    def keep_answer(self, key: str, answer: dict[str, Any]) -> None:
        self._db.execute("REPLACE INTO answers VALUES (NULL, ?, ?)", (key, json.dumps(answer)))
        self._store.keep_newest("answers", _ANSWERS_KEPT)
