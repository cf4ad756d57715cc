"""`init` on small look-alikes of loggers' files: its config reads the file unedited."""

import csv
import io
import re
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from streamnb.cli import main
from streamnb.cli.history import History
from streamnb.config import parse_config
from streamnb.history import Options
from streamnb.readings.block import Block
from streamnb.readings.times import format_time

CAMPBELL = """\
"TOA5","Crest","CR1000","1","CR1000.Std.32","CPU:crest.CR1","2","Hourly"
"TIMESTAMP","RECORD","Head_Avg","Rad_Tot"
"TS","RN","kPa","W/m^2"
"","","Avg","Tot"
"2024-03-14 06:00:00",7,161.5,7999
"2024-03-14 07:00:00",8,"NAN",-7999
"""
SOLINST = """\
Serial_number:
1000001
Location:
Toe drain
LEVEL
UNIT: cm
Offset: 0,000000 cm
TEMPERATURE
UNIT: °C
Date;Time;ms;LEVEL;TEMPERATURE
2024/03/14;06:00:00;0;1500,25;8,125
2024/03/14;06:15:00;0;1500,50;
"""
HOBO = """\
"Plot Title: gallery"
"#","Date Time, GMT+02:00","Temp, °C (LGR S/N: 1, SEN S/N: 1)","Stopped (LGR S/N: 1)"
1,24.03.14 08:00:00,11.125,
2,24.03.14 08:07:12,,Logged
"""


