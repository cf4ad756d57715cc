"""The forms that input may take, and the refusal of bad input."""

import enum
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from streamnb import BernoulliNB, GaussianNB, MultinomialNB, TokenNB

X, Y = np.array([[1.0, 0], [2, 1], [0, 5], [1, 7]]), [0, 0, 1, 1]
FRAME = pd.DataFrame(X, columns=["level", "flow"], index=[3.5, 2, 1, 0])
tabular = pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB, BernoulliNB])
Colour = enum.Enum("Colour", "RED GREEN")


def assert_refused(model, cause, call, *args, **kwargs):
    before = model.to_dict()
    with pytest.raises(ValueError, match=cause):
        call(*args, **kwargs)
    assert model.to_dict() == before


@tabular
@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.float32,
        np.uint8,
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        pd.DataFrame,
        scipy.sparse.csr_matrix,
        scipy.sparse.csc_array,
        scipy.sparse.coo_array,
        scipy.sparse.dok_array,
        lambda X: scipy.sparse.lil_matrix(X, dtype=int),
    ],
)
def test_any_form_of_table_gives_the_same_model(kind, form):
    rows, expected = form(X.copy()), kind().fit(X, Y)
    model = kind().fit(rows, Y)
    assert model.to_dict() == expected.to_dict()
    assert_allclose(model.predict_proba(rows), expected.predict_proba(X))
    assert_allclose(model.contributions(rows), expected.contributions(X))
    assert_array_equal(rows.toarray() if scipy.sparse.issparse(rows) else rows, X)


@tabular
def test_frames_are_taken_by_column_name(kind):
    swapped = FRAME[["flow", "level"]]
    model = kind().fit(FRAME.iloc[:2], pd.Series(Y[:2])).partial_fit(swapped.iloc[2:], Y[2:])
    expected = kind().fit(X, Y).predict_proba(X)
    assert model.feature_names_in_.tolist() == ["level", "flow"]
    assert_allclose(model.predict_proba(swapped), expected)
    assert_allclose(model.predict_proba(X), expected)
    assert_allclose(list(model.predict_proba_one(swapped.iloc[1]).values()), expected[1])
    renamed = FRAME.rename(columns={"flow": "Flow"})
    assert_refused(model, r"missing \['flow'\], unknown \['Flow'\]", model.predict, renamed)
    assert_refused(model, "two columns named 'flow'", model.fit, FRAME[["flow", "flow"]], Y)
    assert_refused(model, "row 0, feature 'site'", model.fit, FRAME.assign(site="north"), Y)
    dated = FRAME.assign(time=pd.Timestamp("2026-01-01"))
    assert_refused(model, "row 0, feature 'time'", model.fit, dated, Y)


@tabular
def test_every_spelling_of_missing(kind):
    holes = np.where(X == 2, np.nan, X)
    expected = kind().fit(holes, Y)
    nullable = pd.DataFrame(holes).astype("Int64")
    for rows in (nullable, np.ma.masked_equal(X, 2), np.where(X == 2, None, X).tolist()):
        assert kind().fit(rows, Y).to_dict() == expected.to_dict()
    assert expected.predict_proba_one(nullable.iloc[1]) == expected.predict_proba_one(holes[1])


@tabular
def test_dicts_keyed_by_position_match_array_columns(kind):
    model = kind()
    for row, label in zip(X, Y, strict=True):
        model.learn_one({1: row[1], 0: row[0]}, label)
    expected = kind().fit(X, Y)
    for rows in (X, scipy.sparse.csr_array(X)):
        assert_allclose(model.predict_proba(rows), expected.predict_proba(X))
    assert model.predict_proba_one(X[1]) == pytest.approx(expected.predict_proba_one(X[1]))
    assert_allclose(model.merge(expected).predict_proba(X), kind().fit(X, Y, 2).predict_proba(X))


@pytest.mark.parametrize(
    "pair",
    [
        (False, True),
        (-7, 10**30),
        (0.5, 1.5),
        (1, "1"),
        (None, "a"),
        (("a", 1), ("a", 2)),
        (Colour.RED, Colour.GREEN),
        (frozenset("a"), frozenset("b")),
    ],
)
def test_any_hashable_is_a_label(pair):
    labels = [pair[index] for index in Y]
    model = GaussianNB().fit(X, labels)
    assert list(map(repr, model.predict(X).tolist())) == list(map(repr, labels))
    assert model.predict_one(X[3]) == pair[1]
    assert model.score(X, labels) == 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32, str, bytes, object, "M8[D]"])
