"""The `model` section of a station."""

from pydantic import Field

from streamnb.config.base import Section


class ModelConfig(Section):
    alert_prior: float = Field(0.001, ge=1e-12, lt=1)
    """The share of readings taken to be alerts before any is labelled one."""
    learn_prior: bool = True
    """Whether alert labels raise that share."""
    miss_cost: float = Field(1.0, ge=1e-12, le=1e12)
    """What a missed alert costs, in false alerts."""
