"""Brokers that forget, refuse or grant less: a real Mosquitto, at times behind a proxy."""

import json
import select
import shutil
import socket
import threading
import time

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamnb.config import parse_config
from streamnb.errors import StreamnbError
from streamnb.service import Login, ask_service
from tests.servers import Client, Mosquitto, Service, wait_for
from tests.service.running import ALARM, IN, OUT, client_of
from tests.stations import DAM, at, reading, readings

LIMITED = {"stations": {"dam": {"sensors": {"a": {"limits": {"high": 10}}}}}}
OPEN = "allow_anonymous true\nmax_queued_messages 0\n"
CONNACK, PUBLISH, PUBACK, SUBACK = 2, 3, 4, 9
DROP = object()


class Proxy:
    """Passes whole packets to and from a broker, each through `tap(outward, type, body)`."""

    def __init__(self, broker, tap):
        self.broker, self.tap = broker, tap
        self.server = socket.create_server(("127.0.0.1", 0))
        self.port = self.server.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self.serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def serve(self):
        while True:
            try:
                near = self.server.accept()[0]
            except OSError:
                return
            with near, socket.create_connection(("127.0.0.1", self.broker.port)) as far:
                while self.relay(near, far):
                    pass

    def relay(self, near, far):
        source = select.select([near, far], [], [])[0][0]
        try:
            first, length, shift = source.recv(1), 0, 0
            while (byte := source.recv(1)[0]) & 0x80:
                length, shift = length | (byte & 0x7F) << shift, shift + 7
            length |= byte << shift
            body = source.recv(length, socket.MSG_WAITALL) if length else b""
            if (body := self.tap(source is near, first[0] >> 4, body) or body) is not DROP:
                (far if source is near else near).sendall(first + varint(len(body)) + body)
        except OSError, IndexError:
            return False
        return True


def varint(number):
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])


def unready(folder, broker, config):
    service = Service(folder, broker, config)
    service.ready = lambda: service.metric("streamnb_broker_connected") == 1
    return service


def retained(broker, topic):
    with Client(broker.port, topic) as client:
        return client.wait(topic)[-1]


@pytest.mark.parametrize("save", ["older", "none"])
def test_a_broker_that_restores_an_old_save_is_told_the_alarm_again(tmp_path, broker, save):
    file = broker.folder / "mosquitto.db"
    with Service(tmp_path, broker, LIMITED) as service:
        assert not retained(broker, ALARM)["alarm"]
        broker.stop()
        shutil.copy(file, tmp_path / "older")
        broker.start()
        wait_for(lambda: service.log.count("connected to") == 2 and service.ready())
        with client_of(broker) as client:
            client.send(IN, {"a": 11})
            wait_for(lambda: client.wait(ALARM)[-1]["alarm"])
        wait_for(lambda: service.metric("streamnb_outbox_messages") == 0)
        broker.kill()
        shutil.copy(tmp_path / "older", file) if save == "older" else file.unlink()
        broker.start()
        wait_for(lambda: retained(broker, ALARM)["alarm"])


def test_a_property_that_paho_refuses_does_not_stop_the_monitoring(tmp_path, broker):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("name", "\ufeffvalue")
    with Service(tmp_path, broker, LIMITED) as service, client_of(broker) as client:
        logger = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        logger.connect("127.0.0.1", broker.port)
        logger.loop_start()
        payload = f'{{"time": "{at(0)}", "a": 11}}'
        logger.publish(IN, payload, 1, properties=properties).wait_for_publish()
        logger.disconnect()
        logger.loop_stop()
        client.send(IN, {"time": at(1), "a": 12})
        assert [verdict["time"] for verdict in client.wait(OUT, 2)] == [at(0), at(1)]
        assert "using MQTT 3.1.1" in service.log
        assert service.metric("streamnb_readings_lost_timestamp_seconds") == 0


def test_the_fallback_ends_and_the_session_carries_on(tmp_path, broker):
    service = Service(tmp_path, broker, DAM)
    start = "import streamnb.service.terms as t, streamnb.__main__ as m; t._FIRST_FALLBACK = 1.0"
    service.command[1:3] = ["-c", f"{start}; m.main()"]
    spoilt = []

    def tap(outward, kind, body):
        if kind == PUBLISH and not outward and not spoilt:
            spoilt.append(body)
            return body[:1]
        return None

    with Proxy(broker, tap) as proxy, client_of(broker) as client:
        service.broker = proxy
        service.configure(DAM)
        with service:
            client.send(IN, reading(0))
            wait_for(lambda: service.log.count("resumed the session") == 2)
            client.send(IN, reading(1))
            assert [verdict["time"] for verdict in client.wait(OUT, 2)] == [at(0), at(1)]
            assert broker.log.count("(p5, c0") == 2