def test_an_array_of_labels(dtype):
    y = np.array([5] * 200 + [9, 2]).astype(dtype)
    model = GaussianNB().fit([[5]] * 200 + [[9], [2]], y)
    assert list(model.predict([[5], [9], [2]])) == list(y[-3:])
    assert model.class_count_.tolist() == [1, 200, 1]


@tabular
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": X[0]}, "2 dimensions"),
        ({"X": [[1, 2], [3]]}, "differ in length"),
        ({"X": np.empty((4, 0))}, "0 feature"),
        ({"X": np.where(X == 5, np.inf, X)}, "Infinite .* row 2, feature 1"),
        ({"X": scipy.sparse.csr_array(np.where(X == 5, np.inf, X))}, "row 2, feature 1"),
        ({"X": X * 1e200}, "must lie between"),
        ({"X": X * 1j}, "Complex"),
        ({"X": [[1, 2]] * 3 + [[1, "wet"]]}, "row 3, feature 1 of X is .*wet"),
        ({"y": [0, 1]}, "X has 4, y 2"),
        ({"y": X}, "y should be a 1d array"),
        ({"y": "abcd"}, "y should be a list"),
        ({"y": [0, 1, 2, np.nan]}, "label is missing"),
        ({"y": pd.Series(["a", "b", "c", None], dtype="string")}, "label is missing"),
        ({"y": [0, 1, 2, [3]]}, "hashable"),
        ({"sample_weight": [1, 1, -1, 1]}, "not negative.* row 2"),
        ({"sample_weight": [1, np.inf, 1, 1]}, "finite.* row 1"),
        ({"sample_weight": [1, 1, 1, np.nan]}, "finite.* row 3"),
        ({"sample_weight": [1, 1]}, "X has 4, sample_weight 2"),
    ],
)
def test_a_bad_batch_is_refused(kind, method, change, cause):
    model = kind().fit(X, Y)
    assert_refused(model, cause, getattr(model, method), **{"X": X, "y": Y, **change})


@pytest.mark.parametrize(
    "label", [pd.NaT, pd.NA, np.datetime64("NaT", "s"), np.float32("inf"), Decimal("NaN")], ids=repr
)
def test_no_spelling_of_missing_is_a_label(label):
    model = GaussianNB()
    assert_refused(model, "label is missing", model.learn_one, X[0], label)


@tabular
def test_a_bad_value_in_a_late_block_costs_nothing(kind):
    model, rows = kind().fit(X, Y), np.ones((40_000, 2))
    rows[-1, 1] = np.inf
    assert_refused(model, "row 39999, feature 1", model.partial_fit, rows, [2] * len(rows))


@tabular
def test_wrong_widths_are_refused(kind):
    model = kind().fit(X, Y)
    assert_refused(model, "X has 1 features, .* expecting 2", model.partial_fit, X[:, :1], Y)
    assert_refused(model, "X has 1 features, .* expecting 2", model.predict, X[:, :1])
    assert_refused(model, "row has 3 features", model.learn_one, [1, 2, 3], 0)
    assert_refused(model, "columns without names", model.predict_one, {"level": 1})
    assert_refused(model, "1 features into one of 2", model.merge, kind().fit(X[:, :1], Y))
    assert_refused(model, "Cannot merge a TokenNB", model.merge, TokenNB())
    model = kind()
    model.learn_one({}, 0)
    assert_refused(model, "only rows with none", model.predict, X)


@pytest.mark.parametrize("kind", [GaussianNB, MultinomialNB, BernoulliNB, TokenNB])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (({"new": 1, "a": np.inf}, 5), "Infinite .* feature 'a'"),
        (({"new": "wet"}, 5), "Not a number: feature 'new'"),
        (({"new": [1]}, 5), "Not a number: feature 'new'"),
        (({"new": 1}, np.nan), "label is missing"),
        (({"new": 1}, [5]), "hashable"),
        (({"new": 1}, 5, -1), "not negative"),
        (("text", 5), "'text'"),
    ],
)
def test_a_bad_row_is_refused(kind, arguments, cause):
    model = kind()
    model.learn_one({"a": 1}, 0)
    assert_refused(model, cause, model.learn_one, *arguments)


def test_bad_counts_are_refused():
    model = MultinomialNB().fit(X, Y)
    assert_refused(model, "Negative .* row 0, feature 0", model.partial_fit, -X, Y)
    assert_refused(model, "Negative", model.predict, scipy.sparse.csr_array(-X))
    assert_refused(model, "Negative", model.learn_one, [1, -1], 0)
    model = BernoulliNB(binarize=None).fit(X > 1, Y)
    assert_refused(model, "between 0 and 1", model.partial_fit, X, Y)
    assert_refused(model, "binarize differs", model.merge, BernoulliNB())


