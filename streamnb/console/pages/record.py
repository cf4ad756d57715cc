"""What has happened at a station and been done about it: alarms, changes and the report."""

from collections.abc import Collection
from io import BytesIO
from itertools import islice
from typing import Any

from flask import Blueprint, abort, request, send_file
from flask.typing import ResponseReturnValue

from streamnb.console.context import (
    act,
    asked_page,
    asked_period,
    asked_station,
    console,
    render,
    standing_of,
)
from streamnb.errors import StreamnbError
from streamnb.readings.times import EARLIEST, LATEST
from streamnb.service import can_undo
from streamnb.store import AuditEntry, CorruptError

pages = Blueprint("record", __name__)
pages.add_app_template_global(can_undo)

_ROWS_A_PAGE = 50
_LATEST_CHANGES = 5
_FIELDS = {
    "ack": ("sensor",),
    "shelve": ("sensor", "for"),
    "unshelve": ("sensor",),
    "undo": ("entry",),
}
"""The commands that are sent just as their forms have them."""


def latest_changes(station: str, events: Collection[str]) -> list[AuditEntry]:
    with console().reader.trail(station) as trail:
        entries = (entry for entry in reversed(trail.entries.values()) if entry.event in events)
        return list(islice(entries, _LATEST_CHANGES))


def _listing(template: str, name: str, oldest_first: list[Any]) -> str:
    page, count = asked_page(len(oldest_first), _ROWS_A_PAGE)
    rows = oldest_first[::-1][(page - 1) * _ROWS_A_PAGE :][:_ROWS_A_PAGE]
    return render(template, station=standing_of(name), rows=rows, page=page, pages=count)


@pages.get("/alarms")
def alarms() -> str:
    with console().reader.trail(name := asked_station()) as trail:
        episodes = sorted(trail.episodes, key=lambda episode: episode.since)
    return _listing("alarms.html", name, episodes)


@pages.get("/changes")
def changes() -> str:
    with console().reader.trail(name := asked_station()) as trail:
        entries = [x for x in trail.entries.values() if not x.event.startswith("alarm_")]
    return _listing("changes.html", name, entries)


@pages.post("/command")
def command() -> ResponseReturnValue:
    if (verb := request.form.get("command")) not in _FIELDS:
        abort(400, "That is not a command of this form.")
    fields = {key: request.form.get(key) or None for key in _FIELDS[verb]}
    # Only the alarms that the page showed are answered, whatever has been raised since.
    ids = request.form.getlist("alarm", int)
    return act(asked_station(), {"command": verb} | fields | ({"alarms": ids} if ids else {}))


@pages.get("/report")
def report() -> str:
    return render("report-form.html", station=standing_of(asked_station()))


@pages.get("/report.html")
def download() -> ResponseReturnValue:
    reader = console().reader
    with reader.station(asked_station(), model=True) as station:
        try:
            page = reader.report(station, *asked_period(EARLIEST, LATEST))
        except CorruptError:
            raise
        except StreamnbError as error:
            abort(404, f"There is nothing to report: {error}.")
    name = f"{station.name}-report.html"
    return send_file(BytesIO(page.encode()), "text/html", as_attachment=True, download_name=name)
