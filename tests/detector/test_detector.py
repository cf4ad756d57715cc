"""What the detector finds, on simulated streams. Each test is a rate over several seeds."""

import numpy as np
import pytest

from streamnb.demo.dam import Fault, simulate
from streamnb.readings.block import ALERT, NORMAL, UNKNOWN, UNLABELLED, Block, Why
from streamnb.readings.units import DAY, HOUR, MINUTE, YEAR
from tests.detection import BASELINE, EXPLAINED, RAW, gauges, has, rate, run, stream, trained

pytestmark = pytest.mark.filterwarnings("error")
each_kind = pytest.mark.parametrize(
    "sensors", [RAW, EXPLAINED, BASELINE], ids=["raw", "explained", "baseline"]
)


@each_kind
@pytest.mark.parametrize("step", [10**6, MINUTE, HOUR, 7 * DAY])
def test_a_first_fault_is_an_alert_at_any_pace(sensors, step):
    def found(seed):
        values, size = gauges(223, sensors, seed), 12 * (-1) ** seed
        values[220:, 1] += size
        judged = run(sensors, stream(values, trained(200, 223), step))
        assert (judged.status[:20] == UNKNOWN).all()
        assert has(judged, Why.WARMING_UP)[:20, 1].all()
        assert has(judged, Why.JUDGED)[30:, 1].all()
        named = has(judged)[220:].tolist() == [[False, True]] * 3 and judged.p_alert[220] > 0.9
        sigmas = (values - judged.expected)[220, 1] / judged.sigma[220, 1]
        return has(judged)[:220, 1].mean(), named, sigmas / size

    false, named, share = rate(found, 4)
    assert (false < 0.005, named) == (True, 1)
    assert 0.65 < share < 1.15


def test_one_fault_among_a_hundred_sensors_is_named():
    def found(seed):
        fault = Fault("drain_flow_9", 1480, 20, -15)
        dam = simulate(1500, seed=seed, responses=100, step=2 * HOUR, faults=[fault])
        judged = run(dam.settings["sensors"], dam.block)
        named = np.array(dam.config.names)[has(judged)[1480:].sum(axis=0) >= 3]
        alerts = judged.status == ALERT
        return alerts[:1480].mean(), alerts[1480:].mean(), named.tolist() == [fault.sensor]

    assert rate(found, 3).tolist() == pytest.approx([0, 1, 1], abs=0.05)


def test_a_pressure_that_is_ordinary_at_high_water_is_an_alert_at_low_water():
    def alert(seed):
        values = gauges(472, seed=seed)
        assert values[-1, 0] < 396
        values[-1, 1] = 115
        return run(EXPLAINED, stream(values)).status[-1] == ALERT

    assert rate(alert, 5) == 1


def test_lags_and_seasons_are_learned_from_uneven_readings():
    def errors(seed):
        dam = simulate(2000, seed=seed, step=12 * HOUR, faults=[])
        block = dam.block.take(np.random.default_rng(seed).random(2000) < 0.3)
        misses = (block.values - run(dam.settings["sensors"], block).expected)[-200:, 2:]
        return misses.std(axis=0) / [0.6, 0.04, 0.35, 0.15]

    assert (rate(errors, 3) < 1.6).all()


def test_the_band_stays_honest_for_a_year_without_labels():
    def found(seed):
        dam = simulate(1100, seed=seed, step=DAY, faults=[])
        judged = run(dam.settings["sensors"], stream(dam.block.values, trained(730, 1100), DAY))
        sigmas = ((dam.block.values - judged.expected) / judged.sigma)[730:, 2:]
        return np.sqrt((sigmas**2).mean()), (judged.status[730:] == ALERT).mean()

    sigmas, alerts = rate(found, 4)
    assert 0.5 < sigmas < 1.3
    assert alerts < 0.01


def test_correlated_sensors_sharpen_each_other_and_only_the_faulty_one_is_named():
    sensors = {"level": {}} | {name: {"explained_by": "level"} for name in "abc"}

    def found(seed):
        rng, level = np.random.default_rng(seed), gauges(1020)[:, :1]
        values = np.c_[level, level + rng.normal(size=(1020, 1)) + rng.normal(0, 0.2, (1020, 3))]
        values[1000:, 1] += 6
        one = run(sensors, stream(values, trained(1000, 1020)))
        values[1000:, 2:] += 6
        every = run(sensors, stream(values, trained(1000, 1020))).status[1000:] == ALERT
        return one.sigma[999, 1], *has(one)[1000:, 1:].mean(axis=0), every.mean()

    sigma, *named, shared = rate(found, 5)
    assert sigma < 0.8
    assert named == pytest.approx([1, 0, 0], abs=0.02)
    assert shared > 0.8


@each_kind
@pytest.mark.parametrize("row", [0, 12, 150])
@pytest.mark.parametrize(("column", "wild"), [(1, 1e3), (1, -1e30), (0, 0.0), (0, 1e30)])
def test_one_wild_value_labelled_normal_does_not_blind(sensors, row, column, wild):
    def right(seed):
        values = gauges(301, sensors, seed)
        values[row, column] = wild
        values[300, 1] += 10
        status = run(sensors, stream(values, trained(290, 301))).status
        return status[290:].tolist() == [NORMAL] * 10 + [ALERT]

    assert rate(right, 3) == 1


