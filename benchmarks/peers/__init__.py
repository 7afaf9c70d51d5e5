"""The contests of speed.py. Each module here has `contests(scale)`, which yields them.

At a scale of 10, the data is ten times its usual size.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass
class Contest:
    """`ours` and `theirs` do the same work, on the same data, which is already on the GPU."""

    work: str
    peer: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    error: float  # of our result, from `relative_error`
    flops: float = 0  # the fewest operations that do the work
    nbytes: float = 0  # and the fewest bytes to read and write
    tolerance: float = 1e-5
    on_tensor_cores: bool = False


def relative_error(found: object, reference: torch.Tensor) -> float:
    """The distance of an array on the GPU from a float64 reference, over the reference's norm."""
    found = torch.as_tensor(found, device="cuda").double()
    return float((found - reference).norm() / reference.norm())
