"""Judges each reading against what its sensors should read, then learns it if it is labelled."""

from collections.abc import Collection

import numpy as np

from streamnb.config import StationConfig
from streamnb.monitor.block import ALERT, NORMAL, UNKNOWN, Block, Judgement, State, Timing, Why


class Detector:
    def __init__(
        self,
        config: StationConfig,
        state: State | None = None,
        *,
        forget: Collection[str] = (),
        label_delay: int = 0,
    ) -> None:
        self._config = config
        self._learned = list(state["learned"]) if state else [0, 0]
        kept = state["sensors"] if state else {}
        self._moments = np.zeros((3, len(config.names)))
        for column, name in enumerate(config.names):
            if name in kept and name not in forget and kept[name][0] == config.signature(name):
                self._moments[:, column] = kept[name][1]

    @property
    def learned(self) -> tuple[int, int]:
        return self._learned[NORMAL], self._learned[ALERT]

    def state(self) -> State:
        sensors = {
            name: [self._config.signature(name), self._moments[:, column].tolist()]
            for column, name in enumerate(self._config.names)
        }
        return {"learned": list(self._learned), "sensors": sensors}

    def process(self, block: Block, timing: Timing) -> Judgement:
        expected, sigma = np.full((2, *block.values.shape), np.nan)
        count, mean, squares = self._moments
        for row, (values, label) in enumerate(zip(block.values, block.label, strict=True)):
            ready, seen = count >= 20, values == values
            expected[row, ready] = mean[ready]
            sigma[row, ready] = np.sqrt(squares[ready] / count[ready]) + 1e-9
            if label >= 0 and seen.any():
                self._learned[label] += 1
            if label == NORMAL:
                delta = np.where(seen, values - mean, 0)
                count += seen
                mean += delta / np.maximum(count, 1)
                squares += delta * np.where(seen, values - mean, 0)
        size = np.abs(block.values - expected) / sigma
        why = np.where(size == size, Why.JUDGED, Why.WARMING_UP) + Why.DEVIATES * (size > 4)
        why[np.isnan(block.values)] = 0
        worst = np.fmax.reduce(size, axis=1)
        status = np.where(worst == worst, worst > 4, UNKNOWN).astype(np.int8)
        p_alert = 1 / (1 + np.exp(8 - np.minimum(worst, 30) ** 2 / 2))
        return Judgement(status, p_alert, expected, sigma, why.astype(np.uint16))
