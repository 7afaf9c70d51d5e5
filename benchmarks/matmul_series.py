"""Each step of the matmul series beside the library and cuBLAS, in float32. Needs a GPU."""

import argparse
import functools
from pathlib import Path

import torch
from matplotlib.figure import Figure
from peers import relative_error

import gpulab as gl

# For each step: what it adds, the side of a block's tile of c, the side of a block, and defines.
STEPS = {
    "naive": ("a thread per element", 32, 32, {}),
    "coalesced": ("a warp along a row", 32, 32, {}),
    "tiled": ("shared memory", 32, 32, {"TILE": 32}),
    "blocked": ("8 x 8 sums in registers", 128, 16, {}),
    "vectorised": ("float4 loads and stores", 128, 16, {}),
}
TOLERANCE = 1e-5  # too tight for TF32


def contenders(a, b, c):
    """For each name, a function that writes the product of the tensors a and b into c."""
    n, arrays = len(a), [gl.asarray(each) for each in (a, b, c)]  # these share the tensors' memory
    for step, (_, tile, side, defines) in STEPS.items():
        kernel = gl.load(f"matmul/{step}", defines)[f"matmul_{step}"]
        launch = {"grid": (-(-n // tile),) * 2, "block": (side, side)}
        yield step, functools.partial(kernel, *arrays, n, n, n, **launch)
    yield "gpulab a @ b", functools.partial(gl.matmul, *arrays[:2], out=arrays[2])
    yield "cuBLAS", functools.partial(torch.matmul, a, b, out=c)


def measure(n):
    """The timing and the error of each contender."""
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.manual_seed(0)
    a, b, c = (torch.randn(n, n, device="cuda") for _ in range(3))
    reference = a.double() @ b.double()
    results = {}
    for name, run in contenders(a, b, c):
        c.fill_(torch.nan)
        torch.cuda.synchronize()
        run()
        gl.synchronize()
        error = relative_error(c, reference)
        if not error < TOLERANCE:
            raise SystemExit(f"{name} is wrong: its relative error is {error:.1e}.")
        timing = gl.timeit(run, repeat=20, warmup=3, flops=2 * n**3)
        results[name] = timing, error
    return results


def draw(speeds, title, path):
    figure = Figure(figsize=(8, 3.6), dpi=130, layout="constrained")
    ax = figure.subplots()
    labels = [f"{name}: {STEPS[name][0]}" if name in STEPS else name for name in speeds]
    colours = ["#6aa5d8"] * len(STEPS) + ["#1f5f9e", "#8c8c8c"]
    bars = ax.barh(labels, list(speeds.values()), color=colours)
    shares = [f"{speed:.1f}  ({speed / speeds['cuBLAS']:.0%})" for speed in speeds.values()]
    ax.bar_label(bars, shares, padding=4)
    ax.set(title=title, xlabel="TFLOP/s, and the share of cuBLAS's speed")
    ax.set_xlim(0, 1.25 * max(speeds.values()))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path, help="the picture to write, such as series.png")
    parser.add_argument("--size", type=int, default=4096, help="the side of the matrices")
    options = parser.parse_args()
    with gl.use("gpu") as device:
        results = measure(options.size)
    title = f"Float32 matmul, {options.size} x {options.size}, {device.name}"
    speeds = {name: timing.flop_per_s / 1e12 for name, (timing, _) in results.items()}
    print(f"{title}\n{'step':<14}{'ms':>9}{'TFLOP/s':>9}{'of cuBLAS':>11}{'error':>9}")
    for name, (timing, error) in results.items():
        share = speeds[name] / speeds["cuBLAS"]
        print(
            f"{name:<14}{timing.median * 1e3:>9.2f}{speeds[name]:>9.1f}{share:>11.2f}{error:>9.1e}"
        )
    draw(speeds, title, options.chart)


if __name__ == "__main__":
    main()