def test_a_session_lost_while_the_service_was_down_is_reported(tmp_path, broker):
    def lost():
        return service.metric("streamnb_readings_lost_timestamp_seconds", cause="session")

    with Service(tmp_path, broker, DAM) as service:
        retained(broker, ALARM)
        wait_for(lambda: retained(broker, "streamnb/status")["status"] == "online")
        service.cli("shelve", "--sensor", "level")
        assert lost() == 0
        service.stop()
        broker.kill()
        broker.start()
        service.start()
        wait_for(lost)
        assert "WARNING the broker has lost streamnb's session" in service.log
        service.stop()
        service.start()
        assert lost()


def test_a_broker_that_grants_qos_0_is_named_and_not_ready(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", OPEN + "max_qos 0") as broker,
        unready(tmp_path, broker, DAM) as service,
        client_of(broker) as client,
    ):
        wait_for(lambda: "only QoS 0" in service.get("/-/ready")[1])
        assert service.get("/-/ready")[0] == 503
        assert service.metric("streamnb_broker_shortfall", kind="qos") == 1
        client.paho.publish(IN, f'{{"time": "{at(0)}"}}')
        assert client.wait(OUT)[0]["time"] == at(0)
        wait_for(lambda: service.metric("streamnb_outbox_messages") == 0)


def test_a_broker_with_no_retain_is_named_and_used(tmp_path):
    with (
        Mosquitto(tmp_path / "broker", OPEN + "retain_available false") as broker,
        client_of(broker) as client,
        Service(tmp_path, broker, LIMITED) as service,
    ):
        client.send(IN, {"a": 11})
        wait_for(lambda: client.wait(ALARM)[-1]["alarm"])
        assert "no retained messages" in service.log
        assert service.metric("streamnb_broker_shortfall", kind="retain") == 1


@pytest.mark.parametrize("setting", ["max_qos 0", "retain_available false"])
def test_a_refusal_under_3_1_1_names_both_likely_causes(tmp_path, setting):
    with Mosquitto(tmp_path / "broker", OPEN + setting) as broker:
        service = Service(tmp_path, broker, DAM | {"mqtt": {"protocol": "3.1.1"}})
        service.ready = lambda: "retained messages and QoS 1" in service.get("/-/ready")[1]
        with service:
            assert service.get("/-/ready")[0] == 503


def test_a_shortened_session_is_named_and_not_ready(tmp_path, broker):
    def tap(outward, kind, body):
        if kind == CONNACK:
            properties = Properties(PacketTypes.CONNACK)
            properties.unpack(body[2:])
            properties.SessionExpiryInterval = 86_400
            return body[:2] + properties.pack()
        return None

    with Proxy(broker, tap) as proxy:
        with unready(tmp_path, proxy, DAM) as service:
            wait_for(lambda: "for only 86400s, not 30d" in service.get("/-/ready")[1])
            assert service.metric("streamnb_broker_shortfall", kind="session") == 1
        with Service(tmp_path, proxy, DAM | {"mqtt": {"session_expiry": "1d"}}) as service:
            assert service.metric("streamnb_broker_shortfall") == 0


def test_the_brokers_receive_maximum_is_kept_to_with_a_backlog(tmp_path, bench):
    site = bench(DAM | {"state_dir": str(tmp_path / "state")})
    with site.commit():
        site.publish("dam", "verdicts", [b"{}"] * 200)
    site.stack.close()
    published = []

    def tap(outward, kind, body):
        if outward and kind == PUBLISH:
            published.append(body)
        return DROP if kind == PUBACK else None  # so that the window stays full

    with (
        Mosquitto(tmp_path / "broker", OPEN + "max_inflight_messages 10") as broker,
        Proxy(broker, tap) as proxy,
        Service(tmp_path, proxy, DAM),
    ):
        wait_for(lambda: len(published) >= 10)
        time.sleep(1)  # the status falls due meanwhile
        assert len(published) == 10


def test_no_subscribe_has_more_than_eight_filters(tmp_path, broker):
    sources = [{"topic": f"logger/{number}", "station": "dam"} for number in range(20)]
    counts = []

    def tap(outward, kind, body):
        if kind == SUBACK:
            counts.append(len(body) - 3)  # a packet id, no properties, a code for each filter

    with (
        Proxy(broker, tap) as proxy,
        Service(tmp_path, proxy, DAM | {"sources": sources}),
        client_of(broker) as client,
    ):
        for number, body in enumerate(readings(0, 20)):
            client.send(f"logger/{number}", body)
        assert len(client.wait(OUT, 20)) == 20
    assert counts == [8, 8, 7]


def test_a_command_names_a_malformed_host_as_the_cause(tmp_path):
    config = parse_config(json.dumps(DAM | {"mqtt": {"host": "127.0..1"}}), tmp_path / "site.yaml")
    with pytest.raises(StreamnbError, match=r"cannot be a host's name; check mqtt\.host"):
        ask_service(config, Login("ann", "x"), "dam", {"command": "ack"}, 1)