@pytest.mark.parametrize("sensors", [RAW, EXPLAINED])
@pytest.mark.parametrize(("step", "rows"), [(MINUTE, 300), (DAY, 300), (7 * DAY, 100)])
def test_a_lasting_change_labelled_normal_is_learned(sensors, step, rows):
    def found(seed):
        values = gauges(2 * rows, sensors, seed)
        values[rows:, 1] += 30
        values[-1, 1] += 15
        alerts = run(sensors, stream(values, step=step)).status == ALERT
        return alerts[rows], alerts[rows + rows // 4 : -1].mean(), alerts[-1]

    assert rate(found, 3).tolist() == pytest.approx([1, 0, 1], abs=0.01)


def test_the_old_level_is_still_normal_after_a_passing_change():
    def alerts(seed):
        values = gauges(500, RAW, seed)
        values[330:350, 1] += 30
        return (run(RAW, stream(values, trained(345, 500))).status[350:] == ALERT).mean()

    assert rate(alerts) < 0.005


@pytest.mark.parametrize("step", [MINUTE, DAY])
def test_an_unlabelled_creep_is_not_absorbed(step):
    def alerts(seed):
        values = gauges(2000, seed=seed)
        values[1000:, 1] += np.linspace(0, 20, 1000)
        return (
            run(EXPLAINED, stream(values, trained(1000, 2000), step)).status[1500:] == ALERT
        ).mean()

    assert rate(alerts, 4) > 0.98


def test_a_baseline_follows_a_slow_swell_and_starts_again_after_a_gap():
    def found(seed):
        values = gauges(900, BASELINE, seed)[:, 1:]
        values[300:, 0] += np.arange(600) / 20
        block = stream(values, trained(300, 900))
        block.time[600:] += 30 * DAY
        status = run({"pressure": BASELINE["pressure"]}, block).status
        return status[600] == UNKNOWN, (status[300:] == NORMAL).mean()

    assert rate(found).tolist() == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize(("steady", "tick"), [(7.0, 1), (8.3, 0.1), (412.38, 0.01)])
def test_a_steady_sensor_may_move_by_its_last_digit(steady, tick):
    values = steady + tick * np.r_[np.zeros(100), 1, -1, 20][:, None]
    found = run({"gauge": {}}, stream(values, trained(100, 103)))
    assert found.status[100:].tolist() == [NORMAL, NORMAL, ALERT]


def test_units_and_offsets_do_not_matter():
    values = gauges(400)
    values[350:360, 1] += 6
    plain = run(EXPLAINED, stream(values))
    scaled = run(EXPLAINED, stream(values * [1e6, 1e-6] + [1e10, 1]))
    assert (plain.status == scaled.status).all()
    np.testing.assert_allclose(scaled.sigma[50:, 1] * 1e6, plain.sigma[50:, 1], rtol=1e-3)


def test_routine_spikes_are_learned_but_a_lasting_fault_of_their_size_is_not_excused():
    def found(seed):
        values = gauges(3010, RAW, seed)
        values[50:3000:50, 1] += 12
        values[3000:, 1] += 12
        alerts = run(RAW, stream(values, trained(3000, 3010))).status == ALERT
        return alerts[1500:3000:50].mean(), alerts[3002:].mean()

    assert rate(found, 4).tolist() == pytest.approx([0, 1], abs=0.05)


def test_priors_and_the_cost_of_a_miss_move_the_threshold():
    def found(seed):
        values = gauges(501, RAW, seed)
        values[499:, 1] = 100, 103.8
        block = stream(values)
        settings = {}, {"miss_cost": 1000}, {"alert_prior": 0.4}
        verdicts = [run(RAW, block, **model).status[-1] for model in settings]
        for start in range(100, 400, 20):
            block.values[start : start + 5, 1] += 4
            block.label[start : start + 5] = ALERT
        return [*verdicts, *(run(RAW, block, learn_prior=on).status[-1] for on in (True, False))]

    assert rate(found, 5).tolist() == pytest.approx([NORMAL, ALERT, ALERT, ALERT, NORMAL], abs=0.21)


def test_a_record_load_is_never_normal_but_a_clear_fault_shows():
    def widening(seed):
        values = gauges(502, seed=seed)
        values[500:] = [[409, 154], [409, 250]]
        found = run(EXPLAINED, stream(values, trained(500, 502)))
        assert found.status[500:].tolist() == [UNKNOWN, ALERT]
        assert has(found, Why.RECORD_LOAD)[499:, 0].tolist() == [False, True, True]
        assert np.isnan(found.p_alert[500])
        return found.sigma[500, 1] / found.sigma[499, 1]

    assert rate(widening, 5) > 1.3


@pytest.mark.parametrize(("age", "fresh", "stale"), [(None, 3, 5), ("12h", 12, 13)])
def test_a_load_from_an_earlier_row_serves_until_it_is_too_old(age, fresh, stale):
    values = np.full((620, 2), np.nan)
    values[:600:2, 0], values[1:600:2, 1] = gauges(300).T
    values[600:, 1] = values[599, 1]
    block = stream(values)
    block.time[:] = block.time[0] + HOUR * np.r_[np.arange(600) // 2, 300:320]
    found = run(EXPLAINED | {"level": {"max_age": age}}, block)
    assert (found.status[400:600:2] == UNKNOWN).all()
    assert has(found, Why.JUDGED)[401 : 600 + fresh : 2, 1].all()
    assert found.why[599 + fresh].tolist() == [0, Why.JUDGED]
    assert found.why[599 + stale].tolist() == [Why.STALE_LOAD, 0]
    assert found.status[599 + stale] == UNKNOWN


def test_labels_that_follow_a_load_are_learned():
    def found(seed):
        values = gauges(1000, seed=seed)
        high = values[:, 0] > 403.5
        judged = run(EXPLAINED, stream(values, np.where(np.arange(1000) < 600, high, UNLABELLED)))
        assert has(judged, Why.JUDGED)[600:, 0].all()
        return (judged.status == high)[600:].mean(), has(judged)[600:, 1].mean()

    assert rate(found, 5).tolist() == pytest.approx([1, 0], abs=0.01)


def test_faults_do_not_teach_the_level_they_happened_at():
    def normal(seed):
        values = gauges(1000, seed=seed)
        faulty = (values[:, 0] > 404) & (np.arange(1000) > 200) & (np.arange(1000) < 600)
        values[faulty, 1] += 15
        found = run(EXPLAINED, stream(values, np.where(np.arange(1000) < 600, faulty, UNLABELLED)))
        return (found.status[600:] == NORMAL).mean()

    assert rate(normal, 5) > 0.99


def test_a_label_teaches_only_once_its_delay_has_passed():
    found = run(RAW, stream(gauges(200, RAW)), label_delay=100 * HOUR)
    assert (found.status[:119] == UNKNOWN).all()
    assert has(found, Why.JUDGED)[135:].all()


def test_history_that_comes_after_live_readings_teaches_as_well():
    def found(seed):
        fault = Fault("toe_piezometer", 1590, 10, 15)
        dam = simulate(1600, seed=seed, step=12 * HOUR, faults=[fault])
        sensors, block = dam.settings["sensors"], dam.block
        block.label[1400:] = UNLABELLED
        on_time, late = (
            run(sensors, block),
            run(sensors, block.take(np.r_[1400:1500, :1400, 1500:1600])),
        )
        alerts, widening = late.status == ALERT, late.sigma[1589, 2:] / on_time.sigma[1589, 2:]
        return alerts[1500:1590].mean(), alerts[1592:].mean(), widening.mean()

    false, caught, widening = rate(found, 3)
    assert [false, caught] == pytest.approx([0, 1], abs=0.05)
    assert widening == pytest.approx(1, abs=0.4)


def test_a_late_row_does_not_disturb_live_ones():
    block = stream(gauges(400), trained(300, 400))
    old = Block.of(block.time[340:341] - MINUTE, [[395, 500]])
    mixed = run(EXPLAINED, Block.join([block.take(slice(350)), old, block.take(slice(350, None))]))
    assert mixed.status[350] == ALERT
    np.testing.assert_allclose(mixed.p_alert[351:], run(EXPLAINED, block).p_alert[350:], rtol=1e-6)


@each_kind
def test_a_leap_of_the_clock_neither_wipes_nor_freezes(sensors):
    def found(seed):
        values = gauges(501, sensors, seed)
        values[500, 1] += 10
        block = stream(values)
        block.time[300:] += 20 * YEAR
        status = run(sensors, block).status
        return (status[310:500] == NORMAL).mean(), status[500] == ALERT

    assert rate(found, 4).tolist() == pytest.approx([1, 1], abs=0.01)


def test_a_creep_at_a_record_level_does_not_make_that_level_a_limit():
    def alerts(seed):
        values = gauges(700, seed=seed)
        values[500:] += np.array([1, 6]) * (values[:, 0].max() + 0.2 - values[500:, :1])
        values[500:560, 1] += np.linspace(0, 12, 60)
        label = np.r_[trained(500, 500), [ALERT] * 60, trained(0, 140)]
        return (run(EXPLAINED, stream(values, label)).status[560:] == ALERT).mean()

    assert rate(alerts, 5) < 0.02


def test_a_young_station_learns_noisy_loads_that_rise_together_at_first():
    sensors = {"level": {}, "air": {}, "pressure": {"explained_by": ["level", "air"]}}
    minute = np.arange(1500)
    level, air = 410 + np.sin(minute / 31), 10 + 4 * np.sin(minute / 74)

    def found(seed):
        noise = np.random.default_rng(seed).normal(0, 0.05, (1500, 3))
        judged = run(sensors, stream(np.c_[level, air, 4 * level + air / 5] + noise, step=MINUTE))
        return (judged.status == ALERT).mean(), judged.sigma[1200:, 2].mean()

    alerts, sigma = rate(found)
    assert alerts < 0.002
    assert sigma < 0.2
