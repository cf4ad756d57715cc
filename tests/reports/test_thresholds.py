from streamnb.config import StationConfig
from streamnb.demo import simulate
from streamnb.demo.dam import Fault
from streamnb.readings.block import ALERT, UNKNOWN
from streamnb.readings.units import DAY
from streamnb.reports import Replay
from streamnb.reports.thresholds import Thresholds


def test_each_row_has_the_alerts_of_a_replay_at_that_setting_but_for_unknown_readings():
    dam = simulate(1900, faults=[Fault("drain_flow", 1800, 80, 20, creep=True)])
    dam.settings["sensors"]["temperature"] |= {"limits": {"high": 24}}

    def replay(cost):
        return Replay(StationConfig.of(dam.settings | {"model": {"miss_cost": cost}}), DAY)

    thresholds, verdicts = Thresholds(2), replay(2).process(dam.block)
    thresholds.add(verdicts)
    for cost, scores in thresholds.scores.items():
        alert = (replay(cost).process(dam.block).status == ALERT) & (verdicts.status != UNKNOWN)
        assert scores.called(ALERT) == alert.sum()
        assert scores.recall == alert[dam.block.label == ALERT].mean()
    alerts = [scores.called(ALERT) for scores in thresholds.scores.values()]
    assert alerts == sorted(alerts)
    assert alerts[0] < alerts[-1]
