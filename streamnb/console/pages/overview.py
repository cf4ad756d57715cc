"""Where every station stands, and a station's sensors."""

from flask import Blueprint, Response, render_template, request

from streamnb.console.context import Standing, asked_station, console, render, standing_of

pages = Blueprint("overview", __name__)


def _gravity(station: Standing) -> tuple[bool, ...]:
    return (
        station["alarm"],
        station["status"] == "alert",
        station["status"] == "unknown",
        station["level"] is not None,
        station["unacknowledged"] > 0,
        any(sensor["fault"] for sensor in station["sensors"].values()),
    )


@pages.get("/")
def overview() -> str:
    stations = sorted(map(standing_of, console().reader.names()), key=_gravity, reverse=True)
    only = {"station": stations[0], "sensors": _by_need(stations[0])} if len(stations) == 1 else {}
    return render("overview.html", stations=stations, **only)


@pages.get("/station")
def station() -> str:
    standing = standing_of(asked_station())
    return render(
        "overview.html", stations=[standing], station=standing, sensors=_by_need(standing)
    )


def _by_need(station: Standing) -> list[str]:
    """Its sensors: those in alarm, then the faulty, then those not judged, then the rest."""
    levels = {(a["sensor"], a["level"]) for a in station["alarms"] if a["ended"] is None}

    def need(name: str) -> tuple[bool, ...]:
        faulty, unjudged = bool(station["sensors"][name]["fault"]), name in station["unjudged"]
        return (name, "action") in levels, (name, "warning") in levels, faulty, unjudged

    return sorted(station["sensors"], key=need, reverse=True)


@pages.get("/pulse")
def pulse() -> str:
    """The top of any page, for those that do not renew themselves whole."""
    about = {"station": standing_of(asked_station())} if "station" in request.args else {}
    return render("base.html", **about)


@pages.get("/charts.css")
def chart_styles() -> Response:
    return Response(render_template("charts.css"), mimetype="text/css")
