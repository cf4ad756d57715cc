"""The shipped broker config: TLS, accounts and the ACL, and the messages when they refuse."""

import datetime
import os
import signal
import subprocess
from contextlib import contextmanager

import paho.mqtt.client as mqtt
import pytest
import trustme

from tests.deploy.rig import DEPLOY, PASSWORDS, Site, operate, run
from tests.servers import Mosquitto, Service, wait_for
from tests.stations import DAM

BASE = "streamnb/north-dam"
TOO_HIGH = {"water_level": 410, "seepage_pressure": 500}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("broker") / "site")
    with site.broker:
        yield site


@contextmanager
def unready(service):
    """A service that runs but need not connect."""
    try:
        yield service.start(wait=False)
    finally:
        service.kill()


def may_publish(site, account, topic):
    client, answers = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5), []
    client.username_pw_set(account, PASSWORDS.get(account, site.password))
    client.on_publish = lambda _c, _u, _id, reason, _p: answers.append(reason)
    client.connect("127.0.0.1", site.port)
    client.publish(topic, "{}", 1)
    wait_for(lambda: client.loop(0.05) or answers)
    client.disconnect()
    return not answers[0].is_failure


@pytest.mark.parametrize("proof", ["password", "certificate"])
def test_service_and_logger_work_over_tls(site, tmp_path, proof):
    link = {"port": site.ports[8883], "tls": {"ca_file": str(site.ca_file)}}
    if proof == "certificate":
        run(DEPLOY / "certificate.sh", site.folder / "authority", "streamnb")
        issued = site.folder / "authority/streamnb"
        files = {"cert_file": f"{issued}.crt", "key_file": f"{issued}.key"}
        link = {"port": site.ports[8884], "tls": link["tls"] | files}
        link |= {"username": None, "password_file": None}
    with (
        site.service(tmp_path, **link),
        site.client("viewer", f"{BASE}/verdicts") as viewer,
        site.client("north-dam", certificate=proof == "certificate") as logger,
    ):
        logger.send(f"{BASE}/readings", TOO_HIGH)
        assert viewer.wait(f"{BASE}/verdicts")[0]["status"] == "alert"


def test_each_account_may_publish_only_its_own_topics(site):
    kinds = ("readings", "labels", "commands", "verdicts", "alarm", "rejected", "answers")
    topics = [*(f"{BASE}/{kind}" for kind in kinds), "streamnb/status", "streamnb/south/readings"]
    granted = {
        account: {topic for topic in topics if may_publish(site, account, topic)}
        for account in (*PASSWORDS, "streamnb")
    }
    assert granted == {
        "north-dam": {f"{BASE}/readings"},
        "operator": {f"{BASE}/labels", f"{BASE}/commands"},
        "viewer": set(),
        "streamnb": {*(f"{BASE}/{kind}" for kind in kinds[3:]), "streamnb/status"},
    }


def test_a_sensor_cannot_shelve_an_alarm_but_an_operator_can(site, tmp_path):
    with site.service(tmp_path) as service, site.client("north-dam") as logger:
        logger.send(f"{BASE}/readings", TOO_HIGH)
        wait_for(lambda: service.metric("streamnb_alarm"))
        for refused in (operate(service, "shelve", account="north-dam"), service.cli("shelve")):
            assert refused.returncode == 1
            assert f"refused a publish to {BASE}/commands: Not authorized" in refused.stderr
            assert "operator's account" in refused.stderr
        logger.send(f"{BASE}/commands", {"command": "shelve"})
        logger.send(f"{BASE}/readings", TOO_HIGH)
        wait_for(lambda: service.metric("streamnb_readings_total") == 2)
        assert service.metric("streamnb_alarm") == 1

        assert "shelved seepage_pressure" in operate(service, "shelve").stdout
        assert service.metric("streamnb_alarm") == 0


def bad_link(site, folder, fault):
    stranger, trusting = trustme.CA(), {"ca_file": str(site.ca_file)}
    stranger.cert_pem.write_to_path(folder / "other.crt")
    (folder / "wrong").write_text("not-the-password")
    past = {"not_before": datetime.datetime(2020, 1, 1), "not_after": datetime.datetime(2021, 1, 1)}
    by_password, by_certificate = site.ports[8883], site.ports[8884]
    return {
        "wrong password": lambda: {"password_file": "wrong"},
        "anonymous": lambda: {"username": None, "password_file": None},
        "untrusted broker": lambda: {"port": by_password, "tls": {"ca_file": "other.crt"}},
        "wrong host": lambda: {"port": by_password, "host": "localhost", "tls": trusting},
        "untrusted client": lambda: {
            "port": by_certificate,
            "tls": site.credentials("streamnb", stranger),
        },
        "expired client": lambda: {
            "port": by_certificate,
            "tls": site.credentials("streamnb", **past),
        },
        "no certificate": lambda: {"port": by_certificate, "tls": trusting},
        "no TLS": lambda: {"port": by_password},
        "needless TLS": lambda: {"tls": trusting},
    }[fault]()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong password", "it refused the account 'streamnb'; check the password"),
        ("anonymous", "it needs an account; set mqtt.username"),
        ("untrusted broker", "its certificate is not trusted"),
        ("wrong host", "its certificate is for another name; set mqtt.host"),
        ("untrusted client", "cert_file is trusted and in date"),
        ("expired client", "cert_file is trusted and in date"),
        ("no certificate", "client certificate"),
        ("no TLS", "whether the port needs mqtt.tls"),
        ("needless TLS", "that the port speaks TLS"),
    ],
)
def test_a_failed_connection_names_its_cause(site, tmp_path, fault, message):
    with unready(site.service(tmp_path, **bad_link(site, tmp_path, fault))) as service:
        wait_for(lambda: "cannot connect" in service.log)
        (status, probe), metrics = service.get("/-/ready"), service.get("/metrics")[1]
        command = service.cli("ack")
    assert (status, command.returncode) == (503, 1)
    assert "streamnb_broker_connected 0" in metrics
    for said in (service.log, probe, command.stderr):
        assert message in said
    for said in (service.log, probe, command.stderr, metrics):
        assert site.password not in said
        assert "not-the-password" not in said


