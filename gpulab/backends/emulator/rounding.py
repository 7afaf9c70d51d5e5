"""Floating-point results that NumPy does not round the way a GPU does."""

from collections.abc import Callable

import numpy as np

TO_INTEGER: dict[str, Callable[..., np.ndarray]] = {
    "rni": np.rint,
    "rzi": np.trunc,
    "rmi": np.floor,
    "rpi": np.ceil,
}
DIRECTED = {"rz", "rm", "rp"}


def narrow(value: np.ndarray, dtype: np.dtype, mode: str) -> np.ndarray:
    """A float64 as a shorter float, rounded to nearest (rn), zero (rz), down (rm) or up (rp)."""
    nearest = value.astype(dtype)
    if mode not in DIRECTED:
        return nearest
    goes_up = value < 0 if mode == "rz" else np.full(value.shape, mode == "rp")
    is_wrong = np.where(goes_up, nearest < value, nearest > value)
    beyond = np.where(goes_up, np.inf, -np.inf).astype(dtype)
    return np.where(is_wrong, np.nextafter(nearest, beyond), nearest)


def to_integer(value: np.ndarray, dtype: np.dtype, mode: str) -> np.ndarray:
    """As on a GPU: out of range saturates, and NaN is 0 unless 64 bits are involved."""
    limits = np.iinfo(dtype)
    whole = TO_INTEGER[mode](value.astype(np.float64))
    result = whole.clip(limits.min, limits.max).astype(dtype)
    result[whole >= limits.max] = limits.max
    top_bit = limits.min or 1 << limits.bits - 1
    result[np.isnan(whole)] = top_bit if 8 in (dtype.itemsize, value.itemsize) else 0
    return result


def sum_for_rounding(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a + b in float64, with the last bit set if anything was lost ("rounding to odd").

    Rounding this again to a shorter float gives what rounding the exact sum would have.
    """
    total, error = _two_sum(a.astype(np.float64), b.astype(np.float64))
    needs_mark = (np.abs(error) > 0) & (total.view(np.int64) & 1 == 0)
    return np.where(needs_mark, np.nextafter(total, np.copysign(np.inf, error)), total)


def fused_multiply_add(a: np.ndarray, b: np.ndarray, c: np.ndarray, mode: str = "rn") -> np.ndarray:
    """a * b + c with a single rounding."""
    if a.dtype == np.float64:
        return _fused_in_double(a, b, c)
    product = np.multiply(a, b, dtype=np.float64)  # exact
    if a.dtype == np.float32 and mode == "rn":
        total = product + c
        result = total.astype(np.float32)
        # Rounding twice is harmless unless the first result lies halfway between two floats.
        doubtful = np.flatnonzero((total.view(np.int64) << 36 == 0) & (result != total))
        if doubtful.size:
            terms = (np.broadcast_to(each, total.shape).flat[doubtful] for each in (product, c))
            result.flat[doubtful] = sum_for_rounding(*terms)
        return result
    return narrow(sum_for_rounding(product, c), a.dtype, mode)


def _fused_in_double(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _two_sum(product, c)
    correction = sum_for_rounding(lost, error)
    return np.where(np.isfinite(correction) & (correction != 0), total + correction, total)


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two doubles of 26 bits each, whose products are therefore exact (Veltkamp)."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high
