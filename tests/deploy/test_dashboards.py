"""The dashboards' queries against a real Prometheus, and their JSON against Grafana's types."""

import json
import re
import runpy
import time
from unittest.mock import ANY

import pytest
import yaml

import streamnb
from tests.deploy.rig import DEPLOY, Site, needs_registry, operate, run
from tests.servers import program, wait_for

FOLDER = DEPLOY / "grafana/dashboards"
BOARDS = {file.stem: json.loads(file.read_text()) for file in sorted(FOLDER.glob("*.json"))}
STATION, SENSOR = 'l\'Eau "d.1" (a|b) \\', 'P 6" [.*] \\d `x`'
NPM_PACKAGES = ["@grafana/schema@13.2.3", "typescript@7.1.2"]


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_the_dashboards_are_what_the_generator_writes():
    made = runpy.run_path(DEPLOY / "grafana/generate.py")["files"]()
    assert made == {file.name: file.read_text() for file in FOLDER.iterdir()}


def test_provisioning_points_at_the_shipped_prometheus_and_dashboards():
    def load(name):
        return yaml.safe_load((DEPLOY / name).read_text())

    services = load("compose.yaml")["services"]
    (source,) = load("grafana/provisioning/datasources/streamnb.yml")["datasources"]
    (provider,) = load("grafana/provisioning/dashboards/streamnb.yml")["providers"]
    address = source["url"].removeprefix("http://")
    assert f"--web.listen-address={address}" in services["prometheus"]["command"]
    scrape = load("prometheus/prometheus.yml")["global"]["scrape_interval"]
    assert source["jsonData"]["timeInterval"] == scrape
    assert (
        f"./grafana/dashboards:{provider['options']['path']}:ro" in services["grafana"]["volumes"]
    )


class Viewer:
    """Does with a dashboard's variables and queries what Grafana's documentation says it does."""

    def __init__(self, prometheus):
        self.prometheus, self.values = prometheus, {}

    def fill(self, expr):
        def escaped(match):
            return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", self.values[match[1]])

        return re.sub(r"\$\{(\w+):regex\}", escaped, expr.replace("$__rate_interval", "2m"))

    def choose(self, name, text):
        """Pick `text` in a variable's list, and give the list."""
        (variable,) = (v for v in BOARDS["site"]["templating"]["list"] if v["name"] == name)
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        found = self.prometheus.ask(f"label/{label}/values", **{"match[]": self.fill(series)})
        pattern = re.compile(variable["regex"].strip("/").replace("(?<", "(?P<"))
        options = {match["text"]: match["value"] for match in map(pattern.match, found)}
        self.values[name] = options[text]
        return set(options)

    def panel(self, panel):
        """The latest values by legend or, for a table, by the labels of the row."""
        shown, now = [], time.time()
        for target in panel["targets"]:
            span = {} if target["instant"] else {"start": now - 1, "end": now, "step": 1}
            path = "query_range" if span else "query"
            for series in self.prometheus.ask(path, query=self.fill(target["expr"]), **span)[
                "result"
            ]:
                value = float((series.get("value") or series["values"][-1])[1])
                shown.append((legend(panel, target, series["metric"]), value))
        assert len(dict(shown)) == len(shown)
        return dict(shown)

    def board(self, name):
        return {p["title"]: self.panel(p) for p in BOARDS[name]["panels"] if p["type"] != "row"}


def legend(panel, target, labels):
    if panel["type"] == "table":
        order = panel["transformations"][0]["options"]["indexByName"]
        return tuple(labels[name] for name in sorted(order, key=order.get) if name in labels)
    return re.sub(r"\{\{(\w+)\}\}", lambda match: labels[match[1]], target["legendFormat"])


