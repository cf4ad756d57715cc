"""Give an operator's command to whoever owns the state, and wait for the answer."""

import getpass
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from streamnb.config import Config, MqttConfig
from streamnb.errors import StreamnbError
from streamnb.payloads import MAX_BYTES
from streamnb.readings.units import SECOND
from streamnb.service.broker import BAD_ACCOUNT, explain, new_client
from streamnb.service.core import Core
from streamnb.service.dispatcher import identify
from streamnb.store import (
    FILE,
    InUseError,
    Request,
    Requests,
    is_running,
    open_store,
    read_progress,
    read_request,
)

_LOOK_EVERY = 0.2
"""Seconds between two looks at the store."""


class LoginError(StreamnbError):
    """The broker does not vouch for an account."""


@dataclass(frozen=True)
class Login:
    """A person's own account at the broker."""

    name: str
    password: str = field(repr=False)


def local_user() -> str:
    """Who runs this process, for the audit trail."""
    try:
        return getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return f"uid {os.getuid()}"


def send_command(
    config: Config,
    account: MqttConfig,
    station: str,
    body: dict[str, Any],
    timeout: float,
    tell: Callable[[str], None],
    await_learning: bool = True,
) -> str:
    """The answer's message, once the model shows the command; StreamnbError if it is refused.

    A running service is asked through the broker, as `account`. With none running, the store is
    changed here, and `tell` is given the progress of any learning that takes long.
    """
    body = body | {"id": os.urandom(12).hex()}
    local = _is_local(config)
    try:
        answer = _apply(config, station, body, tell) if local else None
    except InUseError:
        answer = None
    answer = answer or _ask(config, _Request(account, station, body, timeout))
    message = _message(answer)
    if local and await_learning:
        _await_learning(config, station, timeout)
    return message


def ask_service(
    config: Config, login: Login, station: str, body: dict[str, Any], timeout: float
) -> str:
    """Like `send_command`, but only ever through the broker, so that its ACL decides."""
    body = body | {"id": os.urandom(12).hex(), "by": login.name}
    return _message(_ask(config, _Request(config.mqtt, station, body, timeout, login)))


def _is_local(config: Config) -> bool:
    return os.access(config.state_dir / FILE, os.R_OK)


def _ask(config: Config, request: _Request) -> dict[str, Any]:
    """The service's answer. If the broker does not bring it, a store at hand tells the truth."""
    try:
        return request.answer()
    except StreamnbError as error:
        problem = str(error)
    if not _is_local(config):
        doubt = "; it may have been applied, so see the audit trail" * request.may_have_arrived
        no_store = f"there is no store in {config.state_dir} to change; `run` or `train` makes one"
        raise StreamnbError(f"{problem}{doubt}. If the service is to be here: {no_store}")
    while True:
        # Until it expires, the service may still take it.
        may_yet_come = request.may_have_arrived and time.time_ns() < request.expiry + SECOND
        answer, stored = read_request(config, request.key)
        if answer:
            return answer
        if stored and not is_running(config):
            raise StreamnbError("the service has stopped; it will apply the command when it starts")
        if not (stored or may_yet_come):
            damage = read_progress(config, request.station).damage
            raise StreamnbError(f"{damage or problem}. The command was not applied")
        time.sleep(_LOOK_EVERY)


def check_login(mqtt: MqttConfig, login: Login, timeout: float) -> None:
    """LoginError, unless the broker checks this password and lets it read the service's status."""
    if not _Visit(mqtt, timeout, login).reads_status():
        raise LoginError(
            f"this account cannot read {mqtt.status}, or the service has not published it yet"
        )
    try:
        _Visit(mqtt, 0, Login(login.name, os.urandom(12).hex())).reads_status()
    except LoginError:
        return
    raise LoginError("the broker takes any password for this name; give it a password file")


def _message(answer: dict[str, Any]) -> str:
    if not answer.get("ok"):
        raise StreamnbError(f"refused: {answer.get('message')}")
    return str(answer.get("message"))


def _apply(
    config: Config, station: str, body: dict[str, Any], tell: Callable[[str], None]
) -> dict[str, Any]:
    """To the station as it is stored: only the service and `train` apply a config."""
    with open_store(config.state_dir, write=True) as store:
        if served := store.setting("config"):  # its messages wait for the service's own topics
            mqtt = config.mqtt.model_copy(update={"prefix": served["mqtt"]["prefix"]})
            config = config.model_copy(update={"mqtt": mqtt})
        core, (key, id_) = Core.of(store, config, tell), identify(station, body)
        with core.publisher.commit():
            core.dispatcher.receive(Request(key, station, id_, body, "", MAX_BYTES), False, 0)
        while core.dispatcher.waiting:
            with core.publisher.commit():
                core.dispatcher.carry_on(time.monotonic() + 1)
        core.registry.finish_chores()
        if station in core.registry:
            if core.registry[station].config != config.station(station):
                tell(f"{station}: its config has changed, but only `run` or `train` applies that")
            with core.publisher.commit():
                core.announcer.announce(station, time.time_ns())
        return Requests(store).answer(key) or {}


