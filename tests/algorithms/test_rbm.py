import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import gpulab as gl
from gpulab.algorithms import RBM, rbm
from tests.algorithms.estimators import (
    assert_ignores_units,
    assert_keeps_to_the_device_rules,
    assert_takes_data_frames,
    each_change_of_units,
    each_sklearn_check,
    failed_sklearn_checks,
)


def all_states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def random_machine(rng, visible, hidden):
    model = RBM(hidden, max_iter=1).fit(rng.random((2, visible)))
    for each in (model.components_, model.intercept_hidden_, model.intercept_visible_):
        each[...] = rng.normal(size=each.shape)
    return model


def exact_free_energy(model, visible):
    hidden = all_states(model.n_components)
    pairs = visible @ model.components_.T @ hidden.T + hidden @ model.intercept_hidden_
    return -logsumexp(pairs, axis=1) - visible @ model.intercept_visible_


def two_patterns(rows):
    kinds = np.arange(rows) % 2
    return np.float32([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])[kinds], kinds


@settings(max_examples=5)
@given(st.integers(1, 30), st.integers(1, 20), st.integers(1, 20), st.integers(1, 2))
def test_a_step_follows_the_contrastive_divergence(device, rows, visible, hidden, gibbs_steps):
    X = np.random.default_rng(0).random((rows, visible))
    model = RBM(hidden, gibbs_steps=gibbs_steps, alpha=0.5, learning_rate_init=1, max_iter=1)
    model.set_params(shuffle=False, random_state=0)
    start = clone(model).set_params(learning_rate_init=0).fit(X)
    chains, make = [], rbm.Chain
    with pytest.MonkeyPatch.context() as patch:  # to see which states were drawn
        patch.setattr(rbm, "Chain", lambda *given: chains.append(make(*given)) or chains[0])
        model.fit(X)
    h, probs, v = (
        getattr(chains[0], name).get()[:, :units]
        for name, units in [
            ("hidden_states", hidden), ("visible_probs", visible), ("visible_states", visible)
        ]
    )  # fmt: skip

    w, b, a = start.components_, start.intercept_hidden_, start.intercept_visible_
    assert {*h.flat, *v.flat} <= {0, 1}
    assert_allclose(probs, expit(h @ w + a), rtol=1e-12)
    seen, sampled = expit(X @ w.T + b), expit(v @ w.T + b)
    assert_allclose(
        model.components_, w + (seen.T @ X - sampled.T @ v - 0.5 * w) / rows, atol=1e-12
    )
    assert_allclose(model.intercept_hidden_, b + (seen - sampled).mean(axis=0), atol=1e-12)
    assert_allclose(model.intercept_visible_, a + (X - v).mean(axis=0), atol=1e-12)
    if gibbs_steps == 1:
        assert_allclose(model.loss_curve_, [((X - probs) ** 2).sum() / rows])


def test_probabilities_and_free_energy_follow_their_definitions(device, rng):
    model, X, hidden = random_machine(rng, 5, 3), rng.random((7, 5)), rng.random((7, 3))
    model.components_[0] *= 1000  # exp would overflow
    w, b, a = model.components_, model.intercept_hidden_, model.intercept_visible_
    assert_allclose(model.transform(X), expit(X @ w.T + b), atol=1e-12)
    assert_allclose(model.inverse_transform(hidden), expit(hidden @ w + a), atol=1e-12)
    assert_allclose(model.free_energy(X), exact_free_energy(model, X), rtol=1e-10)


def test_samples_follow_the_distribution_of_the_model(device, rng):
    model, count = random_machine(rng, 3, 2), 4000
    samples = model.sample(count, steps=8, random_state=0)
    found = np.bincount((samples @ [4, 2, 1]).astype(int), minlength=8) / count
    expected = softmax(-exact_free_energy(model, all_states(3)))
    assert np.all(np.abs(found - expected) < 4 * np.sqrt(expected / count))


def test_gibbs_sampling_is_seeded(device, rng):
    model, X = random_machine(rng, 6, 3), rng.random((20, 6))
    first, again, other = (model.gibbs(gl.asarray(X), 2, seed).get() for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_it_learns_the_distribution(device):
    X, _ = two_patterns(50)
    model = RBM(4, batch_size=32, learning_rate_init=2, max_iter=15, random_state=0).fit(X)
    probs = softmax(-exact_free_energy(model, all_states(6)))
    assert probs[0b111000] + probs[0b000111] > 0.6  # it starts from 2 / 64
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 3


@each_change_of_units
def test_the_units_of_x_do_not_matter(device, change):
    model = RBM(3, learning_rate_init=2, max_iter=2, random_state=0)
    assert_ignores_units(model, "transform", change)


def test_visible_units_come_back_in_the_units_of_x(device, rng):
    pixels = np.uint8([[0, 0, 0], [255, 200, 9], [128, 255, 3]])  # with a dim corner
    raw, plain = (RBM(2, max_iter=1, random_state=0).fit(X) for X in (pixels, pixels / 255))
    hidden = rng.random((4, 2))
    assert_allclose(raw.free_energy(pixels), plain.free_energy(pixels / 255), rtol=1e-5)
    assert_allclose(raw.inverse_transform(hidden), 255 * plain.inverse_transform(hidden), 1e-5)
    assert {*raw.gibbs(pixels, 1, 0).flat, *raw.sample(9, 1, 0).flat} == {0, 255}


def test_bad_input_is_named(emulator, rng):
    model = random_machine(rng, 5, 3)
    with pytest.raises(gl.DataError, match="5 hidden units, not 3"):
        model.inverse_transform(np.ones((2, 5)))
    with pytest.raises(gl.DataError, match=r"steps must be .* not 0"):
        model.sample(steps=0)
    with pytest.raises(gl.DataError, match=r"gibbs_steps must be .* not 0"):
        RBM(gibbs_steps=0).fit(np.ones((2, 5)))
    with pytest.raises(gl.Error, match="not fitted"):
        RBM().sample()


def test_the_device_rules(device, rng):
    model = RBM(3, max_iter=1, random_state=0)
    assert_keeps_to_the_device_rules(model, "transform", rng.random((9, 4)))


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(RBM(max_iter=1, random_state=0), LogisticRegression(C=1e6))
    search = GridSearchCV(pipeline, {"rbm__n_components": [2, 3]}, cv=2, error_score="raise")
    assert search.fit(*two_patterns(20)).best_score_ == 1


def test_data_frames():
    assert_takes_data_frames(RBM(2, batch_size=300, max_iter=1))


def test_the_defaults_pass_sklearns_checks(gpu):
    assert not failed_sklearn_checks(RBM())


@each_sklearn_check(RBM(2, batch_size=300, max_iter=1))
def test_sklearn_check(estimator, check):
    check(estimator)
