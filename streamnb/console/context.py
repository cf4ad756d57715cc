"""What every page has to hand, and how it reads its request."""

import time
from typing import Any, NamedTuple

from flask import abort, current_app, flash, redirect, render_template, request, session, url_for
from werkzeug import Response

from streamnb.config import Config, StationConfig
from streamnb.console.accounts import Accounts
from streamnb.console.address import Address
from streamnb.console.reader import StoreReader
from streamnb.errors import StreamnbError, suggest
from streamnb.readings.times import parse_time
from streamnb.readings.values import quote
from streamnb.service import Login

_MOST_SHOWN = 600
"""Characters of an answer. It travels in a cookie, which holds 4 kB."""

Standing = dict[str, Any]


class Console(NamedTuple):
    config: Config
    address: Address
    reader: StoreReader
    accounts: Accounts


def console() -> Console:
    found: Console = current_app.extensions[__package__]
    return found


def signed_in() -> Login | None:
    return console().accounts.login_of(session.get("token"))


def render(template: str, **facts: Any) -> str:
    """A page, under the banner that says whether the service is watching."""
    trouble = console().reader.trouble()
    return render_template(template, trouble=trouble, now=time.time_ns(), **facts)


def standing_of(name: str) -> Standing:
    """For a page that needs nothing else of the station."""
    reader = console().reader
    with reader.station(name) as station:
        return reader.standing(station)


def asked_station() -> str:
    """Names go in the query, not the path, as they may hold anything."""
    name, names = request.values.get("station", ""), console().reader.names()
    if not name and len(names) == 1:
        return names[0]
    if name not in names:
        abort(404, f"There is no station {quote(name)} here; {suggest(name, names)}")
    return name


def asked_sensor(config: StationConfig) -> str:
    if (name := request.values.get("sensor", "")) not in config.sensors:
        abort(404, f"There is no sensor {quote(name)} here; {suggest(name, config.names)}")
    return name


def asked_time(key: str, default: int | None = None) -> int:
    text = request.values.get(key, "").strip()
    if not text and default is not None:
        return default
    try:
        return parse_time(text, console().config.zone)
    except ValueError as error:
        abort(400, f"{key.capitalize()}: {error}.")


def asked_period(start: int | None = None, stop: int | None = None) -> tuple[int, int]:
    start, stop = asked_time("from", start), asked_time("to", stop)
    if start >= stop:
        abort(400, "The start of a period must be before its end.")
    return start, stop


def asked_page(count: int, size: int) -> tuple[int, int]:
    """The page of a list, from 1, and how many pages it has."""
    pages = max(-(-count // size), 1)
    return min(max(request.args.get("page", 1, int), 1), pages), pages


def way_back() -> str:
    """The page that a form came from, if it is one of the console's."""
    path, _, query = request.values.get("back", "").partition("?")
    ours = {rule.rule for rule in current_app.url_map.iter_rules() if "GET" in (rule.methods or ())}
    return f"{path}?{query}".rstrip("?") if path in ours and query.isprintable() else "/"


def act(station: str, body: dict[str, Any]) -> Response:
    """Send a command with the form's note, and go back to the form's page with the answer."""
    accounts, login = console().accounts, signed_in()
    if accounts.needed_to_act and not login:
        flash("Nothing was changed. Sign in, then do it again.", "refused")
        return redirect(url_for("accounts.sign_in", back=way_back()), 303)
    note = request.form.get("note", "").strip() or None
    try:
        text, kind = accounts.send(login, station, body | {"note": note}), "done"
    except StreamnbError as error:
        text, kind = str(error).removeprefix("refused: "), "refused"
    flash(text[:_MOST_SHOWN], kind)
    return redirect(way_back(), 303)
