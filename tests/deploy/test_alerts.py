"""The alert rules: on made-up series with promtool, then from MQTT through to a webhook."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from streamnb.cli.console import PORT
from streamnb.service.metrics import COUNTERS, GAUGES
from tests.deploy.rig import DEPLOY, Site, run
from tests.servers import program, wait_for

FILES = [DEPLOY / "prometheus/alerts.yml", DEPLOY / "hub/prometheus/fleet.yml"]
RULES = {
    rule["alert"]: rule
    for file in FILES
    for group in yaml.safe_load(file.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}
SERVICE = 'job="streamnb", site="my-site", instance="gateway"'
DAM = f'{SERVICE}, station="dam"'
UP = f"up{{{SERVICE}}}"


def sensor_alarm(level, cause):
    return f'streamnb_sensor_alarm{{{DAM}, sensor="p", level="{level}", cause="{cause}"}}'


def messages(source, outcome):
    return f'streamnb_source_messages_total{{{SERVICE}, source="{source}", outcome="{outcome}"}}'


def spell(good, bad, minutes=30):
    """A sample a minute: 10 minutes good, `minutes` bad, then good. None is an absent series."""

    def part(value, count):
        return f"stale _x{count - 1}" if value is None else f"{value}+0x{count - 1}"

    return f"{part(good, 10)} {part(bad, minutes)} {part(good, 90)}"


def case(series, *moments):
    """At each (minute, alerts), exactly these alerts fire, the heartbeat apart."""
    steady = {UP: spell(1, 1, 500), f"streamnb_store_max_bytes{{{SERVICE}}}": spell(100, 100)}
    firing = 'group by (alertname) (ALERTS{alertstate="firing", alertname!="Heartbeat"})'
    return {
        "interval": "1m",
        "input_series": [{"series": s, "values": v} for s, v in (steady | series).items()],
        "promql_expr_test": [
            {
                "expr": firing,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": f'{{alertname="{a}"}}', "value": 1} for a in alerts],
            }
            for minute, alerts in moments
        ],
    }


def fires(alert, series, values, at=35, over=50):
    return case({series: values}, (9, []), (at, [alert]), (over, []))


def of_service(metric):
    return f"streamnb_{metric}{{{SERVICE}}}"


DEVIATION, STEP = sensor_alarm("action", "deviation"), "0+0x9 1+0x120"
SILENT, UNKNOWN = f"streamnb_silent{{{DAM}}}", f'streamnb_status{{{DAM}, status="unknown"}}'
FAULT = f'streamnb_sensor_fault{{{DAM}, sensor="p", fault="silent"}}'
REJECTED = f'streamnb_rejected_total{{{SERVICE}, reason="bad_json"}}'
FIRING = {
    "DamAlarm": (DEVIATION, spell(None, 1), 10),
    "LimitExceeded": (sensor_alarm("action", "rate_of_change"), spell(None, 1), 10),
    "WarningLimitExceeded": (sensor_alarm("warning", "above_warning"), spell(None, 1), 10),
    "LimitUnchecked": (sensor_alarm("warning", "limit_unchecked"), spell(None, 1), 10),
    "ReadingInDoubt": (sensor_alarm("warning", "deviation"), spell(None, 1), 10),
    "SlowTrend": (sensor_alarm("warning", "trend"), spell(None, 1), 10),
    "AlarmUnacknowledged": (f"streamnb_alarms_unacknowledged{{{DAM}}}", spell(0, 2)),
    "StationSilent": (SILENT, spell(0, 1)),
    "SensorFault": (FAULT, spell(None, 1)),
    "SensorClockWrong": (FAULT.replace("silent", "wrong_clock"), spell(None, 1)),
    "BrokerFallsShort": (of_service("broker_shortfall"), spell(0, 1)),
    "ReadingsLost": (of_service("readings_lost_timestamp_seconds"), "0+0x9 600+0x120", 10, 75),
    "StationUnknown": (UNKNOWN, spell(0, 1, 370), 375, 385),
    "ReadingsRejected": (REJECTED, STEP, 20, 75),
    "ServiceDown": (UP, spell(1, 0), 11),
    "BrokerDown": (of_service("broker_connected"), spell(1, 0), 11),
    "StoreNotWritable": (of_service("store_writable"), spell(1, 0), 11),
    "PublishRefused": (of_service("publishes_refused_total"), STEP, 12, 75),
    "Backlog": (of_service("outbox_messages"), spell(200, 5000)),
    "StoreNearlyFull": (of_service("store_bytes"), spell(74, 76)),
    "DiskNearlyFull": (of_service("disk_free_bytes"), spell(10**9, 10**8)),
    "ConfigRejected": (of_service("config_loaded"), spell(1, 0)),
    "SiteMissing": (UP, "1+0x9 _x30 1+0x30", 17),
    "SiteUnlisted": ('up{job="streamnb", site="new"}', spell(None, 1)),
}
CASES = {name: fires(name, *rest) for name, rest in FIRING.items()} | {
    "an alarm is held while its service is down, until the service says it is over": case(
        {DEVIATION: "1+0x9 stale", UP: spell(1, 0)},
        (10, ["DamAlarm"]),
        (39, ["DamAlarm", "ServiceDown"]),
        (50, []),
    ),
    "an alarm is held while its site is missing": case(
        {DEVIATION: "1+0x9", UP: "1+0x9 _x90 1+0x30"},
        (15, ["DamAlarm"]),
        (99, ["DamAlarm", "SiteMissing"]),
        (110, []),
    ),
    "another process that is down holds nothing": case(
        {DEVIATION: "1+0x9 stale", UP.replace("gateway", "other"): spell(0, 0)},
        (20, ["ServiceDown"]),
    ),
    "a site that has never reported is missing": case({UP: "_"}, (2, ["SiteMissing"])),
    "a silent station is one alert": case(
        {SILENT: spell(0, 1, 400), UNKNOWN: spell(0, 1, 400), FAULT: spell(None, 1, 400)},
        (400, ["StationSilent"]),
    ),
    "a source that never finds anything is told of, beside one that works": case(
        {
            messages("sources.0", "read"): "0+1x120",
            messages("sources.1", "read"): "0+0x120",
            messages("sources.1", "no_sensors"): "0+0x9 1+1x9 10+0x100",
        },
        (9, []),
        (20, ["ReadingsRejected"]),
        (90, []),
    ),
    "routine messages wake nobody, on a new source or after a restart": case(
        {
            REJECTED.replace("bad_json", "no_sensors"): "0+1x60",
            messages("sources.0", "no_sensors"): "0 1 2+0x60",
            messages("sources.1", "read"): "0+1x9 0+0x50",
            messages("sources.1", "empty"): "0+5x9 0+0x50",
            messages("sources.1", "no_sensors"): "0+0x9 0+1x50",
        },
        (30, []),
    ),
    "a restart wakes nobody": case({UP: spell(1, 0, 1)}, (10, []), (11, []), (12, [])),
    "a service that keeps restarting is down": case({UP: "1 0 0 " * 10}, (18, ["ServiceDown"])),
}


def test_rules_fire_and_recover(tmp_path):
    files = [DEPLOY / "hub/prometheus/sites.yml", *FILES]
    tests = [test | {"name": name} for name, test in CASES.items()]
    suite = {"rule_files": list(map(str, files)), "evaluation_interval": "1m", "tests": tests}
    # promtool would take the groups in any order, and the site list has to exist first.
    suite["group_eval_order"] = ["streamnb-sites"]
    (tmp_path / "suite.yml").write_text(yaml.safe_dump(suite))
    run(program("promtool"), "check", "rules", "--lint-fatal", *files)
    run(program("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert "SUCCESS" in run(program("promtool"), "test", "rules", tmp_path / "suite.yml")


@pytest.mark.parametrize("name", RULES)
def test_each_alert_is_tested_and_says_what_to_do(name):
    rule = RULES[name]
    if name != "Heartbeat":
        assert name in FIRING
        assert rule["labels"]["severity"] in ("critical", "warning")
    assert rule["annotations"]["summary"]
    assert rule["annotations"]["action"]
    exported = {*GAUGES, *(f"{counter}_total" for counter in COUNTERS)}
    assert set(re.findall(r"streamnb_(\w+)", rule["expr"])) <= exported


@contextmanager
def webhook(port):
    """Gives a list that fills with (path, alert)."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.extend((self.path, alert) for alert in body["alerts"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield received
        finally:
            server.shutdown()


