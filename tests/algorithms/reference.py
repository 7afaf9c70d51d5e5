"""The layers in float64 NumPy, on NCHW as in PyTorch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def windows(x, size, stride):
    (down, across), size = np.broadcast_to(stride, 2), np.broadcast_to(size, 2)
    return sliding_window_view(x, tuple(size), axis=(2, 3))[:, :, ::down, ::across]


def convolve(x, weight, bias, padding=1, stride=1):
    padded = np.pad(x.astype(float), [(p, p) for p in (0, 0, *np.broadcast_to(padding, 2))])
    patches = windows(padded, weight.shape[2:], stride)
    return np.einsum("nchwij,fcij->nfhw", patches, weight, optimize=True) + bias[:, None, None]


def max_pool(x, size=2, stride=None):
    return windows(x, size, size if stride is None else stride).max(axis=(4, 5))
