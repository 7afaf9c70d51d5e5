"""The exercises of 02_memory_and_time.ipynb."""

import subprocess
import sys
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from gpulab.arrays.library import blocks
from gpulab.compat.switch import reason_to_emulate
from gpulab.workbook.course.common import in_parallel, launch_1d, other_step_counts
from gpulab.workbook.exercises import Budget, Call, Launch, Out, exercise
from gpulab.workbook.exercises.plain_pycuda import Queue, call_with_pycuda

SLACK = 64  # bytes, for a few scalars
_COMPILE_A_KERNEL = """
import pycuda.autoprimaryctx
from pycuda.compiler import SourceModule

SourceModule("__global__ void empty() {}", cache_dir=False)
"""


def pycuda_cannot_compile() -> bool:
    """Whether there is a real PyCUDA and a GPU, but no compiler that works with them.

    Only an attempt can tell: nvcc needs a host compiler of a version that it knows, and must suit
    the driver. A process of its own makes the attempt, so that this one keeps no trace of PyCUDA.
    """
    if reason_to_emulate():
        return False
    command = [sys.executable, "-c", _COMPILE_A_KERNEL]
    attempt = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if attempt.returncode:
        cause = "\n".join(attempt.stderr.strip().splitlines()[-4:])
        print(f"PyCUDA cannot compile a kernel on this machine:\n{cause}", file=sys.stderr)
    return attempt.returncode != 0


@exercise(
    sizes=[1, 5, 256, 1001, 2500],
    hints=[
        "There are four steps: allocate, copy in, launch, copy out. Only y needs to come back.",
        "Every number needs its C type: np.float32 for a float, and np.int32 for an int.",
        "Copy the result into a new array from np.empty_like, so that the caller's y is kept.",
    ],
)
def saxpy_by_hand(rng: Generator, n: int) -> Call:
    x, y = rng.standard_normal((2, n), dtype=np.float32)
    a = round(rng.uniform(1, 3), 2)
    return Call(
        *(a, x, y),
        returns=a * x + y,
        result_type=np.ndarray,
        via=call_with_pycuda,
        kernels=["saxpy"],
    )


@exercise(
    sizes=[(4, "float32"), (3, "float64"), (300, "float32"), (1001, "uint8")],
    hints=[
        "mem_alloc counts bytes, not elements.",
        "Compare the type of each argument with the kernel's: scale(float* x, float a, int n).",
        "The caller's array may be of any type. np.array(x, np.float32) makes a float32 copy.",
    ],
)
def scaled(rng: Generator, n: int, dtype: str) -> Call:
    x, a = rng.uniform(1, 200, n).astype(dtype), round(rng.uniform(1, 3), 2)

    def verify(result: np.ndarray) -> None:
        assert result.dtype == np.float32, f"The result should be float32, not {result.dtype}."

    product = a * x.astype(float)
    return Call(x, a, returns=product, via=call_with_pycuda, kernels=["scale"], verify=verify)


@exercise(
    sizes=[1, 3, 10],
    hints=[
        "The order is: warm up, record, launch `repeat` times, record, wait, read the time.",
        "The second event is only queued when record() returns. Wait with its synchronize().",
    ],
)
def milliseconds(rng: Generator, repeat: int) -> Call:
    each, launches = round(rng.uniform(1, 5), 2), 0

    def on_a_queue(function: Callable[..., float], repeat: int) -> float:
        with Queue(each, first_extra=100).as_pycuda_of(function) as queue:

            def launch() -> None:
                nonlocal launches
                launches += 1
                queue.launch()

            return function(launch, repeat)

    def verify(result: float) -> None:
        assert isinstance(result, float), f"The result should be a float, but is {result!r}."
        assert np.isclose(result, each), (
            f"You measured {result:.4g} ms, but a launch takes {each} ms, and the very first "
            "takes 100 ms more."
        )
        assert launches > repeat, (
            f"A warm-up and {repeat} timed calls make {repeat + 1} launches. You made {launches}."
        )

    return Call(repeat, via=on_a_queue, verify=verify, on_host=True)


def _smoothed(x: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        padded = np.pad(x.astype(float), ((0, 0), (1, 1)), mode="edge")
        x = (padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]) / 4
    return x


@exercise(
    sizes=[(1, 4), (2, 3), (3, 1), (7, 101)],
    hints=[
        "Thread i has element i of the flat array. Its index in its own series is i % length.",
        "At index 0 the left neighbour is the point itself, as is the right one at the last index.",
    ],
)
def smooth(rng: Generator, count: int, length: int) -> Launch:
    x = rng.standard_normal((count, length), dtype=np.float32)
    out = Out(_smoothed(x, 1))
    return Launch(x, out, count, length, **launch_1d(x.size), budgets=[in_parallel(4)])


@exercise(
    sizes=[(1, 4, 1), (2, 3, 2), (2, 5, 3), (5, 77, 6)],
    hints=[
        "Make two device arrays before the loop: one with gl.asarray, one with gl.empty_like.",
        "After each launch, swap the two names. That moves no data.",
        "After the last swap, the result is in the array that the next step would have read.",
    ],
)
def smooth_often(rng: Generator, count: int, length: int, steps: int) -> Call:
    x = rng.standard_normal((count, length), dtype=np.float32)
    most = 2 * x.nbytes + SLACK
    budgets = [
        Budget("copied_bytes", at_most=most, advice="Copy once to the device, and once back."),
        Budget("peak_bytes", at_most=most, advice="Two device arrays are enough."),
    ]
    return Call(
        *(x, steps),
        returns=_smoothed(x, steps),
        result_type=np.ndarray,
        near_misses=other_step_counts(steps, lambda count: _smoothed(x, count)),
        kernels=["smooth"],
        budgets=budgets,
    )


@exercise(
    sizes=[(4, 5, 2, 2), (3, 5, 1, 2), (2, 5, 3, 7), (23, 50, 2, 5)],
    hints=[
        "range(0, len(x), batch) gives the first row of each batch.",
        "A slice that reaches past the end is cut short, so the last batch needs no special case.",
    ],
)
def smooth_in_batches(rng: Generator, count: int, length: int, steps: int, batch: int) -> Call:
    x = rng.standard_normal((count, length), dtype=np.float32)
    budgets = [
        Budget(
            "peak_bytes",
            at_most=2 * x[:batch].nbytes + SLACK,
            advice="Only one batch may be on the device at a time.",
        ),
        Budget("launches", at_most=steps * blocks(count, batch), advice="Fill each batch."),
    ]
    return Call(
        *(x, steps, batch),
        returns=_smoothed(x, steps),
        near_misses=other_step_counts(steps, lambda count: _smoothed(x, count)),
        kernels=["smooth"],
        budgets=budgets,
    )
