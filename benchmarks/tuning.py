"""How well the emulator's cost model ranks configurations, against times measured on a GPU.

python benchmarks/tuning.py measure times.json    on the GPU
python benchmarks/tuning.py compare times.json    anywhere
"""

import argparse
import json
from pathlib import Path

import numpy as np
import scipy.ndimage
import scipy.stats

import gpulab as gl

SOURCE = Path(__file__).parent / "kernels/sweeps.cu"


def sweeps():
    """For each kernel: its arguments, the space, the launch, and the expected result."""
    rng = np.random.default_rng(0)
    image = rng.random((4096, 4096), np.float32)
    a, b = rng.random((2, 1024, 1024), np.float32)
    numbers, octets = rng.integers(0, 9, 2**24, np.int32), rng.integers(0, 256, 2**24, np.uint8)

    def plane(n):
        return lambda x, y: {"grid": (n // x, n // y), "block": (x, y)}

    def tiles(n):
        return lambda TILE, WORK, **_: {
            "grid": (n // TILE, n // TILE),
            "block": (TILE, TILE // WORK),
        }

    def line(each, block=0, BLOCK=0, **_):
        return {"grid": 2**24 // each // (block or BLOCK), "block": block or BLOCK}

    shapes = {"x": [1, 4, 16, 32, 128], "y": [1, 2, 8, 32, 128]}
    tiled = {"TILE": [8, 16, 32, 64], "WORK": [1, 2, 4, 8]}
    images, matrices = (image, np.zeros_like(image), 4096), (a, b, np.zeros_like(a), 1024)
    summed = {"BLOCK": [32, 128, 512, 1024], "each": [1, 4, 32, 256, 2048], "INTERLEAVED": [0, 1]}
    counted = {"block": [32, 128, 512, 1024], "each": [1, 8, 64, 512, 4096]}
    return {
        "transpose_naive": (images, shapes, plane(4096), image.T),
        "transpose_tiled": (images, tiled | {"PAD": [0, 1]}, tiles(4096), image.T),
        "sum": ((numbers, np.zeros(1, np.int32), 2**24), summed, line, [numbers.sum()]),
        "matmul": (matrices, tiled, tiles(1024), a.astype(float) @ b),
        "matmul_naive": (matrices, shapes, plane(1024), a.astype(float) @ b),
        "blur": (
            images,
            shapes,
            plane(4096),
            scipy.ndimage.uniform_filter(image, 3, mode="nearest"),
        ),
        "histogram": ((octets, np.zeros(256, np.int32), 2**24), counted, line, np.bincount(octets)),
    }


def measure(path):
    module, record = gl.load(SOURCE), {}
    for name, (arguments, space, launch, expected) in sweeps().items():
        arguments = [gl.asarray(each) if np.ndim(each) else each for each in arguments]
        sweep = gl.tune(module[name], arguments, space, launch, expected, check=False)
        record[name] = [(trial.config, trial.seconds) for trial in sweep.ranked]
        print(f"{name}: {len(sweep.ranked)} ran, {len(sweep.skipped)} not, best {sweep.best.label}")
    path.write_text(json.dumps(record))


def profiles(name, arguments, launch, configurations):
    """What gl.tune ranks by on the emulator. Here the slow full run that verifies is left out."""
    for config in configurations:
        kernel = gl.load(SOURCE, {key: value for key, value in config.items() if key.isupper()})[
            name
        ]
        yield kernel.profile(*arguments, **launch(**config), gpu="H100")


def compare(path):
    record = json.loads(path.read_text())
    print(f"{'sweep':<17}{'configurations':>15}{'Spearman':>10}{'pick / best':>13}")
    for name, (arguments, _, launch, _) in sweeps().items():
        configurations, measured = zip(*record[name], strict=True)
        estimated = [
            each.estimated_seconds for each in profiles(name, arguments, launch, configurations)
        ]
        correlation = scipy.stats.spearmanr(estimated, measured).statistic
        regret = measured[np.argmin(estimated)] / min(measured)
        print(f"{name:<17}{len(measured):>15}{correlation:>10.2f}{regret:>13.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["measure", "compare"])
    parser.add_argument("times", type=Path)
    options = parser.parse_args()
    with gl.use("gpu" if options.action == "measure" else "emulator"):
        {"measure": measure, "compare": compare}[options.action](options.times)
