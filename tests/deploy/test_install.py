"""The systemd unit, the containers and the offline bundle."""

import json
import os
import platform
import signal
import socket
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.deploy.rig import DEPLOY, Site, needs_registry, run
from tests.servers import Service, program

CONFIG = {"stations": {"dam": {"sensors": {"level": {}}}}}


@pytest.mark.parametrize("name", ["streamnb.service", "streamnb-console.service"])
def test_systemd_finds_the_unit_sound_and_hardened(tmp_path, name):
    analyze, file = program("systemd-analyze"), tmp_path / name
    unit = (DEPLOY / "systemd" / name).read_text()
    file.write_text(unit.replace("/opt/streamnb/bin", str(Path(sys.executable).parent)))
    template = file.with_stem("streamnb@")
    template.write_text(file.read_text().replace("config.yaml", "%i.yaml"))
    assert run(analyze, "verify", file, template) == ""
    # Exposure runs from 0 to 100.
    run(analyze, "security", "--offline=true", "--threshold=20", file)


def test_the_watchdog_is_fed_by_the_loop_and_by_nothing_else(tmp_path, broker):
    with (
        tempfile.TemporaryDirectory() as short,  # a socket's path has to be
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
    ):
        systemd.bind(f"{short}/notify")
        systemd.settimeout(30)
        env = os.environ | {"NOTIFY_SOCKET": f"{short}/notify"}
        with Service(tmp_path / "site", broker, CONFIG, env=env) as service:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]

            # Reading its config from an empty pipe hangs the loop, but not the metrics server.
            text = service.file.read_text()
            service.file.unlink()
            os.mkfifo(service.file)
            service.process.send_signal(signal.SIGHUP)
            with service.file.open("w") as pipe:
                systemd.settimeout(1.5)
                with pytest.raises(TimeoutError):
                    for _ in range(100):
                        systemd.recv(99)
                assert service.get("/metrics")[0] == 200
                pipe.write(text)
            systemd.settimeout(30)
            assert systemd.recv(99) == b"WATCHDOG=1"
            assert service.stop() == 0
            while systemd.recv(99) != b"STOPPING=1":
                pass


def test_compose_has_no_default_password_and_mounts_what_new_site_makes(tmp_path):
    compose = [program("docker-compose"), "-f", DEPLOY / "compose.yaml"]
    folder = Site(tmp_path / "site").folder
    settings = (folder / "compose.env").read_text()
    found = run(*compose, "--env-file", folder / "compose.env", "config")
    services = yaml.safe_load(found)["services"]
    assert {*services} == {
        "mosquitto",
        "streamnb",
        "console",
        "prometheus",
        "alertmanager",
        "grafana",
    }
    for service in services.values():
        assert service["user"] == f"{os.getuid()}:{os.getgid()}"
        for volume in service["volumes"]:  # version 1 prints the short form
            source = volume["source"] if isinstance(volume, dict) else volume.split(":")[0]
            assert Path(source).is_dir()
    assert services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"] in settings

    (tmp_path / "bare.env").write_text(settings.partition("GRAFANA_PASSWORD")[0])
    with pytest.raises(AssertionError, match="there is no default password"):
        run(*compose, "--env-file", tmp_path / "bare.env", "config")


def test_the_image_is_not_root_and_its_health_check_tells(tmp_path, broker):
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    last = dict(line.partition(" ")[::2] for line in lines)
    assert int(last["USER"].split(":")[0]) > 0
    with Service(tmp_path / "site", broker, CONFIG) as service:
        command = last["HEALTHCHECK"].removeprefix("CMD").replace("8377", str(service.port))
        check = [sys.executable, *json.loads(command)[1:]]
        run(*check)
    with pytest.raises(AssertionError, match="refused"):
        run(*check)


def bundle(folder, *options):
    run(sys.executable, DEPLOY / "bundle.py", "--out", folder, *options)
    (archive,) = folder.glob("*.tar.gz")
    run("tar", "-xzf", archive, "-C", folder)
    return folder / archive.name.removesuffix(".tar.gz")


@needs_registry
def test_the_arm_bundle_resolves_from_its_own_pinned_wheels(tmp_path):
    folder = bundle(tmp_path)
    wheels = [wheel.name for wheel in (folder / "wheels").iterdir()]
    assert all(name.endswith(("-none-any.whl", "_aarch64.whl")) for name in wheels)
    assert {"numpy", "polars", "python_calamine"} <= {name.split("-")[0] for name in wheels}
    # With hashes required, pip refuses any dependency that is not pinned in the file.
    arm = ["--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64"]
    run(
        *(sys.executable, "-m", "pip", "--isolated", "download", "--dest", tmp_path / "resolved"),
        *("--no-index", "--find-links", folder / "wheels", "--only-binary=:all:", *arm),
        *("--python-version=3.15", "--require-hashes", "-r", folder / "requirements.txt"),
    )
    assert sorted(wheel.name for wheel in tmp_path.glob("resolved/*")) == sorted(wheels)

    (folder / "platform").write_text("aarch64 Python 3.0\n")
    with pytest.raises(AssertionError, match=r"this bundle is for aarch64 Python 3\.0, but here"):
        run(folder / "install.sh", tmp_path / "opt", env=os.environ | {"PYTHON": sys.executable})


@needs_registry
def test_a_bundle_for_this_machine_installs_over_an_older_one_and_runs(tmp_path):
    folder = bundle(
        tmp_path, "--machine", platform.machine(), "--python", platform.python_version()
    )
    (tmp_path / "opt/bin").mkdir(parents=True)  # as an earlier Python left it
    (tmp_path / "opt/pyvenv.cfg").touch()
    (tmp_path / "opt/bin/python").symlink_to("/bin/false")
    run(folder / "install.sh", tmp_path / "opt", env={"PATH": os.defpath, "PYTHON": sys.executable})
    config = Site(tmp_path / "site").folder / "streamnb/config.yaml"
    assert "The config is valid" in run(tmp_path / "opt/bin/streamnb", "check", config)
    assert "north-dam" in run(tmp_path / "opt/bin/streamnb", "status", config)
    (history := tmp_path / "history.csv").write_text("time,water_level\n2026-03-14 06:00,412.5\n")
    learned = run(tmp_path / "opt/bin/streamnb", "train", config, history, "--label", "normal")
    assert "learned 1 normal" in learned
