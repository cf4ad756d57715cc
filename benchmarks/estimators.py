"""The estimators beside scikit-learn, River and SnowNLP, on simulated data.

Run `python benchmarks/estimators.py`. Times are CPU time, the best of several alternating runs.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import time
import tracemalloc
from functools import partial

import numpy as np
import river.naive_bayes
import scipy.sparse
import sklearn.naive_bayes
from snownlp.classification.bayes import Bayes

import streamnb

# Rows, features and classes.
DENSE = [(150, 4, 3), (2_000, 64, 10), (500_000, 9, 2), (50_000, 100, 5), (2_000, 2_000, 20)]
SPARSE = [(200, 1_000, 2), (100_000, 50_000, 2), (20_000, 100_000, 20)]
ONE_ROW_FEATURES = [3, 9, 16, 100, 1_000]


def race(ours, peer, seconds=0.25):
    """The least CPU time that a call of each takes."""
    best, spent, rounds = [np.inf, np.inf], 0.0, 0
    while rounds < 3 or spent < seconds:
        for side, call in enumerate((ours, peer)):
            start = time.process_time()
            call()
            took = time.process_time() - start
            best[side], spent = min(best[side], took), spent + took
        rounds += 1
    return best


def extra_megabytes(call):
    """The most memory that a call holds at once, less what it returns or keeps."""
    tracemalloc.start()
    _result = call()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (peak - kept) / 1e6


def batches():
    """Yield (model name, description, X, y)."""
    rng = np.random.default_rng(0)
    for n, features, classes in DENSE:
        y = rng.integers(classes, size=n)
        shape = f"{n:,} x {features:,}, {classes} classes"
        yield "GaussianNB", shape, rng.normal(y[:, None] / 4, 1, (n, features)), y
        counts = rng.poisson(1.0, (n, features)).astype(float)
        yield "MultinomialNB", shape, counts, y
        yield "BernoulliNB", shape, counts, y
    for n, features, classes in SPARSE:
        cells = np.repeat(np.arange(n), 50), rng.integers(features, size=50 * n)
        X = scipy.sparse.csr_matrix((np.ones(50 * n), cells), (n, features))
        shape = f"sparse {n:,} x {features:,}, {classes} classes"
        for name in ("MultinomialNB", "BernoulliNB"):
            yield name, shape, X, rng.integers(classes, size=n)


def batch_calls(large_only=False):
    """Yield (what, our call, scikit-learn's call)."""
    for name, shape, X, y in batches():
        if large_only and X.size < 1e6:
            continue
        models = [getattr(home, name)().fit(X, y) for home in (streamnb, sklearn.naive_bayes)]
        yield f"{name} fit, {shape}", *(partial(refit, type(m), X, y, X[:1]) for m in models)
        yield f"{name} predict_proba, {shape}", *(partial(m.predict_proba, X) for m in models)
        if scipy.sparse.issparse(X):
            yield f"{name} predict, {shape}", *(partial(m.predict, X) for m in models)


def refit(kind, X, y, first_row):
    """Ends with a prediction, since streamnb leaves some of the work until the first one."""
    model = kind().fit(X, y)
    model.predict_proba(first_row)
    return model


def predict_and_learn(kind, stream):
    model = kind()
    for x, label in stream:
        model.predict_proba_one(x)
        model.learn_one(x, label)


def one_row_times():
    rng = np.random.default_rng(1)
    cases = []
    for features in ONE_ROW_FEATURES:
        names = [f"sensor_{column}" for column in range(features)]
        values = rng.normal(size=(min(500, 50_000 // features), features)).tolist()
        stream = [dict(zip(names, row, strict=True)) for row in values]
        cases.append(("GaussianNB", f"{features:,} features", stream))
    words = [{f"w{word}": 1 for word in rng.zipf(1.3, 20)} for _ in range(300)]
    cases += [(name, "20 words", words) for name in ("MultinomialNB", "BernoulliNB")]
    for name, shape, xs in cases:
        stream = [(x, index % 2) for index, x in enumerate(xs)]
        kinds = getattr(streamnb, name), getattr(river.naive_bayes, name)
        ours, peer = race(*(partial(predict_and_learn, kind, stream) for kind in kinds))
        what = f"{name} one-row predict and learn, {shape} (River)"
        yield what, ours / len(xs) * 1e6, peer / len(xs) * 1e6, "us"


def token_times():
    rng = np.random.default_rng(2)
    for n in (100, 20_000):
        documents = [[f"w{word}" for word in row] for row in rng.zipf(1.3, (n, 30)).tolist()]
        labels = rng.integers(2, size=n).tolist()
        pairs = list(zip(documents, labels, strict=True))
        model, snow = streamnb.TokenNB().fit(documents, labels), Bayes()
        snow.train(pairs)
        for method, ours, peer in (
            ("fit", partial(model.fit, documents, labels), lambda p=pairs: Bayes().train(p)),
            (
                "predict_proba",
                partial(model.predict_proba, documents),
                lambda s=snow, d=documents: list(map(s.classify, d)),
            ),
        ):
            times = race(ours, peer)
            what = f"TokenNB {method}, {n:,} documents (SnowNLP)"
            yield what, times[0] * 1e3, times[1] * 1e3, "ms"


def rows():
    """(what, our time, the peer's time, unit) for every case."""
    table = [
        (f"{what} (scikit-learn)", *(seconds * 1e3 for seconds in race(ours, peer)), "ms")
        for what, ours, peer in batch_calls()
    ]
    return [*table, *one_row_times(), *token_times()]


def memory_rows():
    """(what, our extra memory, scikit-learn's, unit) for the large batches."""
    return [
        (f"{what} (scikit-learn)", extra_megabytes(ours), extra_megabytes(peer), "MB")
        for what, ours, peer in batch_calls(large_only=True)
    ]


def main():
    for title, measure in (("Time", rows), ("Extra memory", memory_rows)):
        print(f"\n| {title} | streamnb | Peer | Ratio |\n|---|---|---|---|")
        for what, ours, peer, unit in measure():
            print(f"| {what} | {ours:.3g} {unit} | {peer:.3g} {unit} | {peer / ours:.1f}x |")


if __name__ == "__main__":
    main()
