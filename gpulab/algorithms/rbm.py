"""A restricted Boltzmann machine, trained by contrastive divergence."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gpulab.algorithms.estimator import Estimator, Table, fitting, seed_from, table
from gpulab.algorithms.inputs import algorithm, packed, whole_number
from gpulab.algorithms.minibatch import SGD, Weights, layer, padded
from gpulab.algorithms.scaling import ColumnStatistics
from gpulab.arrays.array import Array
from gpulab.arrays.creation import asarray, empty, zeros
from gpulab.arrays.gemm import gemm
from gpulab.arrays.library import BLOCK, blocks, c_type, library
from gpulab.arrays.ufuncs import exp, log1p, maximum, sigmoid
from gpulab.core.graph import Graph
from gpulab.errors import DataError


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Binary visible and hidden units. Values from 0 to 1 count as probabilities.

    Data in other units is mapped to that range, and visible units are mapped back.
    The gradient compares each batch with where `gibbs_steps` of sampling take it (Hinton, 2002).
    The other parameters are those of `MLPClassifier`.

    A fit sets `components_` (hidden by visible), `intercept_hidden_`, `intercept_visible_`,
    `n_iter_`, `loss_curve_` (the mean squared distance of a row from its reconstruction), and
    `data_min_` and `data_range_`: a value x stands for (x - data_min_) / data_range_.
    """

    data_min_: np.ndarray | float = 0.0
    data_range_: np.ndarray | float = 1.0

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
        data = packed(data, data.dtype)
        self.data_min_, self.data_range_ = _range_of(ColumnStatistics.of(data, len(data)))
        data = self._as_probabilities(data)
        sgd, rng = SGD(self, data), np.random.default_rng(seed_from(self.random_state))

        # With biases that explain how often each unit is on, the weights can learn the rest.
        visible, frequency = data.shape[1], sgd.data.mean(axis=0).get().clip(0.01, 0.99)
        start = (
            rng.normal(0, 0.01, (hidden, visible)),
            np.zeros(hidden),
            np.log(frequency / (1 - frequency)),
        )
        weights = Weights(_as_one_matrix(*start, data.dtype), (visible, hidden))
        chain = Chain(weights.values, weights.shape, sgd.batch_size, sgd.step, rng)
        batch, data_hidden = (layer(sgd.batch_size, n, data.dtype) for n in weights.shape)
        errors = zeros(batch.shape, data.dtype)

        def train_step(rows: int) -> None:
            sgd.gather(batch[:rows])
            probs = chain.hidden_given(batch[:rows], data_hidden[:rows])
            for step in range(gibbs_steps):
                states = chain.visible_from(probs, step)
                if step == 0:
                    residual = batch[:rows] - chain.visible_probs[:rows]
                    errors[:rows] += residual * residual
                probs = chain.hidden_given(states, chain.hidden_probs[:rows])
            gemm(states.T, probs, weights.gradient, alpha=1 / rows)
            gemm(batch[:rows].T, data_hidden[:rows], weights.gradient, alpha=-1 / rows, beta=1)
            sgd.update(weights, rows)

        self.loss_curve_ = sgd.run(train_step, errors, rng)
        values = sgd.result(weights)
        self.components_: np.ndarray = values[:visible, :hidden].T.copy()
        self.intercept_hidden_: np.ndarray = values[visible, :hidden].copy()
        self.intercept_visible_: np.ndarray = values[:visible, hidden].copy()
        self.n_iter_ = sgd.epochs
        return self

    @algorithm
    def transform(self, X: Any) -> Any:
        """The probability that each hidden unit is on."""
        data = self._as_probabilities(self._features(X, reset=False))
        return _dense(data, self.components_.T, self.intercept_hidden_, "Sigmoid")

    @algorithm
    def inverse_transform(self, X: Any) -> Any:
        """The expected visible units, given the hidden units X."""
        self._check_fitted()
        hidden = table("X", X)
        if hidden.shape[1] != self._n_features_out:
            raise DataError(f"X has {hidden.shape[1]} hidden units, not {self._n_features_out}.")
        visible = _dense(hidden, self.components_, self.intercept_visible_, "Sigmoid")
        return self._in_data_units(visible)

    @algorithm
    def free_energy(self, X: Any) -> Any:
        """Minus the log-probability of each row, but for a constant: the lower, the likelier."""
        x = self._as_probabilities(self._features(X, reset=False))
        sums = _dense(x, self.components_.T, self.intercept_hidden_)
        softplus = maximum(sums, 0) + log1p(exp(-abs(sums)))
        return -(x @ packed(self.intercept_visible_, x.dtype)) - softplus.sum(axis=1)

    @algorithm
    def gibbs(self, X: Any, steps: int = 1, random_state: Any = None) -> Any:
        """Visible units, off or on, after `steps` rounds of Gibbs sampling from each row of X."""
        start = self._as_probabilities(self._features(X, reset=False))
        return self._run_chains(start, steps, random_state)

    @algorithm
    def sample(self, n_samples: int = 1, steps: int = 100, random_state: Any = None) -> Any:
        """Rows from the model, each the end of a chain that starts from the visible biases."""
        self._check_fitted()
        shape = whole_number("n_samples", n_samples), len(self.intercept_visible_)
        start = empty(shape, self.components_.dtype)
        start[...] = sigmoid(asarray(self.intercept_visible_))
        return self._run_chains(start, steps, random_state)

    def _run_chains(self, start: Array, steps: int, random_state: Any) -> Array:
        steps, rng = whole_number("steps", steps), np.random.default_rng(seed_from(random_state))
        parts = self.components_, self.intercept_hidden_, self.intercept_visible_
        values, counter = asarray(_as_one_matrix(*parts, start.dtype)), zeros(1, np.int64)
        chain = Chain(values, (start.shape[1], self._n_features_out), len(start), counter, rng)
        states = chain.visible_states[:, : start.shape[1]]
        states[...] = start
        with Graph() as step:
            chain.visible_from(chain.hidden_given(chain.visible_states, chain.hidden_probs), 0)
            counter += 1
        for _ in range(steps):
            step()
        return self._in_data_units(states)

    def _as_probabilities(self, data: Table) -> Array:
        low, span = (asarray(each, data.dtype) for each in (self.data_min_, self.data_range_))
        result = packed(data, data.dtype) - low
        result /= span
        return result

    def _in_data_units(self, visible: Array) -> Array:
        low, span = (asarray(each, visible.dtype) for each in (self.data_min_, self.data_range_))
        return visible * span + low

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Chain:
    """Gibbs sampling for a batch of rows. Its random numbers change whenever `counter` does."""

    def __init__(
        self,
        values: Array,
        shape: tuple[int, int],
        rows: int,
        counter: Array,
        rng: np.random.Generator,
    ) -> None:
        self.values, (self.visible, self.hidden), self.counter = values, shape, counter
        self.key = rng.integers(2**32, size=2).tolist()
        self.visible_probs, self.visible_states, self.hidden_probs, self.hidden_states = (
            layer(rows, units, values.dtype) for units in shape for _ in range(2)
        )

    def hidden_given(self, visible: Array, out: Array) -> Array:
        gemm(visible, self.values[:, : self.hidden], out[:, : self.hidden], activation="Sigmoid")
        return out

    def visible_from(self, hidden_probs: Array, step: int) -> Array:
        """Samples the hidden units, and from those the visible ones."""
        rows = len(hidden_probs)
        hidden = self._bernoulli(hidden_probs, self.hidden_states[:rows], self.hidden, 2 * step)
        probs = self.visible_probs[:rows]
        weights = self.values[: self.visible].T
        gemm(hidden, weights, probs[:, : self.visible], activation="Sigmoid")
        return self._bernoulli(probs, self.visible_states[:rows], self.visible, 2 * step + 1)

    def _bernoulli(self, probs: Array, states: Array, units: int, draw: int) -> Array:
        rows, stride = states.shape
        library("learning/bernoulli")[f"bernoulli<{c_type(states.dtype)}>"](
            probs, states, rows, units, stride, self.key, self.counter, draw,
            grid=blocks(rows * units, BLOCK), block=BLOCK,
        )  # fmt: skip
        return states