class Between:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __eq__(self, value):
        return self.low < value < self.high

    def __repr__(self):
        return f"between {self.low} and {self.high}"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Four stations: one in alarm with a broken sensor, one calm, one shelved, one unheard."""
    site = Site(tmp_path_factory.mktemp("dashboards") / "site")
    gauge = {SENSOR: {"unit": "kPa", "limits": {"high": 420}}}
    stations = {name: {"sensors": gauge} for name in ("calm", "shelved", "new")}
    stations["new"] = {"sensors": {"door": {"kind": "switch"}}}
    stations[STATION] = {"sensors": gauge | {"weir": {"range": {"high": 10}}}}

    def send(station, minutes, value=None, **rest):
        readings = [
            {"time": 1_700_000_000 + 60 * m, SENSOR: value or 160 + m * 37 % 11 / 10, **rest}
            for m in minutes
        ]
        with site.client(station, certificate=True) as logger:
            for body in (readings, "not JSON"):
                logger.send(f"streamnb/{station}/readings", body).wait_for_publish()

    with site.prometheus() as prometheus, site.broker, site.service(stations=stations) as service:
        wait_for(lambda: prometheus.query("up") == {(): 1})
        send("calm", range(500), label="normal")
        send("shelved", [0], 500)
        assert operate(service, "shelve", "--station", "shelved").returncode == 0
        send(STATION, range(500), label="normal", weir=99)
        send(STATION, range(500, 510), 500, label="alert", weir=99)
        alerts = {"DamAlarm", "LimitExceeded", "SensorFault", "ReadingsRejected", "StationUnknown"}
        wait_for(lambda: prometheus.firing() >= {(name,) for name in alerts})
        time.sleep(2)
        yield Viewer(prometheus), service


def test_every_query_shows_what_the_service_knows(live):
    viewer, service = live
    assert viewer.choose("site", "my-site") == {"my-site"}
    assert viewer.choose("station", STATION) == {STATION, "calm", "shelved", "new"}
    assert viewer.choose("sensor", SENSOR) == {SENSOR, "weir"}
    site, fleet, known = viewer.board("site"), viewer.board("fleet"), service.status()[STATION]

    sensor, instance, some = known["sensors"][SENSOR], f"127.0.0.1:{service.port}", Between(0, 1e9)
    states = {STATION: 5, "shelved": 3, "new": 1, "calm": 0}
    causes = ("above_limit", "deviation")
    assert ("critical", "DamAlarm", STATION) in site.pop("Firing alerts")
    assert ("my-site", "critical", "DamAlarm", STATION) in fleet.pop("Firing alerts")
    false_alerts = known["confusion"]["normal"]["alert"]
    assert site == {
        "Stations": states,
        "Watching": {"service": 1, "broker": 1, "store": 1},
        "Alarms": {"unacknowledged": 2, "shelved": 1},
        "Active alarms": {(STATION, SENSOR, "action", cause): 1 for cause in causes},
        "State over time": states,
        "${sensor:text}": {
            "measured kPa": 500,
            "expected": pytest.approx(sensor["expected"]),
            "low": pytest.approx(sensor["expected"] - 3 * sensor["sigma"]),
            "high": pytest.approx(sensor["expected"] + 3 * sensor["sigma"]),
            "limit: high": 420,
        },
        "Probability of alert": {"p_alert": pytest.approx(known["p_alert"])},
        "Deviation, in sigmas": {SENSOR: pytest.approx(sensor["sigmas"])},
        "Irreversible change": {},  # which takes over a year to know
        "Its rate a year": {},
        "Faulty sensors": {("weir", "out_of_range"): 1},
        "Time since the latest value": {(SENSOR,): Between(0, 60), ("weir",): Between(0, 60)},
        "Readings learned": {"normal": 500, "alert": 10},
        "Verdicts against labels": {
            "alerts caught": 1,
            "alert verdicts that were right": pytest.approx(10 / (10 + false_alerts)),
            "normal called alert": pytest.approx(false_alerts / 500),
        },
        "Verdicts a minute": {"normal": some, "alert": some, "unknown": ANY},
        "Readings a minute": {STATION: some, "calm": some, "shelved": some, "new": 0},
        "Refused a minute": {"bad_json": some},
        "Time to a verdict": {"p99": Between(0, 11)},
        "Backlog": {instance: 0},
        "Store in use": {instance: Between(0, 0.01)},
        "Memory": {instance: Between(1e7, 1e9)},
    }
    others = ("normal", "unknown", "warning", "alarm, shelved", "NOT WATCHED")
    assert fleet == {
        "Sites by state": {"ALARM": 1} | dict.fromkeys(others, 0),
        "Active alarms": {("my-site", STATION, SENSOR, cause): 1 for cause in causes},
        "Sites": {"my-site": 5},
        "State over time": {"my-site": 5},
        "Faulty sensors": {("my-site",): 1},
        "Store in use": {("my-site",): Between(0, 0.01)},
        "Versions": {(streamnb.__version__, "my-site"): 1},
        "Readings a minute": {"my-site": some},
        "Backlog": {"my-site": 0},
    }

    # With the service dead the alarm stays, and nothing passes for normal.
    service.kill()
    wait_for(lambda: ("ServiceDown",) in viewer.prometheus.firing())
    site = viewer.board("site")
    assert site["Stations"] == dict.fromkeys(states, 4) | {STATION: 5}
    assert site["Watching"] == {"service": 0}
    assert viewer.board("fleet")["Sites"] == {"my-site": 5}


TYPES = """
import type { Dashboard, Panel, RowPanel } from "@grafana/schema";
// JSON has plain values where the schema has enums.
type Plain<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Plain<T[K]> } : T;
type Drawn<Type, Options, Custom> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Type;
  options: Partial<Options>;
  fieldConfig: Omit<Fields, "defaults"> & {
    defaults: Omit<Fields["defaults"], "custom"> & { custom?: Partial<Custom> };
  };
};
type Fields = NonNullable<Panel["fieldConfig"]>;
type Board = Plain<Omit<Dashboard, "panels"> & { panels: Array<
  | RowPanel
  | Drawn<"stat", stat.Options, never>
  | Drawn<"table", table.Options, table.FieldConfig>
  | Drawn<"timeseries", timeseries.Options, timeseries.FieldConfig>
  | Drawn<"state-timeline", statetimeline.Options, statetimeline.FieldConfig>
> }>;
""" + "".join(
    f"import type * as {name.lower()} from '@grafana/schema/dist/esm/raw/composable/"
    f"{name.lower()}/panelcfg/x/{name}PanelCfg_types.gen';\n"
    for name in ("Stat", "Table", "TimeSeries", "StateTimeline")
)


@needs_registry
def test_the_json_fits_grafanas_schema(tmp_path):
    run(program("npm"), "install", "--prefix", tmp_path, "--ignore-scripts", *NPM_PACKAGES)
    lines = [f"const {name}: Board = {json.dumps(b, indent=1)};" for name, b in BOARDS.items()]
    # So that the check is seen to bite: tsc fails if one of these is not an error.
    for good, bad in [('"gridPos"', '"gridPoss"'), ('"background"', '"x"'), ('"h": 4', '"h": "4"')]:
        broken = json.dumps(BOARDS["site"]).replace(good, bad, 1)
        lines.append(f"// @ts-expect-error\nconst broken{len(lines)}: Board = {broken};")
    (tmp_path / "boards.ts").write_text(TYPES + "\n".join(lines))
    flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "preserve", "--target", "esnext"]
    run(tmp_path / "node_modules/.bin/tsc", *flags, "boards.ts", cwd=tmp_path)
