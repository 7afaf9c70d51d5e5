import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpulab as gl
from gpulab import datasets, progress
from gpulab.algorithms import MLPClassifier, mlp
from tests.algorithms.estimators import (
    assert_ignores_units,
    assert_keeps_to_the_device_rules,
    assert_takes_data_frames,
    each_change_of_units,
    each_sklearn_check,
    failed_sklearn_checks,
)

FUNCTIONS = {"relu": lambda x: np.maximum(x, 0), "tanh": np.tanh, "sigmoid": expit}


def problem(rows, cols, classes, dtype=np.float64):
    """X is standardised already, so the weights that a fit learns are those that it reports."""
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(rows, cols)))
    return X.astype(dtype), rng.permutation(rows) % classes


def start_of(model, X, y):
    """The model before it has learnt anything."""
    return clone(model).set_params(learning_rate_init=0, max_iter=1).fit(X, y)


def parameters(model):
    return [each.astype(float) for each in model.coefs_ + model.intercepts_]


def log_probabilities(values, activation, X):
    layers = len(values) // 2
    for at in range(layers):
        X = (FUNCTIONS[activation](X) if at else X) @ values[at] + values[layers + at]
    return log_softmax(X, axis=1)


@settings(max_examples=6)
@given(
    st.integers(1, 9),
    st.lists(st.integers(1, 9), max_size=2),
    st.integers(2, 40),
    st.sampled_from(list(FUNCTIONS)),
)
@example(5, [4, 3], 35, "relu")
@example(4, [8], 2, "tanh")
@example(3, [5], 3, "sigmoid")
def test_the_gradient_matches_finite_differences(device, cols, hidden, classes, activation):
    X, y = problem(2 * classes + 3, cols, classes)
    model = MLPClassifier(
        hidden, activation, alpha=0.3, learning_rate_init=1, max_iter=1, random_state=0
    )
    before, after = parameters(start_of(model, X, y)), parameters(model.fit(X, y))

    def cross_entropy():
        return -log_probabilities(before, activation, X)[np.arange(len(y)), y].mean()

    def objective():
        return cross_entropy() + 0.15 / len(y) * sum(
            (w**2).sum() for w in before[: len(hidden) + 1]
        )

    assert_allclose(model.loss_curve_, [cross_entropy()], rtol=1e-12)
    for old, new in zip(before, after, strict=True):
        gradient = np.empty_like(old)
        for place in np.ndindex(old.shape):
            value, sides = old[place], []
            for old[place] in (value + 1e-6, value - 1e-6):
                sides.append(objective())
            old[place], gradient[place] = value, (sides[0] - sides[1]) / 2e-6
        # With no input left, a ReLU sits on its kink, where a bias has no derivative.
        if activation != "relu" or old.ndim == 2 or old is before[-1] or len(hidden) < 2:
            assert_allclose(old - new, gradient, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-12)])
def test_ragged_batches_with_momentum_match_sklearn(device, dtype, error):
    X, y = problem(23, 6, 3, dtype)
    shared = {"alpha": 0.1, "batch_size": 10, "learning_rate_init": 0.1, "shuffle": False}
    model = MLPClassifier((7, 4), learning_rate="constant", max_iter=2, random_state=0, **shared)
    start = parameters(start_of(model, X, y))
    peer = neural_network.MLPClassifier((7, 4), solver="sgd", nesterovs_momentum=False, **shared)
    peer.partial_fit(X.astype(float), y, classes=range(3))
    peer.coefs_, peer.intercepts_ = start[:3], start[3:]
    del peer._optimizer
    for _ in range(2):
        peer.partial_fit(X.astype(float), y)

    for found, expected in zip(parameters(model.fit(X, y)), parameters(peer), strict=True):
        assert_allclose(found, expected, atol=error)
    assert model.predict_proba(X).dtype == dtype
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=error)


def test_the_rate_falls_in_a_line(device):
    X, y = problem(8, 3, 2)
    model = MLPClassifier((), momentum=0, max_iter=2, random_state=0)
    falling = model.fit(X, y).coefs_[0]
    model.set_params(learning_rate="constant")
    one, two = (model.set_params(max_iter=n).fit(X, y).coefs_[0] for n in (1, 2))
    assert_allclose(falling, (one + two) / 2, rtol=1e-12)


def test_each_epoch_sees_every_row_once(device):
    X, y = problem(11, 3, 3)
    model = MLPClassifier((), batch_size=4, learning_rate_init=0, max_iter=2).fit(X, y)
    expected = -log_probabilities(parameters(model), None, X)[np.arange(11), y].mean()
    assert_allclose(model.loss_curve_, [expected] * 2, rtol=1e-12)


