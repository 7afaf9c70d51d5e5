"""What every estimator must do. The test file of each one calls these."""

import gc
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

import gpulab as gl


def each_sklearn_check(*estimators, exceptions=None):
    """Gives a test `estimator` and `check`, for it to call `check(estimator)`.

    There are some 50 checks and 150 fits, so pass estimators that take very few launches.
    `exceptions` maps the name of a check that must fail to the reason.
    """
    return estimator_checks.parametrize_with_checks(
        list(estimators), expected_failed_checks=lambda _: exceptions or {}
    )


def failed_sklearn_checks(estimator):
    """The names of the checks that fail. With default settings, this is work for a GPU."""
    results = estimator_checks.check_estimator(estimator, on_skip=None, on_fail=None)
    return {each["check_name"] for each in results if each["status"] == "failed"}


CHANGES_OF_UNITS = {
    "tiny": lambda X: X * 1e-6,
    "huge": lambda X: X * 1e6,
    "mixed": lambda X: X * [1e-6, 1e6, 1, 1e3],
    "offset": lambda X: 8 * X + [1e6, -1e6, 0, 1e4],
}
each_change_of_units = pytest.mark.parametrize(
    "change", CHANGES_OF_UNITS.values(), ids=CHANGES_OF_UNITS
)


def assert_ignores_units(estimator, method, change):
    X = np.random.default_rng(0).integers(0, 9, (60, 4)) / 8  # which an offset does not round
    y = (X[:, 0] > X[:, 2]).astype(int) + (X[:, 1] > 0.5)
    expected, found = (
        getattr(clone(estimator).fit(each, y), method)(each)
        for each in (np.float32(X), np.float32(change(X)))
    )
    assert expected.std(axis=0).min() > 0.002  # or else any two would agree
    np.testing.assert_allclose(found, expected, atol=2e-4, strict=True)


def assert_takes_data_frames(estimator):
    """scikit-learn's checks of column names, which are not among its usual ones."""
    pytest.importorskip("pandas")
    name = type(estimator).__name__
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "get_feature_names_out"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # it mixes arrays and frames on purpose
            estimator_checks.check_set_output_transform_pandas(name, estimator)


def assert_keeps_to_the_device_rules(estimator, method, X, y=None):
    """A fit leaves no memory behind, a pickle holds no device array, and a gl.Array stays one."""
    gc.collect()
    gc.disable()  # memory must come back at once, not whenever a cycle is collected
    try:
        before = gl.memory().used
        fitted = clone(estimator).fit(X, y)
        expected = getattr(fitted, method)(X)
        assert gl.memory().used == before
    finally:
        gc.enable()
    assert isinstance(expected, np.ndarray)

    on_device = gl.asarray(X)
    twin = clone(estimator).fit(on_device, None if y is None else gl.asarray(y))
    found = getattr(twin, method)(on_device)
    assert isinstance(found, gl.Array)
    np.testing.assert_allclose(found.get(), expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(on_device.get(), X)

    saved = pickle.dumps(twin)
    assert b"gpulab.arrays" not in saved
    np.testing.assert_array_equal(getattr(pickle.loads(saved), method)(X), found.get())
