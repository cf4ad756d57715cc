"""A paho client, set up from the config: protocol, account and TLS."""

import os
import ssl

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from streamnb.config import MqttConfig
from streamnb.errors import StreamnbError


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
        client.tls_set_context(context)
    return client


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
    text = str(cause).lower()
    if isinstance(cause, ssl.SSLCertVerificationError):
        hint = "its certificate is not trusted; check mqtt.tls.ca_file, mqtt.host and the clock"
    elif "not authorized" in text or "user name" in text:
        hint = "check mqtt.username, its password and the broker's ACL"
    elif "protocol version" in text:
        hint = "set mqtt.protocol to 3.1.1"
    elif isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError | ConnectionResetError):
        hint = "check mqtt.host and mqtt.port, and that the broker runs"
    elif config.tls:
        hint = "check that the port speaks TLS and that the broker trusts mqtt.tls.cert_file"
    else:
        hint = "check whether the port needs mqtt.tls, or the broker mqtt.protocol: 3.1.1"
    host, port = config.address
    return f"cannot connect to the broker at {host}:{port}: {cause}; {hint}"
