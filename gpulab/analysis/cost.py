"""Estimates a kernel's time on a GPU from its counters. It is made to rank, not to predict.

Five resources take time, and largely overlap. The constants are round numbers for an H100.
"""

import math
from collections.abc import Mapping

from gpulab.analysis.occupancy import Occupancy
from gpulab.analysis.warps import SECTOR
from gpulab.backends.interface import Hardware

INSTRUCTIONS_PER_CYCLE = 8  # 4 warp schedulers, and an optimiser removes half of the instructions
LOAD_LATENCY = 200  # cycles for which a warp waits for global memory, per request
BARRIER_LATENCY = 30
CYCLES_PER_BLOCK = 150  # to start a block on an SM
CACHE_HIT_RATE = 0.75  # of the loads of data that was loaded before


def times(
    counts: Mapping[str, float], blocks: int, input_bytes: int, occupancy: Occupancy, gpu: Hardware
) -> dict[str, float]:
    """The seconds that each resource would need by itself."""
    active_sms = min(blocks, gpu.multiprocessors)
    seconds_per_cycle = 1 / gpu.clock / active_sms  # of work that is divided among them
    resident_blocks = min(occupancy.blocks, math.ceil(blocks / active_sms))
    resident_warps = resident_blocks * occupancy.warps / occupancy.blocks

    # Shared memory and the L1 cache are one unit, which serves one wavefront in each cycle.
    shared = counts["shared_load_wavefronts"] + counts["shared_store_wavefronts"]
    shared += counts["shared_atomics"] / 8
    cached = counts["global_cache_lines"]
    unit = "shared memory" if shared > cached else "the L1 cache"
    sectors = counts["global_store_sectors"] + counts["global_atomics"]
    loaded_again = max(0, counts["global_load_sectors"] - input_bytes / SECTOR)
    sectors += counts["global_load_sectors"] - CACHE_HIT_RATE * loaded_again
    # A warp issues in order, so only other resident warps can hide its latency.
    waits = LOAD_LATENCY * counts["global_load_requests"] + BARRIER_LATENCY * counts["barriers"]
    return {
        "instructions": counts["instructions"] / INSTRUCTIONS_PER_CYCLE * seconds_per_cycle,
        unit: (shared + cached) * seconds_per_cycle,
        "global memory": sectors * SECTOR / gpu.bandwidth,
        "latency": (waits + counts["instructions"]) / resident_warps * seconds_per_cycle,
        "starting blocks": blocks * CYCLES_PER_BLOCK * seconds_per_cycle,
    }


def combine(parts: Mapping[str, float]) -> float:
    """The largest part dominates, but the others never overlap with it completely."""
    return math.hypot(*parts.values())
