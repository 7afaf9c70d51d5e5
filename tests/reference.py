"""The layers in float64 NumPy, on NCHW as in PyTorch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def convolve(x, weight, bias, padding=1):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    patches = sliding_window_view(padded, weight.shape[2:], axis=(2, 3))
    return np.einsum("nchwij,fcij->nfhw", patches, weight, optimize=True) + bias[:, None, None]


def max_pool(x, size=2):
    return sliding_window_view(x, (size, size), axis=(2, 3))[:, :, ::size, ::size].max(axis=(4, 5))
