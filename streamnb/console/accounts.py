"""Who is signed in, and how their commands reach the service. The broker is the only authority."""

import logging
import secrets
import threading
import time
from collections import Counter
from typing import Any

from streamnb.config import Config
from streamnb.errors import StreamnbError
from streamnb.service import Login, LoginError, ask_service, check_login, local_user, send_command
from streamnb.store import is_running

log = logging.getLogger(__name__)

# All in seconds.
_ANSWER_WITHIN = 15
_STATUS_WITHIN = 2
_SIGNED_IN_FOR = 12 * 3600
_TRIES_WINDOW = 60
_MOST_TRIES = 5
"""For one name, or from one machine, within the window. A right password is not counted."""
_MOST_CHARACTERS = 1000


class Accounts:
    """A password is held in memory while its owner is signed in.

    Each command connects anew with it, so a changed password takes effect at once, and a restart
    of the broker signs nobody out.
    """

    def __init__(self, config: Config, public: bool) -> None:
        mqtt, self._config = config.mqtt, config
        self.needed_to_act = public or bool(mqtt.username or (mqtt.tls and mqtt.tls.cert_file))
        self._sessions: dict[str, tuple[Login, threading.Timer]] = {}
        self._tries: Counter[tuple[str, str]] = Counter()
        self._window = 0.0
        self._lock = threading.Lock()

    def sign_in(self, login: Login, machine: str | None) -> str:
        """The token of a new session, or StreamnbError. `machine` is None behind a proxy."""
        if not (
            login.name
            and login.name.isprintable()
            and len(login.name + login.password) < _MOST_CHARACTERS
        ):
            raise LoginError("that is not a name and a password")
        keys = [("name", login.name), *([("machine", machine)] if machine else [])]
        with self._lock:
            if time.monotonic() > self._window:
                self._tries, self._window = Counter(), time.monotonic() + _TRIES_WINDOW
            if any(self._tries[key] >= _MOST_TRIES for key in keys):
                raise LoginError("there have been too many tries; wait a minute")
            self._tries.update(keys)
        check_login(self._config.mqtt, login, _STATUS_WITHIN)
        token = secrets.token_urlsafe()
        # By a timer, so that the password goes on time even if no page is asked for again.
        expiry = threading.Timer(_SIGNED_IN_FOR, self.sign_out, [token])
        expiry.daemon = True
        with self._lock:
            self._tries.subtract(keys)
            self._sessions[token] = login, expiry
        expiry.start()
        log.info("%r signed in", login.name)
        return token

    def sign_out(self, token: str | None) -> None:
        if found := self._sessions.pop(token or "", None):
            _, expiry = found
            expiry.cancel()

    def login_of(self, token: str | None) -> Login | None:
        login, _ = self._sessions.get(token or "", (None, None))
        return login

    def send(self, login: Login | None, station: str, body: dict[str, Any]) -> str:
        """The answer, or StreamnbError. With no login, it goes as the command line's would."""
        config = self._config
        if login is None:
            body = body | {"by": local_user()}
            return send_command(
                config, config.mqtt, station, body, _ANSWER_WITHIN, log.info, await_learning=False
            )
        # Changing a stopped store here would pass by the broker's ACL.
        if not is_running(config):
            raise StreamnbError("the service is stopped, so nothing can be changed; start it first")
        return ask_service(config, login, station, body, _ANSWER_WITHIN)
