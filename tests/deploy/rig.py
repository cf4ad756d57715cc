"""The shipped files, run by the real programs. Only ports, paths and intervals are changed."""

import getpass
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import trustme
import yaml

from tests.servers import Client, Process, Service, free_port, http_get, listening, program

DEPLOY = Path(__file__).parents[2] / "deploy"
PASSWORDS = {name: f"{name}'s pass phrase" for name in ("north-dam", "operator", "viewer")}
QUICK = {
    r"(_interval|group_wait|_for|\bfor|_deadline|max_backoff): \d+[smh]": r"\1: 1s",
    r"\[5m\]": "[4s]",
    r"restart_timeout .*": "restart_timeout 1",
}
needs_registry = pytest.mark.skipif(
    not os.environ.get("CI"), reason="needs a package registry, so it runs only when CI is set"
)


def run(*command, **options):
    """A command's output, once it has succeeded."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def localise(folder, ports):
    """Point the configs in `folder` at that folder and at free loopback ports."""
    changes = QUICK | {
        rf"\b({'|'.join(map(str, ports))})\b": lambda match: str(ports[int(match[0])]),
        r"0\.0\.0\.0": "127.0.0.1",
        "/etc/": f"{folder}/",
        "/var/lib/": f"{folder}/data/",
    }
    for file in folder.rglob("*"):
        if file.suffix in (".conf", ".yml", ".yaml"):
            text = file.read_text()
            for pattern, new in changes.items():
                text = re.sub(pattern, new, text)
            file.write_text(text)


class Prometheus(Process):
    def __init__(self, folder, port, *flags, tls=None):
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{port}"
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        self.open = urllib.request.build_opener(*handlers).open
        command = [
            program("prometheus"),
            f"--config.file={folder}/prometheus/prometheus.yml",
            f"--storage.tsdb.path={folder}/data/prometheus",
            f"--web.listen-address=127.0.0.1:{port}",
            *flags,
        ]
        super().__init__(folder / "prometheus", command, self.is_ready)

    def is_ready(self):
        try:
            return self.open(f"{self.url}/-/ready").close() is None
        except OSError:
            return False

    def ask(self, path, **parameters):
        with self.open(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as answer:
            return json.load(answer)["data"]

    def query(self, expr, *labels):
        """Each series' value, keyed by the values of `labels`."""
        time.sleep(0.1)  # tests poll this, and nothing changes more than once a second
        series = self.ask("query", query=expr)["result"]
        return {tuple(map(s["metric"].get, labels)): float(s["value"][1]) for s in series}

    def firing(self, *labels):
        return set(self.query('ALERTS{alertstate="firing"}', "alertname", *labels))


class Machine:
    """A folder that stands for /etc on a gateway or on the hub, and the programs that read it."""

    def __init__(self, folder, ports):
        self.folder, self.ports = folder, ports
        localise(folder, ports)
        self.ca_file = folder / "mosquitto/certs/ca.crt"
        file = folder / "mosquitto/mosquitto.conf"
        # Run by root, Mosquitto would become a user who cannot read the test's folder.
        file.write_text(f"user {getpass.getuser()}\n{file.read_text()}")
        self.port = ports.get(1883) or ports[8883]
        command = [program("mosquitto"), "-c", file]
        self.broker = Process(file.parent, command, lambda: listening(self.port))

    def credentials(self, name, authority=None, **dates):
        """The `tls` of a config, with a client certificate from this or another authority."""
        keys = (self.folder / f"authority/ca.{kind}" for kind in ("crt", "key"))
        authority = authority or trustme.CA.from_pem(*(key.read_bytes() for key in keys))
        file = self.folder / f"{name}.pem"
        issued = authority.issue_cert("client.test", common_name=name, **dates)
        issued.private_key_and_cert_chain_pem.write_to_path(file)
        return {"ca_file": str(self.ca_file), "cert_file": str(file)}

    def tls(self, name=None):
        context = ssl.create_default_context(cafile=self.ca_file)
        if name:
            context.load_cert_chain(self.credentials(name)["cert_file"])
        return context

    def alertmanager(self):
        port = self.ports[9093]
        command = [
            program("prometheus-alertmanager"),
            f"--config.file={self.folder}/prometheus/alertmanager.yml",
            f"--storage.path={self.folder}/data/alertmanager",
            f"--web.listen-address=127.0.0.1:{port}",
            "--cluster.listen-address=",
        ]
        folder = self.folder / "alertmanager"
        return Process(folder, command, lambda: http_get(port, "/-/ready")[0] == 200)