def _await_learning(config: Config, station: str, timeout: float) -> None:
    """Wait for as long as the service gets on, however large the store is."""
    before, deadline = None, 0.0
    while True:
        reached, damage = read_progress(config, station)
        if reached is None:
            return
        if reached != before:
            before, deadline = reached, time.monotonic() + timeout
        if damage or time.monotonic() > deadline:
            cause = damage or f"it has not got on in {timeout:g}s; see the service's log"
            raise StreamnbError(f"the command is stored, but the model has not learned it: {cause}")
        time.sleep(_LOOK_EVERY)


class _Visit:
    """One short connection to the broker, as `login` or else as the config's account."""

    def __init__(self, mqtt: MqttConfig, timeout: float, login: Login | None) -> None:
        if login:  # nothing of the service's own identity may go with it
            tls = mqtt.tls and mqtt.tls.model_copy(update={"cert_file": None, "key_file": None})
            own = {"username": login.name, "password_file": None, "password_env": None, "tls": tls}
            mqtt = mqtt.model_copy(update=own)
        self._mqtt, self._timeout, self._personal = mqtt, timeout, login is not None
        self._client = new_client(mqtt, f"streamnb-cli-{os.urandom(5).hex()}", persistent=False)
        if login:
            self._client.username_pw_set(login.name, login.password)
        self._problem: StreamnbError | None = None
        self._payload: bytes | None = None

    def reads_status(self) -> bool:
        return self._await(self._mqtt.status, b"") is not None

    def _await(self, topic: str, mark: bytes) -> bytes | None:
        """The first message on `topic` that holds `mark`, or None if none comes in time."""
        client, mqtt = self._client, self._mqtt

        def on_connect(client: Client, _: Any, _flags: Any, reason: Any, _p: Any) -> None:
            if reason.is_failure:
                refused = self._personal and reason.value in BAD_ACCOUNT
                wrong = LoginError("the broker refused that name or password")
                self._problem = wrong if refused else StreamnbError(explain(mqtt, reason))
            else:
                client.subscribe(topic, 1)

        def on_message(_client: Client, _: Any, message: MQTTMessage) -> None:
            if mark in message.payload:
                self._payload = bytes(message.payload)

        client.on_connect, client.on_message = on_connect, on_message
        try:
            client.connect(*mqtt.address)
        except (OSError, UnicodeError) as error:
            raise StreamnbError(explain(mqtt, error)) from None
        deadline = time.monotonic() + self._timeout + 1
        while self._payload is None and not self._problem and time.monotonic() < deadline:
            if client.loop(0.1) and not self._problem:
                self._problem = StreamnbError(explain(mqtt, "it closed the connection"))
        client.disconnect()
        if self._payload is None and self._problem:
            raise self._problem
        return self._payload


class _Request(_Visit):
    def __init__(
        self,
        mqtt: MqttConfig,
        station: str,
        body: dict[str, Any],
        timeout: float,
        login: Login | None = None,
    ) -> None:
        super().__init__(mqtt, timeout, login)
        # A command that is reported as unanswered must not take effect later.
        self.expiry = time.time_ns() + int(timeout * SECOND)
        self._body = body | {"expires": self.expiry}
        self.station, (self.key, _) = station, identify(station, body)
        self.may_have_arrived = False
        self._base = f"{mqtt.prefix}/{station}"
        self._topic = f"{self._base}/{'labels' if body['command'] == 'label' else 'commands'}"
        self._remedy = (
            "sign in as an operator" if login else "give an operator's account with --username"
        )

    def answer(self) -> dict[str, Any]:
        self._client.on_subscribe, self._client.on_publish = self._on_subscribe, self._on_publish
        payload = self._await(f"{self._base}/answers", str(self._body["id"]).encode())
        if payload is None:
            raise StreamnbError(
                f"no answer in {self._timeout:g}s; check that the service is running and "
                f"healthy, and that this account may publish to {self._topic} and read its answers"
            )
        answer: dict[str, Any] = json.loads(payload)
        return answer

    def _on_subscribe(self, client: Client, *_: Any) -> None:
        client.publish(self._topic, json.dumps(self._body), 1)
        self.may_have_arrived = True

    def _on_publish(self, _client: Client, _: Any, _id: int, reason: Any, _p: Any) -> None:
        if reason.is_failure:
            self.may_have_arrived = False
            refusal = f"the broker refused a publish to {self._topic}: {reason}"
            self._problem = StreamnbError(f"{refusal}; {self._remedy}")
