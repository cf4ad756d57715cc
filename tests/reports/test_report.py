import re
import tracemalloc
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamnb.config import StationConfig
from streamnb.demo import simulate
from streamnb.demo.dam import START
from streamnb.readings.block import Block
from streamnb.readings.units import MINUTE
from streamnb.reports import Replay, Report
from streamnb.reports import pages as module
from streamnb.reports.evidence import MAX_ROWS, Evidence
from streamnb.station import Change
from tests.pages import Page


def render(config, block, size=10**9, station="dam", zone="UTC"):
    replay = Replay(config)
    report = Report(replay)
    for first in range(0, len(block.time), size):
        report.add(replay.process(block.take(slice(first, first + size))))
    return Page(report.render(station, [f"{station}.csv"], ZoneInfo(zone)))


def station(**sensors):
    return StationConfig.of({"sensors": sensors})


def minutes(values, label=-1, extras=None, first=0):
    return Block.of(START + (first + np.arange(len(values))) * MINUTE, values, label, extras)


def test_the_page_tells_the_dams_story_and_needs_nothing_else():
    dam = simulate(900)
    page = render(dam.config, dam.block)
    assert "Events caught 1 of 1" in page.text
    assert re.search(r"seepage_pressure : deviation, [\d.]+ kPa expected [\d.]+, \+", page.text)
    assert page.text.count("against water_level, m") == 4
    assert "Smallest creep a year seepage_pressure kPa" in page.text
    assert "the dam's emergency plan" in page.text
    assert page.links <= page.ids
    assert not re.search(r"url\(|@import|\bnan\b|\binf\b", page.html)
    assert render(dam.config, dam.block, size=37).html == page.html


def test_trend_alarms_are_listed_with_their_change():
    config = station(a={"unit": "mm"})
    replay = Replay(config)
    report, verdicts = Report(replay, thresholds=False), replay.process(minutes([[1], [2], [3]]))
    alarm = {"sensor": "a", "cause": "trend", "since": START, "change": 1.5, "rate": 0.75}
    changes = [
        Change(0, "a", "trend", True, alarm | {"ended": None}),
        Change(2, "a", "trend", False, alarm | {"ended": START + 2 * MINUTE}),
    ]
    report.add(verdicts._replace(changes=changes, change=np.array([[0.5], [1], [1.5]])))
    text = Page(report.render("dam", [], ZoneInfo("UTC"))).text
    assert (
        "a 2020-01-01 00:00:00 2020-01-01 00:02:00 changed by +1.5 mm, at +0.75 mm a year" in text
    )
    assert "Irreversible change" in text
    assert "were not tried" in text


def test_users_text_stays_text():
    evil = '<script>alert("x")</script>'
    config = station(
        **{evil: {"unit": "</text><img src=x>", "limits": {"high": 1}}},
        **{"=1+1": {"explained_by": [evil]}, "{{ 7 * 7 }}": {"kind": "text"}},
    )
    page = render(config, minutes([[5, 1, 1]] * 3, 0, [{"{{ 7 * 7 }}": evil}] * 3), station=evil)
    assert not page.tags & {"script", "img"}
    assert all(text in page.text for text in (f"{evil} : above limit", "=1+1", "{{ 7 * 7 }}"))


@pytest.mark.parametrize("values", [[[1.0]], [[np.nan]] * 3, [[0.0]] * 50, [[1e308], [-1e308]]])
@pytest.mark.filterwarnings("error")
def test_the_least_of_histories_has_a_page(values):
    page = render(station(a={}), minutes(values), zone="Asia/Shanghai")
    assert "from 2020-01-01 08:00:00" in page.text
    assert "nothing was learned" in page.text


def test_one_spike_among_many_readings_is_drawn_with_its_load():
    config = station(level={}, flow={"explained_by": "level"})
    values = np.random.default_rng(0).random((60_000, 2))
    values[::2, 1] = values[1::2, 0] = np.nan
    values[30_000, 0], values[30_001, 1] = 0.25, 77
    replay, evidence = Replay(config), Evidence(config)
    for rows in (slice(30_001), slice(30_001, None)):
        evidence.add(replay.process(minutes(values).take(rows)), replay.scores)
    flow = evidence.traces().sensor(1)
    assert len(flow.value) < 4000
    assert (flow.value.max(), flow.load[flow.value.argmax()]) == (77, 0.25)


def test_many_alarms_are_all_counted_and_the_longest_listed():
    lengths = [1] * 400 + [50] + [1] * 600
    values = np.concatenate([[9] * length + [0] * 3 for length in lengths])[:, None]
    page = render(station(a={"limits": {"high": 5}}), minutes(values), size=1000)
    assert f"the {MAX_ROWS} longest of 1,001 alarms" in page.text
    assert "#alarm-401" in page.ids


def test_charts_lose_detail_until_the_page_fits(monkeypatch):
    config, block = station(a={}, b={}), minutes(np.random.default_rng(0).random((3000, 2)))
    limit = len(render(config, block).html) - 8000
    monkeypatch.setattr(module, "MAX_BYTES", limit)
    assert len(render(config, block).html) <= limit


def test_memory_does_not_grow_with_the_history():
    config = station(a={"limits": {"high": 0.8}}, b={})
    replay, evidence, rng = Replay(config), Evidence(config), np.random.default_rng(0)
    only_ours = [tracemalloc.Filter(True, "*/reports/*")]
    sizes = []
    tracemalloc.start()
    for first in range(0, 40_000, 2000):
        block = minutes(rng.random((2000, 2)), first=first)
        evidence.add(replay.process(block), replay.scores)
        sizes.append(
            sum(t.size for t in tracemalloc.take_snapshot().filter_traces(only_ours).traces)
        )
    tracemalloc.stop()
    assert max(sizes[10:]) < 1.2 * max(sizes[:10])
