"""A paho client, set up from the config: protocol, account and TLS."""

import os
import ssl

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamnb.config import MqttConfig
from streamnb.errors import StreamnbError

_OTHER_PROTOCOL, NO_RETAIN, NO_QOS = 0x84, 0x9A, 0x9B
"""Reason codes of a CONNACK (MQTT 5.0, section 3.2.2.2). paho gives those of 3.1.1 as these."""
BAD_ACCOUNT = (0x86, 0x87)
"""Those for a bad name or password, and for not being authorised."""
_OTHER_NAME = (62, 64)
"""OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and X509_V_ERR_IP_ADDRESS_MISMATCH."""


def new_client(config: MqttConfig, client_id: str, persistent: bool) -> Client:
    """Reads the password and certificates anew, so that a reconnection picks up renewed ones."""
    five = config.protocol == "5"
    client = Client(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if five else not persistent,
        protocol=MQTTv5 if five else MQTTv311,
        reconnect_on_failure=False,
        manual_ack=persistent,
    )
    if config.username:
        client.username_pw_set(config.username, _password(config))
    if tls := config.tls:
        files = tls.ca_file
        try:
            context = ssl.create_default_context(cafile=files)
            if files := tls.cert_file:
                # An empty password makes an encrypted key fail here, not prompt on a terminal.
                context.load_cert_chain(files, tls.key_file, password="")
        except OSError as error:
            hint = "name readable PEM files, and a key with no passphrase that fits the certificate"
            raise StreamnbError(f"mqtt.tls: cannot load {files}: {error}; {hint}") from None
        # Python turns this on, and so refuses an authority made as mosquitto-tls(7) says,
        # which has no key usage. The chain, the name and the dates are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        client.tls_set_context(context)
    return client


def check_secrets(config: MqttConfig) -> None:
    """Fail now, not at the first connection, if the password or a certificate cannot be read."""
    new_client(config, "", persistent=False)


def _password(config: MqttConfig) -> str | None:
    if config.password_env:
        if config.password_env not in os.environ:
            raise StreamnbError("mqtt.password_env: that environment variable is not set; set it")
        return os.environ[config.password_env]
    if config.password_file:
        try:
            return config.password_file.read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise StreamnbError(f"mqtt.password_file: {config.password_file}: {cause}") from None
    return None


def explain(config: MqttConfig, cause: object) -> str:
    """Why the broker cannot be used, with what to check."""
    host, port = config.address
    return f"cannot connect to the broker at {host}:{port}: {_hint(config, cause)} ({cause})"


def _hint(config: MqttConfig, cause: object) -> str:
    code = cause.value if isinstance(cause, ReasonCode) else None
    if isinstance(cause, ssl.SSLCertVerificationError):
        if cause.verify_code in _OTHER_NAME:
            return "its certificate is for another name; set mqtt.host to a name that it lists"
        return "its certificate is not trusted; check mqtt.tls.ca_file and this machine's clock"
    if isinstance(cause, UnicodeError):  # from the encoding of the name, before any look-up
        return "that cannot be a host's name; check mqtt.host"
    if code in BAD_ACCOUNT:
        if not config.username:
            return "it needs an account; set mqtt.username and mqtt.password_file"
        return f"it refused the account {config.username!r}; check the password and the name"
    if code == _OTHER_PROTOCOL:
        return "it does not speak MQTT 5; set mqtt.protocol to 3.1.1"
    if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError | ConnectionResetError):
        return "check mqtt.host and mqtt.port, and that the broker runs"
    if code in (NO_RETAIN, NO_QOS):
        return "it does not allow retained messages or QoS 1; allow both at the broker"
    return _hint_at_hanging_up(config)


def _hint_at_hanging_up(config: MqttConfig) -> str:
    """A broker that dislikes a client's TLS often hangs up before its reason can be read."""
    if not config.tls and config.protocol == "3.1.1":
        return (
            "check that it allows retained messages and QoS 1, and whether the port needs mqtt.tls"
        )
    if not config.tls:
        return "check whether the port needs mqtt.tls, or the broker mqtt.protocol: 3.1.1"
    if not config.tls.cert_file:
        return "check that the port speaks TLS, and whether it needs a client certificate"
    return "check that the port speaks TLS, and that mqtt.tls.cert_file is trusted and in date"
