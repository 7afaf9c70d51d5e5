"""A restricted Boltzmann machine, trained by contrastive divergence."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gpulab.algorithms.estimator import Estimator, Table, fitting, seed_from, table
from gpulab.algorithms.inputs import algorithm, packed, whole_number
from gpulab.algorithms.minibatch import Descent, Weights, layer, padded
from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty, zeros
from gpulab.arrays.gemm import gemm
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.ufuncs import exp, log1p, maximum, sigmoid
from gpulab.core.graph import Graph
from gpulab.errors import DataError


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Binary visible and hidden units. X holds values from 0 to 1, which count as probabilities.

    The gradient compares each batch with where `gibbs_steps` of sampling take it (Hinton, 2002).
    The other parameters are those of `MLPClassifier`.

    A fit sets `components_` (hidden by visible), `intercept_hidden_`, `intercept_visible_`,
    `n_iter_` and `loss_curve_` (the mean squared distance of a row from its reconstruction).
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        gibbs_steps: int = 1,
        alpha: float = 0.01,
        batch_size: int = 64,
        learning_rate: str = "linear",
        learning_rate_init: float = 0.05,
        momentum: float = 0.5,
        max_iter: int = 10,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_components = n_components
        self.gibbs_steps = gibbs_steps
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.momentum = momentum
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        hidden = whole_number("n_components", self.n_components)
        gibbs_steps = whole_number("gibbs_steps", self.gibbs_steps)
        data = self._features(X, reset=True)
        least, most = float(data.min()), float(data.max())
        if least < -1e-6 or most > 1 + 1e-6:  # scaling to 0..1 can overshoot by a rounding
            advice = f"An RBM models values from 0 to 1, but X has {least:g} to {most:g}. Scale it."
            warnings.warn(advice, stacklevel=4)
        descent, rng = Descent(self, data), np.random.default_rng(seed_from(self.random_state))

        # With biases that explain how often each unit is on, the weights can learn the rest.
        visible, often = data.shape[1], descent.data.mean(axis=0).get().clip(0.01, 0.99)
        start = (
            rng.normal(0, 0.01, (hidden, visible)),
            np.zeros(hidden),
            np.log(often / (1 - often)),
        )
        weights = Weights(_joined(*start, data.dtype), (visible, hidden))
        chain = Chain(weights.values, weights.shape, descent.batch_size, descent.step, rng)
        first, first_hidden = (layer(descent.batch_size, n, data.dtype) for n in weights.shape)
        errors = zeros(first.shape, data.dtype)

        def learn(rows: int) -> None:
            descent.gather(first[:rows])
            chances = chain.hidden_given(first[:rows], first_hidden[:rows])
            for step in range(gibbs_steps):
                states = chain.visible_from(chances, step)
                if step == 0:
                    miss = first[:rows] - chain.visible_chances[:rows]
                    errors[:rows] += miss * miss
                chances = chain.hidden_given(states, chain.hidden_chances[:rows])
            gemm(states.T, chances, weights.gradient, alpha=1 / rows)
            gemm(first[:rows].T, first_hidden[:rows], weights.gradient, alpha=-1 / rows, beta=1)
            descent.descend(weights, rows)

        self.loss_curve_ = descent.run(learn, errors, rng)
        values = descent.result(weights)
        self.components_: np.ndarray = values[:visible, :hidden].T.copy()
        self.intercept_hidden_: np.ndarray = values[visible, :hidden].copy()
        self.intercept_visible_: np.ndarray = values[:visible, hidden].copy()
        self.n_iter_ = descent.epochs
        return self

    @algorithm
    def transform(self, X: Any) -> Any:
        """The probability that each hidden unit is on."""
        data = self._features(X, reset=False)
        return _dense(data, self.components_.T, self.intercept_hidden_, "Sigmoid")

    @algorithm
    def inverse_transform(self, X: Any) -> Any:
        """The probability that each visible unit is on, given the hidden units X."""
        self._check_fitted()
        hidden = table("X", X)
        if hidden.shape[1] != self._n_features_out:
            raise DataError(f"X has {hidden.shape[1]} hidden units, not {self._n_features_out}.")
        return _dense(hidden, self.components_, self.intercept_visible_, "Sigmoid")

    @algorithm
    def free_energy(self, X: Any) -> Any:
        """Minus the log-probability of each row, but for a constant: the lower, the likelier."""
        data = self._features(X, reset=False)
        x = packed(data, data.dtype)
        sums = _dense(x, self.components_.T, self.intercept_hidden_)
        softplus = maximum(sums, 0) + log1p(exp(-abs(sums)))
        return -(x @ packed(self.intercept_visible_, x.dtype)) - softplus.sum(axis=1)

    @algorithm
    def gibbs(self, X: Any, steps: int = 1, random_state: Any = None) -> Any:
        """Visible units of 0 or 1, after `steps` rounds of Gibbs sampling from each row of X."""
        data = self._features(X, reset=False)
        return self._walk(packed(data, data.dtype), steps, random_state)

    @algorithm
    def sample(self, n_samples: int = 1, steps: int = 100, random_state: Any = None) -> Any:
        """Rows from the model, each the end of a chain that starts from the visible biases."""
        self._check_fitted()
        shape = whole_number("n_samples", n_samples), len(self.intercept_visible_)
        start = empty(shape, self.components_.dtype)
        start[...] = sigmoid(asarray(self.intercept_visible_))
        return self._walk(start, steps, random_state)

    def _walk(self, start: Array, steps: int, random_state: Any) -> Array:
        steps, rng = whole_number("steps", steps), np.random.default_rng(seed_from(random_state))
        parts = self.components_, self.intercept_hidden_, self.intercept_visible_
        values, clock = asarray(_joined(*parts, start.dtype)), zeros(1, np.int64)
        chain = Chain(values, (start.shape[1], self._n_features_out), len(start), clock, rng)
        states = chain.visible_states[:, : start.shape[1]]
        states[...] = start
        with Graph() as step:
            chain.visible_from(chain.hidden_given(chain.visible_states, chain.hidden_chances), 0)
            clock += 1
        for _ in range(steps):
            step()
        return states.copy()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Chain:
    """Gibbs sampling for a batch of rows. Its random numbers change whenever `clock` does."""

    def __init__(
        self,
        values: Array,
        shape: tuple[int, int],
        rows: int,
        clock: Array,
        rng: np.random.Generator,
    ) -> None:
        self.values, (self.visible, self.hidden), self.clock = values, shape, clock
        self.key = rng.integers(2**32, size=2).tolist()
        self.visible_chances, self.visible_states, self.hidden_chances, self.hidden_states = (
            layer(rows, units, values.dtype) for units in shape for _ in range(2)
        )

    def hidden_given(self, visible: Array, out: Array) -> Array:
        gemm(visible, self.values[:, : self.hidden], out[:, : self.hidden], activation="Sigmoid")
        return out

    def visible_from(self, hidden_chances: Array, step: int) -> Array:
        """Samples the hidden units, and from those the visible ones."""
        rows = len(hidden_chances)
        hidden = self._flip(hidden_chances, self.hidden_states[:rows], self.hidden, 2 * step)
        chances = self.visible_chances[:rows]
        weights = self.values[: self.visible].T
        gemm(hidden, weights, chances[:, : self.visible], activation="Sigmoid")
        return self._flip(chances, self.visible_states[:rows], self.visible, 2 * step + 1)

    def _flip(self, chances: Array, states: Array, units: int, draw: int) -> Array:
        rows, stride = states.shape
        library("learning/flip")[f"flip<{c_type(states.dtype)}>"](
            chances, states, rows, units, stride, self.key, self.clock, draw,
            grid=blocks(rows * units, BLOCK), block=BLOCK,
        )  # fmt: skip
        return states


def _joined(
    components: np.ndarray, hidden_bias: np.ndarray, visible_bias: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """All parameters as one matrix: a layer's biases are its weights from the other layer's 1."""
    hidden, visible = components.shape
    values = np.zeros((padded(visible), padded(hidden)), dtype)
    values[:visible, :hidden] = components.T
    values[visible, :hidden], values[:visible, hidden] = hidden_bias, visible_bias
    return values


def _dense(x: Table, weights: np.ndarray, bias: np.ndarray, activation: str = "Positive") -> Array:
    a, b, out = packed(x, x.dtype), packed(weights, x.dtype), empty((len(x), len(bias)), x.dtype)
    return gemm(a, b, out, bias=packed(bias, x.dtype), activation=activation)
