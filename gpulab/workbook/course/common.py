"""Launches and budgets that the exercises of several notebooks share."""

from collections.abc import Callable
from typing import Any

from gpulab.arrays.library import blocks
from gpulab.workbook.exercises import Budget

WARP = 32
ATOMICS = "global_atomics + shared_atomics"


def launch_1d(threads: int) -> dict[str, Any]:
    """At least that many threads. The block's size varies, so that no answer can rely on it."""
    block = 4 if threads <= 32 else 48
    return {"grid": blocks(threads, block), "block": block}


def launch_2d(rows: int, cols: int) -> dict[str, Any]:
    """A thread for each element of a matrix, with x along a row. The block's shape varies too."""
    block = (4, 2) if rows * cols <= 64 else (6, 8)
    return {"grid": (blocks(cols, block[0]), blocks(rows, block[1])), "block": block}


def in_parallel(accesses: int, advice: str = "Give each element a thread of its own.") -> Budget:
    """Fails an answer that leaves the work to a few threads.

    `accesses` is what the solution's busiest thread makes. Other right answers make some more.
    """
    advice = f"One thread does the work of many, or repeats its own. {advice}"
    return Budget("accesses_per_thread", at_most=4 * accesses + 8, advice=advice, quiet=True)


def by_shuffles(warps: int) -> Budget:
    """Leaves room to combine the warps' results in shared memory, but not their lanes' values."""
    advice = "Combine the values of a warp's lanes with __shfl_down_sync, not in shared memory."
    counter = "shared_load_requests + shared_atomics"
    return Budget(counter, at_most=2 * warps, advice=advice, quiet=True)


def other_step_counts(steps: int, after: Callable[[int], Any]) -> dict[str, Any]:
    """For `Call(near_misses=)`. `after(count)` is the result after that many steps."""
    return {
        f"This is the result after {count} step{'s' * (count != 1)}, not after {steps}. Count the "
        "launches, and see which array the last one writes.": after(count)
        for count in range(2 * steps + 1)
        if count != steps
    }
