"""Turns what users pass into an array of numbers, or says what stands in the way."""

from typing import Any

import numpy as np

from gpulab.core.host_arrays import ragged_row, refuse_masked
from gpulab.errors import DataError


def host_array(name: str, values: Any) -> np.ndarray:
    """`values` as a NumPy array. A DataFrame may mix any types of numbers."""
    refuse_masked(values, name)
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise DataError(obstacle_in(name, values) or f"{name} is no array: {error}") from None
    if array.dtype.kind in "biufc":
        return array
    if obstacle := obstacle_in(name, values):
        raise DataError(obstacle)
    return array.astype(np.float64) if hasattr(values, "columns") else array


def obstacle_in(name: str, values: Any) -> str | None:
    """Names a DataFrame's first column that is not numeric, or the first row of another length."""
    if hasattr(values, "columns"):
        for label in values.columns:
            if found := _non_numbers(np.asarray(values[label])):
                return (
                    f"The column {label!r} of {name} holds {found}. "
                    "Drop it, or turn it into numbers."
                )
        return None
    return ragged_row(name, values)


def _non_numbers(column: np.ndarray) -> str | None:
    if column.dtype.kind in "Mm":
        return "dates" if column.dtype.kind == "M" else "durations"
    if column.dtype.kind not in "biufc":
        for value in column.ravel().tolist():
            try:
                float(value)
            except (TypeError, ValueError):
                return f"{'the text ' * isinstance(value, str)}{value!r}"
    return None
