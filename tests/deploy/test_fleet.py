"""Sites that bridge to a hub's broker, and write to its Prometheus."""

import json
import time
from contextlib import ExitStack

import pytest

from tests.deploy.rig import DEPLOY, Hub, Prometheus, Site, run
from tests.servers import program, wait_for

BASE = "streamnb/north-dam"
OUTAGE = 10_000


def reading(minute, pressure=160):
    return {"time": 1_700_000_000 + 60 * minute, "water_level": 410, "seepage_pressure": pressure}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return Hub(tmp_path_factory.mktemp("fleet") / "hub")


def test_every_verdict_reaches_the_hub_in_order_after_an_outage(hub, tmp_path):
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(hub.broker)
        centre = enter(hub.client("control-room", "sites/#"))
        sites = [Site(tmp_path / name, name, hub) for name in ("alpha", "beta", "gamma")]
        services = [enter(enter(site.broker) and site.service()) for site in sites]
        loggers = [enter(site.client("north-dam")) for site in sites]
        for site, logger in zip(sites, loggers, strict=True):
            logger.send(f"{BASE}/readings", reading(0))
            centre.wait(f"sites/{site.name}/north-dam/verdicts")
        hub.broker.stop()

        for logger in loggers:
            for minute in range(1, OUTAGE + 1):
                logger.send(f"{BASE}/readings", reading(minute, 500 if minute == OUTAGE else 160))
        for site, service in zip(sites, services, strict=True):
            with site.client("viewer", f"{BASE}/alarm") as siren:
                wait_for(lambda: any(body["alarm"] for body in siren.bodies(f"{BASE}/alarm")), 120)
            wait_for(lambda service=service: service.metric("streamnb_outbox_messages") == 0)
        # One site's broker restarts as well, with its queue full.
        sites[0].broker.stop()
        sites[0].broker.start()

        hub.broker.start()
        for site in sites:
            base = f"sites/{site.name}"
            wait_for(lambda base=base: time.sleep(0.2) or alarmed(centre, base), 120)
            times = [verdict["time"] for verdict in centre.bodies(f"{base}/north-dam/verdicts")]
            # QoS 1 may repeat what was in flight when a link broke, but never reorder or drop it.
            firsts = list(dict.fromkeys(times))
            assert firsts == sorted(firsts)
            assert len(firsts) == OUTAGE + 1
            assert len(times) < OUTAGE + 100
            # The service whose broker restarted may still be waiting to connect again.
            wait_for(lambda base=base: centre.wait(f"{base}/status")[-1]["status"] == "online")
            assert centre.wait(f"{base}/bridge")[-1] == 1


def alarmed(centre, base):
    topic = f"{base}/north-dam/verdicts"
    return any(m.topic == topic and b'"alarm":true' in m.payload for m in list(centre.messages))


def test_a_site_cannot_speak_for_another_or_listen_to_it(hub):
    topics = [f"sites/{name}/dam/alarm" for name in ("west", "east")]
    with (
        hub.broker,
        hub.client("control-room", *topics) as centre,
        hub.client("east", "sites/#") as east,
    ):
        for topic in topics:
            east.send(topic, {})
        centre.wait(topics[1])
        east.send(topics[1], {}).wait_for_publish()
        assert not centre.bodies(topics[0])
        assert not east.messages


def test_the_hub_fills_a_gap_and_holds_the_alarm_of_a_missing_site(hub, tmp_path):
    site = Site(tmp_path / "site", hub=hub)
    with (hub.folder / "prometheus/sites.yml").open("a") as listed:
        listed.write('      - {record: "streamnb:site_expected", expr: "1", labels: {site: new}}\n')
    for machine in (hub, site):
        run(program("promtool"), "check", "config", machine.folder / "prometheus/prometheus.yml")
    run(program("promtool"), "check", "web-config", hub.folder / "prometheus/web.yml")
    alarm = ("LimitExceeded", "my-site")
    with site.broker, site.service(), site.prometheus() as local, hub.prometheus() as central:
        assert not Prometheus(tmp_path, hub.ports[9090], tls=hub.tls()).is_ready()
        wait_for(lambda: central.query("up", "site") == {("my-site",): 1})
        central.stop()
        with site.client("north-dam") as logger:
            logger.send(f"{BASE}/readings", reading(0, 500))
            wait_for(lambda: alarm in local.firing("site"))
        during = time.time()
        central.start()
        wait_for(lambda: central.query(f"streamnb_alarm @ {during}") == {(): 1})
        wait_for(lambda: alarm in central.firing("site"))
        (since,) = central.query('ALERTS_FOR_STATE{alertname="LimitExceeded"}').values()

        local.kill()
        wait_for(lambda: ("SiteMissing", "my-site") in central.firing("site"))
        time.sleep(2)
        assert alarm in central.firing("site")
        assert central.query('ALERTS_FOR_STATE{alertname="LimitExceeded"}') == {(): since}

        # On the fleet dashboard, 5 is ALARM and 4 is NOT WATCHED.
        panels = json.loads((DEPLOY / "grafana/dashboards/fleet.json").read_text())["panels"]
        (expr,) = (panel["targets"][0]["expr"] for panel in panels if panel["title"] == "Sites")
        assert central.query(expr, "site") == {("my-site",): 5, ("new",): 4}