def test_a_fault_reaches_the_webhook_and_only_its_end_resolves_it(tmp_path):
    site, sensor = Site(tmp_path / "site"), 'P1 6" {{ 1 | humanize }} $labels <b>'
    stations = {"north-dam": {"sensors": {sensor: {"limits": {"high": 420}}}}}

    def send(minutes, value=None, **label):
        for minute in minutes:
            reading = {"time": 1_700_000_000 + 60 * minute, **label}
            reading[sensor] = value or 160 + minute * 37 % 11 / 10
            logger.send("streamnb/north-dam/readings", reading)

    def told(name, status="firing", path="/on-call"):
        return [
            alert
            for where, alert in list(received)
            if (where, alert["labels"]["alertname"], alert["status"]) == (path, name, status)
        ]

    with (
        webhook(site.ports[5001]) as received,
        site.alertmanager(),
        site.prometheus(),
        site.broker,
        site.service(stations=stations) as service,
        site.client("north-dam") as logger,
    ):
        send(range(500), label="normal")
        send(range(500, 510), 500)
        alert = wait_for(lambda: told("DamAlarm"))[0]
        assert alert["labels"].items() >= {("site", "my-site"), ("sensor", sensor)}
        assert alert["annotations"]["summary"].startswith(f"north-dam: {sensor} is far")
        link = urlsplit(alert["annotations"]["console"])
        assert link[:3] == ("http", f"127.0.0.1:{PORT}", "/sensor")
        assert parse_qs(link.query) == {"station": ["north-dam"], "sensor": [sensor]}
        wait_for(lambda: told("LimitExceeded") and told("Heartbeat", path="/heartbeat"))
        assert (
            f"{sensor}: deviation, read 500, expected 160." in alert["annotations"]["description"]
        )
        waiting = wait_for(lambda: told("AlarmUnacknowledged", path="/maintenance"))
        for other in (told("LimitExceeded")[0], waiting[0]):
            assert f"{sensor}: above_limit, read 500" in other["annotations"]["description"]

        service.kill()
        wait_for(lambda: told("AlarmUnacknowledged", "resolved", "/maintenance"))
        wait_for(lambda: told("ServiceDown"))
        time.sleep(3)
        service.start()
        wait_for(lambda: told("ServiceDown", "resolved"))
        assert not told("DamAlarm", "resolved") + told("LimitExceeded", "resolved")

        send(range(510, 530))
        wait_for(lambda: told("DamAlarm", "resolved") and told("LimitExceeded", "resolved"))
        site.broker.kill()
        wait_for(lambda: told("BrokerDown"))
