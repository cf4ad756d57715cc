"""Faults that other naive Bayes libraries have had, and values worked out independently."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamnb import BernoulliNB, GaussianNB, MultinomialNB, TokenNB

X, Y = [[0], [0], [4], [6]], [0, 0, 1, 1]
TABULAR = [GaussianNB, MultinomialNB, BernoulliNB]
NOTES = [["crack", "wet", "wet"], ["dry", "clear"], ["dry", "calm", "clear"]]
NOTE_LABELS = ["alert", "normal", "normal"]


@pytest.fixture(params=["fit", "partial_fit", "learn_one"])
def train(request):
    def train(model, rows, labels):
        if request.param == "fit":
            return model.fit(rows, labels)
        for row, label in zip(rows, labels, strict=True):
            if request.param == "partial_fit":
                model.partial_fit([row], [label])
            else:
                model.learn_one(row, label)
        return model

    return train


@pytest.fixture(params=["batch", "one row"])
def proba(request):
    if request.param == "batch":
        return lambda model, row: model.predict_proba([row])[0].tolist()
    return lambda model, row: list(model.predict_proba_one(row).values())


def test_one_row_at_a_time_is_smoothed_as_in_one_fit(train, proba):
    model = train(GaussianNB(), X, Y)
    assert_allclose(model.epsilon_, [6.75e-9], rtol=1e-12)
    assert proba(model, [5]) == pytest.approx([0, 1])


def test_a_later_batch_gives_the_variance_of_one_fit(train):
    model = train(GaussianNB(), X, Y).partial_fit([[0], [1000]], [0, 1])
    assert model.var_[0, 0] == pytest.approx(1.383e-4, rel=5e-4)
    assert_allclose(model.var_, GaussianNB().fit([*X, [0], [1000]], [*Y, 0, 1]).var_, rtol=1e-12)


@pytest.mark.parametrize("scale", [1e6, 1e-6, 1e60])
def test_units_never_matter(train, proba, scale):
    rows, units = np.array([[0, 1], [0.1, 3], [1, 1.5], [1.1, 2.5]]), np.array([1, scale])
    plain, rescaled = train(GaussianNB(), rows, Y), train(GaussianNB(), rows * units, Y)
    assert proba(rescaled, [1, 2] * units) == pytest.approx([0, 1])
    assert_allclose(proba(rescaled, [0.55, 2] * units), proba(plain, [0.55, 2]), rtol=1e-9)


def test_a_far_query_goes_to_the_nearer_class(train, proba):
    model = train(GaussianNB(), [[0], [2]] * 9 + [[9], [11]], [0] * 18 + [1, 1])
    assert proba(model, [20]) == pytest.approx([0, 1])


@pytest.mark.parametrize("smoothing", [1e-9, 0])
def test_a_class_that_never_varied_owns_its_value(train, smoothing):
    model = train(GaussianNB(var_smoothing=smoothing), X, Y)
    assert model.predict([[0], [5]]).tolist() == [0, 1]
    assert [model.predict_one([0]), model.predict_one([5])] == [0, 1]


@pytest.mark.parametrize(
    "model",
    [
        GaussianNB(),
        GaussianNB(priors=[0.9, 0.1]),
        GaussianNB(priors=[1, 0]),
        MultinomialNB(),
        MultinomialNB(fit_prior=False),
        BernoulliNB(class_prior=[0.9, 0.1]),
        TokenNB(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("classes", [None, ["alert", "normal"]])
def test_the_only_class_seen_is_predicted(model, classes, proba):
    model = type(model)(**model.get_params()).partial_fit([[1, 2]], ["normal"], classes)
    assert model.predict([[7, 0]]).tolist() == ["normal"]
    assert proba(model, [7, 0]) == ([0, 1] if classes else [1])


@pytest.mark.parametrize("constant", [0, 0.1, 1e8 + 0.1])
@pytest.mark.parametrize("copies", [1, 30])
def test_a_feature_that_never_varies_is_no_evidence(train, proba, constant, copies):
    values, labels = [0, 2, 1, 3, 5], [0, 0, 0, 1, 1]
    model = train(GaussianNB(), [[value] + [constant] * copies for value in values], labels)
    without = train(GaussianNB(), [[value] for value in values], labels)
    assert_allclose(proba(model, [2.5] + [99] * copies), proba(without, [2.5]))
    alone = train(GaussianNB(), [[constant] * copies] * 5, labels)
    assert_allclose(proba(alone, [99] * copies), [0.6, 0.4])


def test_nan_is_left_out(train, proba):
    model = train(GaussianNB(), [[0, 1], [2, np.nan], [1, 3], [4, 7], [6, 9]], [0, 0, 0, 1, 1])
    assert_allclose(model.theta_, [[1, 2], [5, 8]])
    assert_allclose(model.var_, [[2 / 3, 1], [1, 1]], rtol=1e-7)
    first = GaussianNB().fit([[0], [2], [1], [4], [6]], [0, 0, 0, 1, 1])
    assert_allclose(proba(model, [3, np.nan]), proba(first, [3]))
    assert_allclose(proba(model, [np.nan, None]), [0.6, 0.4])


def test_nan_is_left_out_of_the_discrete_models(train, proba):
    rows, labels = [[1, 1], [1, np.nan], [0, 0], [0, 1]], [0, 0, 1, 1]
    switches = train(BernoulliNB(), rows, labels)
    assert_allclose(np.exp(switches.feature_log_prob_), [[3 / 4, 2 / 3], [1 / 4, 1 / 2]])
    assert_allclose(proba(switches, [1, np.nan]), [0.75, 0.25])
    counts = train(MultinomialNB(), rows, labels)
    assert_array_equal(counts.feature_count_, [[2, 1], [0, 1]])
    assert_allclose(proba(counts, [2, np.nan]), proba(counts, [2, 0]))


@pytest.mark.parametrize("kind", TABULAR)
def test_a_refused_batch_leaves_the_model_unchanged(kind):
    model = kind().partial_fit(X, Y, classes=[0, 1])
    before = model.to_dict()
    with pytest.raises(ValueError, match="label 2 is not among the declared classes"):
        model.partial_fit([[0], [1e6]], [0, 2])
    assert model.to_dict() == before


@pytest.mark.parametrize("kind", [MultinomialNB, BernoulliNB])
def test_no_smoothing(train, proba, kind):
    model = train(kind(alpha=0), [[2, 0], [0, 2]], [0, 1])
    assert proba(model, [0, 1]) == [0, 1]
    assert proba(model, [1, 1]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("kind", TABULAR)
def test_float32_input_is_counted_in_float64(kind):
    one = np.ones((1, 1), np.float32)
    model = kind().fit(one, [0], np.float32([2**24])).partial_fit(one, [0], None, one[0])
    model.learn_one(one[0], 0, np.float32(1))
    assert model.class_count_.tolist() == [2**24 + 2]
    if kind is not GaussianNB:
        assert model.feature_count_.tolist() == [[2**24 + 2]]


def test_priors_that_sum_to_one_only_roughly_are_accepted(train):
    priors, data = [0.7, 0.2, 0.1], ([[0], [1], [2]], [0, 1, 2])
    assert train(GaussianNB(priors=priors), *data).class_prior_.tolist() == priors
    assert train(MultinomialNB(class_prior=priors), *data).class_prior_.tolist() == priors


@pytest.mark.parametrize("kind", [*TABULAR, TokenNB])
def test_predicting_an_unknown_token_changes_nothing(kind):
    model = kind()
    model.learn_one({"wet": 2}, "alert")
    model.learn_one({"dry": 1}, "normal")
    before = model.to_dict()
    for method in (model.predict_one, model.predict_proba_one, model.contributions_one):
        method({"moss": 1, "wet": 1})
    if kind is TokenNB:
        model.predict([["moss"]])
    assert model.to_dict() == before


def test_gaussian_reference_values(train):
    rows = np.array([[-1, -1], [-2, -1], [-3, -2], [1, 1], [2, 1], [3, 2]])
    model, query = train(GaussianNB(), rows, [1, 1, 1, 2, 2, 2]), [[-0.8, -1]]
    assert model.predict(query).tolist() == [1]
    # The reference smooths the second feature by 4.7e-9 rather than 2e-9, which shows in digit 7.
    assert_allclose(model.predict_proba(query), [[9.99999949e-01, 5.05653254e-08]], rtol=2e-7)
    assert_allclose(model.predict_log_proba(query), [[-5.05653266e-08, -16.7999998]], rtol=2e-7)


@pytest.mark.parametrize(
    ("note", "alert"), [(["wet", "clear"], 8 / 13), (["dry"], 0.25), (["moss"], 0.5)]
)
def test_token_reference_values(train, proba, note, alert):
    model = train(TokenNB(), NOTES, NOTE_LABELS)
    assert_allclose(model.class_prior_, [5 / 13, 8 / 13])
    assert_allclose(proba(model, note), [alert, 1 - alert], rtol=1e-12)