def _range_of(columns: ColumnStatistics) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the value that means "off", and how far above it "on" is."""
    lowest, highest = columns.lowest, columns.highest
    low, high, spans = lowest.min(), highest.max(), highest - lowest
    varies = spans > 0
    # Scaling to 0..1 can overshoot by a rounding. Values that never get near 1 have other units.
    if low > -1e-6 and high < 1 + 1e-6 and (not varies.any() or np.median(highest[varies]) > 1 / 8):
        return np.zeros_like(spans), np.ones_like(spans)
    # Columns in one unit, such as pixels, share one range. Else a dim corner would count as bright.
    shares = spans[varies] / (high - low)
    if varies.any() and np.median(shares) > 1 / 2 and shares.min() > 1 / 2048:
        return np.full_like(spans, low), np.full_like(spans, high - low)
    return lowest, np.where(varies, spans, spans.max() or 1)


def _as_one_matrix(
    components: np.ndarray, hidden_bias: np.ndarray, visible_bias: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """All parameters as one matrix: a layer's biases are its weights from the other layer's 1."""
    hidden, visible = components.shape
    values = np.zeros((padded(visible), padded(hidden)), dtype)
    values[:visible, :hidden] = components.T
    values[visible, :hidden], values[:visible, hidden] = hidden_bias, visible_bias
    return values


def _dense(x: Table, weights: np.ndarray, bias: np.ndarray, activation: str = "Identity") -> Array:
    a, b, out = packed(x, x.dtype), packed(weights, x.dtype), empty((len(x), len(bias)), x.dtype)
    return gemm(a, b, out, bias=packed(bias, x.dtype), activation=activation)
