"""gpulab's public functions beside PyTorch, cuBLAS and cuDNN, on a GPU.

    python benchmarks/speed.py [--scale 10] [FAMILY ...]

Each result is first compared with a float64 reference. Speed is the peer's median time over ours,
followed by the range of that ratio over the pairs of runs. The roofline bound is the time that the
arithmetic or the bytes alone would take, whichever is longer.
"""

import argparse
import importlib
import pkgutil
import statistics
import sys

import peers
import torch

import gpulab as gl
from gpulab.core.device import current_backend
from gpulab.formatting import format_bytes, format_seconds

FAMILIES = [each.name for each in pkgutil.iter_modules(peers.__path__)]
TENSOR_CORE_GAIN = {(9, 0): 16, (8, 0): 16, (8, 9): 2, (7, 5): 8}  # over the float32 units


def seconds(contest: peers.Contest) -> tuple[list[float], list[float]]:
    """Our times and the peer's. They take turns, to meet the same clocks and temperature."""
    sides = contest.ours, contest.theirs
    # Short work is timed several calls at a time, as it would be used.
    slower = max(gl.timeit(side, repeat=2, warmup=1).median for side in sides)
    calls, repeat = max(1, min(100, int(5e-3 / slower))), 3 if slower < 0.02 else 1

    def time(side) -> float:
        def run() -> None:
            for _ in range(calls):
                side()

        return gl.timeit(run, repeat=repeat, warmup=0).median / calls

    ours, theirs = zip(*([time(side) for side in sides] for _ in range(7)), strict=True)
    return list(ours), list(theirs)


def roofline_seconds(contest: peers.Contest) -> float:
    hardware = current_backend().hardware
    gain = TENSOR_CORE_GAIN.get(gl.device().compute_capability, 1) if contest.on_tensor_cores else 1
    return max(contest.flops / (gain * hardware.peak_flops), contest.nbytes / hardware.bandwidth)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("families", nargs="*", help=", ".join(FAMILIES))
    parser.add_argument("--scale", type=int, default=1)
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)

    print(f"{gl.device().name}, PyTorch {torch.__version__}\n")
    print("| Work | Peer | Ours | Peer's | Speed | Range | Over roofline | Extra memory | Error |")
    print("|---" * 9 + "|")
    wrong = 0
    for family in options.families or FAMILIES:
        torch.manual_seed(0)
        for contest in importlib.import_module(f"peers.{family}").contests(options.scale):
            if not contest.error <= contest.tolerance:
                print(f"| {contest.work} | WRONG: the error is {contest.error:.1e} |")
                wrong += 1
                continue
            with gl.track_memory() as use:
                contest.ours()
            times, least = seconds(contest), roofline_seconds(contest)
            ours, theirs = map(statistics.median, times)
            speeds = [peer / own for own, peer in zip(*times, strict=True)]
            cells = [contest.work, contest.peer, format_seconds(ours), format_seconds(theirs)]
            cells += [f"{theirs / ours:.2f}", f"{min(speeds):.2f} to {max(speeds):.2f}"]
            cells += [f"{ours / least:.1f}" if least else ""]
            cells += [format_bytes(use.peak), f"{contest.error:.0e}"]
            print(f"| {' | '.join(cells)} |", flush=True)
        torch.cuda.empty_cache()
    return wrong


if __name__ == "__main__":
    with gl.use("gpu"):
        sys.exit(main())