def test_bad_documents_are_refused():
    model = TokenNB().fit([["wet"]], [0])
    assert_refused(model, "row 1 of X .* Split text", model.partial_fit, [["a"], "a b"], [1, 2])
    assert_refused(model, "hashable", model.partial_fit, [["a", ["b"]]], [1])
    assert_refused(model, "hashable", model.predict, [[["b"]]])
    assert_refused(model, "Negative", model.partial_fit, [{"a": -1}], [1])


def test_any_form_of_document():
    expected = TokenNB().fit([["a", "b", "b"], []], [0, 1]).to_dict()
    for first in (("a", "b", "b"), np.array(["a", "b", "b"]), {"a": 1, "b": 2}):
        assert TokenNB().fit(pd.Series([first, []]), [0, 1]).to_dict() == expected
    assert TokenNB().fit([[], [], []], [0, 1, 1]).predict([["a"], []]).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("kind", "params", "cause"),
    [
        (GaussianNB, {"priors": [0.5, 0.6]}, "sum of the priors"),
        (GaussianNB, {"priors": [-1, 2]}, "non-negative"),
        (GaussianNB, {"priors": [np.nan, 1]}, "non-negative"),
        (GaussianNB, {"priors": {0: 0.5, 7: 0.5}}, "no entry for class 1"),
        (GaussianNB, {"var_smoothing": -1}, "var_smoothing"),
        (MultinomialNB, {"class_prior": [1]}, "Number of priors"),
        (MultinomialNB, {"alpha": "1"}, "alpha"),
        (MultinomialNB, {"alpha": [1, 1, 1]}, "2 features"),
        (MultinomialNB, {"alpha": [1, -1]}, "alpha"),
        (BernoulliNB, {"force_alpha": "no"}, "force_alpha"),
        (BernoulliNB, {"fit_prior": "no"}, "fit_prior"),
        (BernoulliNB, {"binarize": np.nan}, "binarize"),
    ],
)
def test_bad_parameters_are_refused(kind, params, cause):
    model = kind().fit(X, Y)
    good, before = model.get_params(), model.to_dict()
    model.set_params(**params)
    for call, rows, labels in [
        (model.fit, X, Y),
        (model.partial_fit, X, Y),
        (model.learn_one, X[0], 0),
    ]:
        with pytest.raises(ValueError, match=cause):
            call(rows, labels)
    assert model.set_params(**good).to_dict() == before


def test_priors_while_classes_are_still_appearing():
    model = GaussianNB(priors={0: 0.1, 1: 0.3, 2: 0.6}).partial_fit(X, Y)
    assert model.predict_proba_one({}) == pytest.approx({0: 0.25, 1: 0.75})
    model.set_params(priors=[0.1, 0.3, 0.6])
    assert_refused(model, "give the priors as a dict", model.predict, X)
    assert_refused(model, "Number of priors", model.fit, X, Y)


def test_declared_classes_are_final():
    model = GaussianNB().partial_fit(X, Y, classes=[2, 1, 0])
    assert model.class_count_.tolist() == [2, 2, 0]
    assert_refused(model, "label 3 is not among", model.learn_one, X[0], 3)
    assert_refused(model, "not the same as before", model.partial_fit, X, Y, [0, 1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"model": "TokenNB"}, "holds a TokenNB"),
        ({"m2": [[1, 1], [1, -1]]}, "'m2' holds a negative"),
        ({"mean": [[1, None], [1, 1]]}, "'mean' holds"),
        ({"features": 10**12}, "has shape"),
        ({"classes": [0, 0]}, "repeats"),
        ({"params": {"var_smoothing": -1}}, "var_smoothing"),
        ({"params": {"colour": 1}}, "colour"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(GaussianNB().fit(X, Y).to_dict() | change))
    with pytest.raises(ValueError, match=f"model.json .*{cause}"):
        GaussianNB.load(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b"\x80\x04", b"[" * 100_000], ids=len)
def test_a_file_of_another_kind_is_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="not a usable model file"):
        GaussianNB.load(tmp_path / "other")


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.json"
    GaussianNB().fit(X, Y).save(path)
    with pytest.raises(ValueError, match=r"Cannot save <Colour\.RED"):
        GaussianNB().fit(X, [Colour.RED] * 4).save(path)
    assert GaussianNB.load(path).classes_.tolist() == [0, 1]
    assert list(tmp_path.iterdir()) == [path]
