"""The Flask application: its pages, and the guards that every request passes."""

import secrets

import jinja2
from flask import Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import HTTPException

from streamnb.config import Config
from streamnb.console.accounts import Accounts
from streamnb.console.address import Address
from streamnb.console.context import Console, console
from streamnb.console.pages import BLUEPRINTS
from streamnb.console.reader import StoreReader
from streamnb.errors import StreamnbError
from streamnb.readings.times import format_time, format_times
from streamnb.reports import furnish

_MOST_FORM_BYTES = 2_000_000
_MOST_FORM_FIELDS = 2100
"""A reading of the largest station, twice over."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(config: Config, address: Address) -> Flask:
    app = Flask(__package__)
    reader, accounts = StoreReader(config), Accounts(config, address.public)
    app.extensions[__package__] = Console(config, address, reader, accounts)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(),  # so a restart signs everyone out
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=address.secure,
        MAX_CONTENT_LENGTH=_MOST_FORM_BYTES,
        MAX_FORM_PARTS=_MOST_FORM_FIELDS,
        WTF_CSRF_TIME_LIMIT=None,  # a page may be open all night before its button is needed
        WTF_CSRF_SSL_STRICT=False,  # `_guard` checks the origin, also behind a proxy
    )
    shared = jinja2.PackageLoader("streamnb.reports")
    app.jinja_loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__), shared])
    app.jinja_env.undefined = jinja2.StrictUndefined
    furnish(app.jinja_env, config.zone)
    app.jinja_env.filters.update(iso=format_time, isos=format_times)
    app.before_request(_guard)
    CSRFProtect(app)
    app.after_request(_with_headers)
    app.register_error_handler(HTTPException, _refusal)
    app.register_error_handler(StreamnbError, _refusal)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint)
    return app


def _guard() -> ResponseReturnValue | None:
    address = console().address
    if not address.answers_to(request.headers.get("Host", "")):
        return Response(
            "The console does not answer to that host name.\n", 400, mimetype="text/plain"
        )
    if not address.public and {"Forwarded", "X-Forwarded-For"} & {*request.headers.keys()}:
        abort(403, "This came through a proxy. Start the console with --url and --behind-proxy.")
    ours = None, f"{request.scheme}://{request.host}", address.public_origin
    if request.method == "POST" and request.origin not in ours:
        abort(403, "That came from another site. Nothing was changed.")
    return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _refusal(error: HTTPException | StreamnbError) -> ResponseReturnValue:
    if isinstance(error, StreamnbError):
        return render_template("refusal.html", text=str(error)), 503
    outdated = "That page was out of date, so nothing was changed. Reload it and try again."
    text = outdated if isinstance(error, CSRFError) else error.description
    return render_template("refusal.html", text=text), error.code or 500
