import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from streamnb.bayes.moments import Gaussian, Moments


@given(
    seed=st.integers(0, 10**6),
    cut=st.integers(0, 30),
    offset=st.sampled_from([0, 1e8]),
    holes=st.sampled_from([0, 0.3]),
    shape=st.sampled_from([None, (30,), (30, 3)]),
)
def test_any_split_equals_the_definition(seed, cut, offset, holes, shape):
    rng = np.random.default_rng(seed)
    values = rng.normal(offset, 1, (30, 3))
    values[rng.random(values.shape) < holes] = np.nan
    weights = shape and rng.random(shape) * (rng.random(shape) < 0.9)
    each = ~np.isnan(values) * (weights.reshape(30, -1) if shape else 1.0)
    centred = np.nan_to_num(values - offset)
    mean = np.average(centred, 0, each)
    head, tail = (
        Moments.of(values[part], shape and weights[part]) for part in (slice(cut), slice(cut, 30))
    )
    both = head.merge(tail)
    assert_allclose(both.weight, each.sum(0))
    assert_allclose(both.mean, mean + offset, rtol=1e-14, atol=1e-14)
    assert_allclose(
        both.variance, np.average((centred - mean) ** 2, 0, each), rtol=1e-6 if offset else 1e-12
    )


@pytest.mark.parametrize("complete", [True, False])
def test_row_by_row_equals_a_batch(complete):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(5, 2, (50, 4)), rng.choice([0.5, 1, 3], 50)
    if not complete:
        values[::3, 1] = values[:, 2] = np.nan
        weights[0] = 0
    running = Moments.zeros(4)
    for row, weight in zip(values, weights, strict=True):
        running.add(row, weight, complete=complete)
    assert_allclose(running, Moments.of(values, weights))


def test_a_constant_has_exactly_no_variance():
    values = np.full((7, 1), 0.1)
    moments = Moments.of(values, np.linspace(0, 1, 7)).merge(Moments.of(values))
    moments.add(values[0], 0.3, complete=True)
    assert (moments.mean[0], moments.m2[0]) == (0.1, 0)


def test_scaling_equals_smaller_weights():
    values = np.array([[1.0], [2.0], [6.0]])
    assert_allclose(Moments.of(values).scaled(0.25), Moments.of(values, np.full(3, 0.25)))
    assert_array_equal(Moments.of(values).scaled(0), Moments.zeros(1))


def test_log_density_is_exact_at_a_large_offset_and_skips_nan():
    gaussian = Gaussian.of(np.full(2, 1e8), np.full(2, 4.0))
    got = gaussian.log_density(np.array([1e8 + 3, np.nan]), np.multiply, complete=False)
    assert_allclose(got, [norm.logpdf(3, 0, 2), 0])
