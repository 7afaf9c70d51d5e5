"""Estimates a kernel's time on a GPU from its counters. It is made to rank, not to predict."""

import math
from collections.abc import Mapping

from gpulab.analysis.occupancy import Occupancy
from gpulab.analysis.warps import SECTOR
from gpulab.backends.interface import Hardware


def times(
    counts: Mapping[str, float], blocks: int, occupancy: Occupancy, gpu: Hardware
) -> dict[str, float]:
    return {"instructions": counts["instructions"] / 4 / gpu.multiprocessors / gpu.clock}


def combine(parts: Mapping[str, float]) -> float:
    return sum(parts.values())