def test_predictions_are_made_in_parts_and_do_not_overflow(device, monkeypatch):
    monkeypatch.setattr(mlp, "_PREDICTION_BATCH", 3)
    X, y = problem(7, 3, 3)
    names, glorot = np.array(["ant", "bee", "cat"]), mlp._glorot

    def huge(*arguments):
        weights = glorot(*arguments)
        weights.values *= 100
        return weights

    monkeypatch.setattr(mlp, "_glorot", huge)
    model = MLPClassifier(4, learning_rate_init=0, max_iter=1, random_state=0).fit(X, names[y])
    expected = log_probabilities(parameters(model), "relu", X)
    assert expected.min() < -1000
    assert_allclose(model.loss_curve_, -expected[np.arange(7), y].mean())
    assert_allclose(model.predict_proba(X), np.exp(expected), atol=1e-12)
    assert_array_equal(model.predict(gl.asarray(X)), names[expected.argmax(axis=1)])


def test_the_defaults_learn_clothes(gpu):
    x_train, y_train, x_test, y_test = datasets.fashion_mnist_sample()
    train, test = (x.reshape(-1, 784) / np.float32(255) for x in (x_train, x_test))
    assert MLPClassifier(random_state=0).fit(train, y_train).score(test, y_test) > 0.8


@each_change_of_units
def test_the_units_of_x_do_not_matter(device, change):
    model = MLPClassifier(8, learning_rate_init=0.5, max_iter=4, random_state=0)
    assert_ignores_units(model, "predict_proba", change)


def test_it_learns_raw_pixels(device):
    x, y, x_test, y_test = datasets.fashion_mnist_sample()
    x, x_test = (each[:, ::2, ::2].reshape(-1, 196) for each in (x, x_test))
    assert MLPClassifier(32, max_iter=1, random_state=0).fit(x, y).score(x_test, y_test) > 0.6


def test_divergence_is_an_error(device):
    X, y = problem(8, 3, 2, np.float32)
    model = MLPClassifier(4, learning_rate_init=1e20, batch_size=4, random_state=0)
    with pytest.raises(gl.DataError, match=r"diverged.*learning_rate_init from 1e\+20"):
        model.fit(X * 1e6, y)
    with pytest.raises(gl.Error, match="not fitted"):
        model.predict(X)


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden_layer_sizes": (3, 0)}, {"hidden_layer_sizes": 2.5}, {"activation": "swish"},
        {"alpha": -1}, {"batch_size": 0}, {"learning_rate": 0.1}, {"learning_rate_init": np.nan},
        {"momentum": 1}, {"max_iter": 0}, {"shuffle": "no"},
    ],
    ids=str,
)  # fmt: skip
def test_bad_settings_are_named(emulator, setting):
    with pytest.raises(gl.DataError, match=f"{next(iter(setting))} must be"):
        MLPClassifier(**setting).fit(*problem(8, 3, 2))


def test_labels_must_match_the_rows(emulator):
    with pytest.raises(gl.DataError, match="X has 8 rows, but y has 3"):
        MLPClassifier().fit(np.ones((8, 2)), [0, 1, 0])


@pytest.mark.parametrize(
    ("verbose", "patience", "shows"),
    [(None, 1e6, False), (None, 0, True), (True, 1e6, True), (False, 0, False)],
)
def test_only_a_long_fit_shows_progress(emulator, monkeypatch, capsys, verbose, patience, shows):
    monkeypatch.setattr(progress, "DELAY", patience)
    MLPClassifier((), max_iter=1, verbose=verbose).fit(*problem(8, 3, 2))
    assert ("MLPClassifier" in capsys.readouterr().err) == shows


def test_the_device_rules(device):
    model = MLPClassifier(4, max_iter=1, random_state=0)
    assert_keeps_to_the_device_rules(model, "predict", *problem(9, 4, 3))


def test_data_frames():
    assert_takes_data_frames(MLPClassifier((), max_iter=1))


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(8, max_iter=10, random_state=0))
    rates = {"mlpclassifier__learning_rate_init": [0, 0.5]}
    search = GridSearchCV(pipeline, rates, cv=2, error_score="raise")
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.75
    assert search.best_index_ == 1


def test_the_defaults_pass_sklearns_checks(gpu):
    assert not failed_sklearn_checks(MLPClassifier())


@each_sklearn_check(MLPClassifier(8, "tanh", batch_size=300, learning_rate_init=1, max_iter=3))
def test_sklearn_check(estimator, check):
    check(estimator)
