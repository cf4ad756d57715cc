"""How the scores move with the threshold."""

from streamnb.analysis.replay import Replay
from streamnb.analysis.scores import Scores
from streamnb.monitor.verdicts import Verdicts

FACTORS = (1e-4, 1e-2, 1e1, 1e2)


class Thresholds:
    """The scores at other values of `miss_cost` than the one that `replay` runs with."""

    def __init__(self, replay: Replay) -> None:
        config, cost = replay.config, replay.config.model.miss_cost
        self.scores: dict[float, Scores] = {cost: replay.scores}
        self._others = []
        for factor in FACTORS:
            model = config.model.model_copy(update={"miss_cost": cost * factor})
            other = Replay(config.model_copy(update={"model": model}), replay.label_delay)
            self._others.append(other)
            self.scores[cost * factor] = other.scores

    def add(self, verdicts: Verdicts) -> None:
        for other in self._others:
            other.process(verdicts.block)