def test_a_refused_publish_is_named_and_not_counted_as_sent(site, tmp_path):
    # An operator may read the readings, but not publish verdicts.
    (tmp_path / "secret").write_text(PASSWORDS["operator"])
    service = site.service(tmp_path, username="operator", password_file="secret")
    with service, site.client("north-dam") as logger:
        logger.send(f"{BASE}/readings", TOO_HIGH)
        message = f"refused a publish to '{BASE}/verdicts': Not authorized; check its ACL"
        wait_for(lambda: message in service.log)
        assert service.metric("streamnb_publishes_refused_total") > 0
        assert service.metric("streamnb_outbox_messages") > 0


def test_a_password_from_the_environment_works_and_stays_secret(site, tmp_path):
    env = os.environ | {"BROKER_SECRET": site.password}
    service = site.service(tmp_path, env, password_file=None, password_env="BROKER_SECRET")
    with service, site.client("operator", "streamnb/#") as operator:
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reloaded" in service.log)
        shown = service.get("/metrics")[1] + service.cli("status", "--json").stdout
        assert "environment variable is not set" in service.cli("check").stderr
        service.stop()
    assert site.password not in shown + str([message.payload for message in operator.messages])
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        assert site.password.encode() not in file.read_bytes()


def test_a_lost_certificate_can_be_shut_out(site):
    topics = [f"streamnb/{name}/readings" for name in ("lost", "kept")]
    with (site.folder / "mosquitto/acl").open("a") as acl:
        acl.write("user lost\ntopic deny #\n")
    site.broker.stop()
    site.broker.start()
    with site.client("operator", *topics) as operator:
        for topic in topics:
            with site.client(topic.split("/")[1], certificate=True) as logger:
                logger.send(topic, {}).wait_for_publish()
        operator.wait(topics[1])
        assert not operator.bodies(topics[0])


def test_readings_outlast_a_stopped_service_and_a_restarted_broker(site, tmp_path):
    with site.service(tmp_path) as service:
        service.stop()
        with site.client("north-dam") as logger:
            for minute in range(3000):
                reading = {"time": 1_700_000_000 + 60 * minute, "water_level": 410}
                sent = logger.send(f"{BASE}/readings", reading)
            sent.wait_for_publish()
        site.broker.stop()
        site.broker.start()
        service.start()
        wait_for(lambda: service.metric("streamnb_readings_total") == 3000)


def test_a_split_site_has_one_owner_for_each_station(site, tmp_path):
    def part(name):
        stations = {name: {"sensors": {"level": {"limits": {"high": 1}}}}}
        own = {"other_stations": "ignore", "status_topic": f"streamnb/status/{name}"}
        return site.service(tmp_path / name, stations=stations, **own)

    with part("east") as east, part("west") as west, site.client("operator", "#") as operator:
        for name, service in (("east", east), ("west", west)):
            with site.client(name, certificate=True) as logger:
                logger.send(f"streamnb/{name}/readings", {"level": 2})
                operator.wait(f"streamnb/{name}/verdicts")
            assert "acknowledged level" in operate(service, "ack").stdout
        for name, service in (("east", east), ("west", west)):
            assert operator.wait(f"streamnb/status/{name}")[-1]["status"] == "online"
            assert len(operator.wait(f"streamnb/{name}/answers")) == 1
            assert service.metric("streamnb_readings_total") == 1
            assert service.metric("streamnb_rejected_total") == 0


def test_each_site_gets_secrets_of_its_own_that_others_cannot_read(site, tmp_path):
    other = Site(tmp_path / "other")
    assert other.password != site.password
    assert other.ca_file.read_text() != site.ca_file.read_text()
    secrets = ["streamnb/password", "mosquitto/passwd", "compose.env", *other.folder.rglob("*.key")]
    assert not [name for name in secrets if (other.folder / name).stat().st_mode & 0o077]
    for again in (
        ["new-site.sh", other.folder, "x", "x"],
        ["certificate.sh", "authority", "broker"],
    ):
        done = subprocess.run([DEPLOY / again[0], *again[1:]], cwd=other.folder, check=False)
        assert done.returncode == 1
    assert other.password in (other.folder / "streamnb/password").read_text()


def test_an_authority_made_as_mosquitto_describes_is_trusted(tmp_path):
    """It has no key usage, which Python refuses by default."""
    for line in (
        "req -new -x509 -days 9 -noenc -subj /CN=ca -keyout ca.key -out ca.crt",
        "req -new -noenc -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -days 9 -in server.csr -CA ca.crt -CAkey ca.key -out server.crt",
    ):
        subprocess.run(["openssl", *line.split()], cwd=tmp_path, capture_output=True, check=True)
    files = f"certfile {tmp_path}/server.crt\nkeyfile {tmp_path}/server.key"
    link = {"host": "localhost", "tls": {"ca_file": str(tmp_path / "ca.crt")}}
    with (
        Mosquitto(tmp_path / "broker", f"allow_anonymous true\n{files}") as broker,
        Service(tmp_path, broker, DAM | {"mqtt": link}) as service,
    ):
        assert service.metric("streamnb_broker_connected") == 1
