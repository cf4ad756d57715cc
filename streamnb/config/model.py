"""The `model` section of a station."""

from pydantic import Field

from streamnb.config.base import Section


class ModelConfig(Section):
    alert_prior: float = Field(0.001, gt=0, lt=1)
    miss_cost: float = Field(1.0, gt=0)