def init(*arguments):
    result = CliRunner().invoke(main, ["init", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout


def drafted(*paths, **options):
    """The draft, its sensors, and the files as read with it."""
    text = init(*paths, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items()))
    config = parse_config(text)
    (station,) = config.stations.values()
    blocks = History(paths, Options(**options)).read(config, "my-dam", False)
    return text, station.sensors, Block.join(list(blocks))


def daily(path, **columns):
    days = len(next(iter(columns.values())))
    times = [date(2024, 1, 1) + timedelta(day) for day in range(days)]
    text = io.StringIO()
    csv.writer(text).writerows([["time", *columns], *zip(times, *columns.values(), strict=True)])
    path.write_bytes(text.getvalue().encode())
    return path


def wave(middle):
    return (middle + np.sin(np.arange(30))).round(2).tolist()


def test_starter_config_is_valid():
    (station,) = parse_config(init()).stations.values()
    assert station.loads == {"water_level", "temperature"}


@pytest.mark.parametrize(
    ("content", "options", "units", "first"),
    [
        (CAMPBELL.encode(), {}, {"Head_Avg": "kPa"}, [161.5]),
        (SOLINST.encode("latin-1"), {}, {"LEVEL": "cm", "TEMPERATURE": "°C"}, [1500.25, 8.125]),
        (HOBO.encode("utf-8-sig"), {"date_order": "ymd"}, {"Temp": "°C"}, [11.125]),
    ],
    ids=["campbell", "solinst", "hobo"],
)
def test_logger_files(tmp_path, content, options, units, first):
    (path := tmp_path / "logger.dat").write_bytes(content)
    _, sensors, block = drafted(path, **options)
    assert {name: sensor.unit for name, sensor in sensors.items()} == units
    assert format_time(block.time[0]) == "2024-03-14T06:00:00Z"
    assert (len(block.time), block.values[0].tolist()) == (2, first)


def test_kinds_and_what_is_left_out(tmp_path):
    path = daily(
        tmp_path / "site.csv",
        n=range(30),
        pulse_count=range(0, 90, 3),
        settlement=np.arange(30) / 8,
        gate=["open", "closed"] * 15,
        pump=[0, 1] * 15,
        rockfall_events=[0, 3, 1] * 10,
        remarks=["dry", ""] * 15,
        crew=["east", "west"] * 15,
        spare=[""] * 30,
        weir=[-999, *wave(5)[1:]],
        label=["normal"] * 30,
    )
    text, sensors, block = drafted(path)
    assert {name: sensor.kind for name, sensor in sensors.items()} == {
        "pulse_count": "gauge",
        "pulse_count_increase": "gauge",
        "settlement": "gauge",
        "gate": "switch",
        "pump": "switch",
        "rockfall_events": "counts",
        "remarks": "text",
        "weir": "gauge",
    }
    assert {-999, -7999} <= set(sensors["weir"].missing)
    assert all(f"# Left out '{name}'" in text for name in ("n", "crew", "spare"))
    assert (block.label == 0).all()


def test_loads_are_found_across_files(tmp_path):
    weather = {"Reservoir level (m)": wave(400), "AirTemp": wave(9), "rain": wave(2)}
    dam = {"pendulum": wave(3), "seepage": wave(7), "concrete temp": wave(8), "BattV": wave(13)}
    _, sensors, _ = drafted(daily(tmp_path / "a.csv", **weather), daily(tmp_path / "b.csv", **dam))
    assert {name: one.explained_by for name, one in sensors.items() if one.explained_by} == {
        "pendulum": ("Reservoir level", "AirTemp"),
        "seepage": ("Reservoir level", "AirTemp", "rain"),
        "concrete temp": ("AirTemp",),
    }


def simulated(days=400):
    """A reservoir's level, daily rain, and noise."""
    rng = np.random.default_rng(1)
    level = 410 + 3 * np.sin(np.arange(days) / 23) + rng.normal(0, 0.1, days).cumsum()
    rain = (rng.exponential(5, days) * (rng.random(days) < 0.3)).round(1)
    return level, rain, rng.normal(0, 0.03, (3, days))


def loads_of(sensors):
    return {name: one.explained_by for name, one in sensors.items() if one.explained_by}


def test_only_loads_that_lower_the_error_are_proposed(tmp_path):
    level, rain, noise = simulated()
    columns = {"weir": level / 5 + rain / 10 + noise[0], "crack": level / 2 + noise[1]}
    path = daily(tmp_path / "a.csv", level=level, rain=rain, tilt=noise[2], **columns)
    text, sensors, _ = drafted(path)
    assert loads_of(sensors) == {"weir": ("level", "rain"), "crack": ("level",)}
    error = re.search(r"crack:.*out-of-sample error ([\d.]+)", text)[1]
    assert float(error) == pytest.approx(0.03 * 0.8, rel=0.3)  # the noise's mean size
    assert re.search("tilt:.*no load found", text)


@pytest.mark.parametrize("names", [("H", "P1", "P2"), ("c", "a", "b")])
def test_a_load_is_found_from_the_data_under_any_name(tmp_path, names):
    level, _, noise = simulated()
    lagged = np.convolve(np.pad(level, (19, 0), "edge"), np.ones(20) / 20, "valid")
    load, *responses = names
    columns = dict(zip(responses, (lagged / 2 + noise[0], lagged / 3 + noise[1]), strict=True))
    _, sensors, _ = drafted(daily(tmp_path / "a.csv", **columns, **{load: level}))
    assert loads_of(sensors) == dict.fromkeys(responses, (load,))
    assert not loads_of(drafted(daily(tmp_path / "b.csv", **columns))[1])


def test_one_dip_does_not_hide_a_running_total(tmp_path):
    rises = [0, 2.4, 0, 0, 7.6, 1.2, 0, -0.1, 0.1, 3.8, 0, 0, 5.6, 0, 0.4, 0, 9, 0, 1, 0, 2]
    _, sensors, _ = drafted(daily(tmp_path / "a.csv", rain_total=500 + np.cumsum(rises)))
    assert list(sensors) == ["rain_total", "rain_total_increase"]


@pytest.mark.parametrize("name", ["rain_mm", "Flow total", "x7"])
def test_a_running_total_is_judged_by_its_increase(tmp_path, name):
    level, rain, noise = simulated()
    total = np.concatenate([500 + rain[:300].cumsum(), rain[300:].cumsum()]).round(1)
    path = daily(
        tmp_path / "a.csv", level=level, seepage=level / 5 + rain / 9 + noise[0], **{name: total}
    )
    _, sensors, _ = drafted(path)
    assert list(sensors) == ["level", "seepage", name, f"{name}_increase"]
    assert sensors[f"{name}_increase"].formula.replace("`", "") == f"increase({name})"


def test_an_angle_is_judged_by_its_turn_and_a_creep_stays_a_gauge(tmp_path):
    _, rain, noise = simulated()
    columns = {"azimuth (deg)": noise[0] * 50 % 360, "tilt (deg)": noise[1]}
    text, sensors, _ = drafted(daily(tmp_path / "a.csv", total_settlement=rain.cumsum(), **columns))
    assert list(sensors) == ["total_settlement", "azimuth", "azimuth_turn", "tilt"]
    assert re.findall(r"(\w+):.*an angle", text) == ["azimuth"]


def test_a_real_embankment_follows_its_level_in_either_order_of_files(real_data):
    files = sorted((real_data / "embankment").glob("*.csv"))
    _, sensors, block = drafted(*files)
    assert loads_of(sensors) == {name: ("H",) for name in sensors if name != "H"}
    assert (np.diff(block.time) > 0).all()
    assert loads_of(drafted(*files[::-1])[1]) == loads_of(sensors)


def test_only_commands_that_read_files_import_the_reader_s_libraries():
    script = """
import sys
from streamnb.cli import main
import streamnb.service
for name in main.list_commands(None):
    main.get_command(None, name)
sys.exit(" ".join({"polars", "python_calamine"} & sys.modules.keys()) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (0, b"")


def test_awkward_names_survive(tmp_path):
    names = ["NO", "<script>", "=1+1", "a: b", "010", "null", 'say "x" # y', "水位计", "x\\y", "*a"]
    names += ["T (°C)", "T (°F)", "Piezo (P1)"]
    path = daily(tmp_path / "odd\nname.csv", **{name: wave(i) for i, name in enumerate(names)})
    text, sensors, block = drafted(path)
    assert list(sensors) == names == list(yaml.safe_load(text)["stations"]["my-dam"]["sensors"])
    assert block.values[0].tolist() == list(range(len(names)))


def test_the_zone_option_becomes_the_config_s(tmp_path):
    path = daily(tmp_path / "a.csv", a=wave(1))
    assert parse_config(init(path, "--timezone", "Asia/Tokyo")).timezone == "Asia/Tokyo"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HOBO, [], "--date-order dmy or ymd"),
        ("time,record\n2024-03-14,1\n", [], "no column looks like a sensor"),
        (SOLINST, ["--timezone", "Europe/Zurch"], "did you mean 'Europe/Zurich'"),
        (SOLINST, ["--encoding", "zip"], "like cp1251"),
        (SOLINST, ["--encoding", "utf-16"], "--encoding"),
    ],
)
def test_refusals_print_no_config(tmp_path, content, options, message):
    (path := tmp_path / "a.csv").write_bytes(content.encode())
    result = CliRunner().invoke(main, ["init", str(path), *options])
    assert result.exit_code and not result.stdout
    assert message in result.stderr


REAL = [
    ("loggers/hydsensread/2XXXXXX*", None, 10, "2016-11-23T19:00", [1813.03, 9.182]),
    ("loggers/hydsensread/solinst*", None, 10, "2017-05-03T13:00", [1919.32, np.nan]),
    ("loggers/hydsensread/cr_*", None, 280, "2016-06-21T14:20", [13.1626, 13.10744]),
    ("loggers/ingestr/*.dat", None, 1272, "2014-11-02T00:00", [13.46, 0.989]),
    ("loggers/myclim/*.csv", "ymd", 51, "2021-04-08T21:00", [18.771, 43.792]),
    ("loggers/myclim/*.txt", "dmy", 103, "2023-10-09T05:00", [7.87, 100]),
    ("icold2022/*.xlsx", None, 8401, "1995-01-01T00:00", [np.nan, np.nan]),
    ("gecco2018/*.gz", None, 279_132, "2016-08-03T09:49", [6.5, 0.17]),
]


@pytest.mark.parametrize(("pattern", "order", "rows", "start", "first"), REAL)
def test_real_files(real_data, pattern, order, rows, start, first):
    _, _, block = drafted(*real_data.glob(pattern), **({"date_order": order} if order else {}))
    assert (len(block.time), format_time(block.time[0])) == (rows, start + ":00Z")
    assert (np.diff(block.time) > 0).all()
    np.testing.assert_array_equal(block.values[0, :2], first)