def free_ports(*ports):
    free = set()
    while len(free) < len(ports):
        free.add(free_port())
    return dict(zip(ports, free, strict=True))


class Hub(Machine):
    def __init__(self, folder):
        program("openssl")
        shutil.copytree(DEPLOY / "hub", folder)
        (folder / "data/mosquitto").mkdir(parents=True)
        shutil.copy(DEPLOY / "prometheus/alerts.yml", folder / "prometheus")
        run(DEPLOY / "certificate.sh", folder / "authority", "hub", "127.0.0.1")
        for server in ("mosquitto", "prometheus"):
            shutil.copytree(folder / "authority", folder / server / "certs")
        super().__init__(folder, free_ports(8883, 9090, 9093))

    def client(self, name, *topics):
        return Client(self.port, *topics, prepare=lambda paho: paho.tls_set_context(self.tls(name)))

    def prometheus(self):
        flags = [
            "--web.enable-remote-write-receiver",
            f"--web.config.file={self.folder}/prometheus/web.yml",
            "--query.lookback-delta=6s",
        ]
        return Prometheus(self.folder, self.ports[9090], *flags, tls=self.tls("grafana"))


class Site(Machine):
    """Set up as docs/deploying.md says."""

    def __init__(self, folder, name="my-site", hub=None):
        program("openssl")
        run(DEPLOY / "new-site.sh", folder, name, "127.0.0.1")
        passwords = [program("mosquitto_passwd"), folder / "mosquitto/passwd"]
        run(passwords[0], "-U", passwords[1])
        for account, password in PASSWORDS.items():
            run(passwords[0], "-b", passwords[1], account, password)
        if hub:
            run(DEPLOY / "join-fleet.sh", folder, hub.folder / "authority", "127.0.0.1")
            for file in ("mosquitto/conf.d/bridge.conf", "prometheus/prometheus.yml"):
                text = (folder / file).read_text()
                for port in (8883, 9090):
                    text = text.replace(f"127.0.0.1:{port}", f"127.0.0.1:{hub.ports[port]}")
                (folder / file).write_text(text)
        super().__init__(folder, free_ports(1883, 8883, 8884, 8377, 9090, 9093, 5001))
        self.name = name
        self.config = yaml.safe_load((folder / "streamnb/config.yaml").read_text())
        self.password = (folder / "streamnb/password").read_text().strip()

    def service(self, folder=None, env=None, stations=None, **mqtt):
        """The site's own service or, in another `folder`, a second one."""
        config = self.config | {"stations": stations or self.config["stations"]}
        account = {"password_file": str(self.folder / "streamnb/password")}
        config["mqtt"] = config["mqtt"] | account | mqtt
        if folder:
            return Service(folder, self, config | {"state_dir": "state"}, env=env)
        service = Service(self.folder / "streamnb", self, config, env=env)
        service.port = self.ports[8377]
        service.configure(config)
        return service

    def client(self, account, *topics, certificate=False):
        def prepare(paho):
            paho.tls_set_context(self.tls(account if certificate else None))
            if not certificate:
                paho.username_pw_set(account, PASSWORDS[account])

        return Client(self.ports[8884 if certificate else 8883], *topics, prepare=prepare)

    def prometheus(self):
        return Prometheus(self.folder, self.ports[9090])


def operate(service, command, *arguments, account="operator"):
    line = [sys.executable, "-m", "streamnb", command, service.file, "--username", account]
    env = os.environ | {"STREAMNB_PASSWORD": PASSWORDS[account]}
    return subprocess.run([*line, *arguments], env=env, capture_output=True, text=True, check=False)
