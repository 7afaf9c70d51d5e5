"""gpulab's public functions beside the fastest way that PyTorch offers, on shapes from a seed.

    python benchmarks/speed.py [--seed 1] [--count 20] [--cases] [FAMILY ...]

First, several processes compare each result with a float64 reference, which also compiles the
kernels. Then one process times the cases. Speed is the fastest peer's time over ours. A FAMILY is
the start of a name, such as "matmul" or "softmax".
"""

import argparse
import importlib
import multiprocessing
import os
import pkgutil
import statistics
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import peers
import torch

import gpulab as gl
from gpulab.formatting import format_seconds

FAMILIES: dict[str, peers.Family] = {}
for module in pkgutil.iter_modules(peers.__path__):
    FAMILIES |= importlib.import_module(f"peers.{module.name}").FAMILIES

ROUNDS = 5
ROUND_SECONDS = 2e-3  # short work is timed several calls at a time, as it would be used


class Case(NamedTuple):
    family: str
    seed: int
    count: int
    number: int

    def contest(self) -> peers.Contest:
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.set_grad_enabled(False)
        torch.manual_seed(self.number)
        return drawn(self.family, self.seed, self.count)[self.number]()


def drawn(family: str, seed: int, count: int) -> list[Callable[[], peers.Contest]]:
    return list(FAMILIES[family](np.random.default_rng([seed, zlib.crc32(family.encode())]), count))


def complaint(case: Case) -> str:
    """What is wrong with our result, if anything."""
    try:
        contest = case.contest()
        error = contest.error()
    except Exception as failure:
        return f"{case.family} {case.number}: {failure!r}"
    verdict = "" if error <= contest.tolerance else f"{contest.work}: the error is {error:.1e}"
    del contest  # the processes share the GPU's memory
    empty_caches()
    return verdict


def empty_caches() -> None:
    torch.cuda.empty_cache()
    gl.empty_cache()


def seconds(sides: list[Callable[[], object]]) -> list[float]:
    """The median time of a call of each. They take turns, to meet the same clocks."""

    def time(side: Callable[[], object], calls: int) -> float:
        def run() -> None:
            for _ in range(calls):
                side()

        return gl.timeit(run, repeat=1, warmup=0).median / calls

    first = [time(side, 1) for side in sides]
    calls = [max(1, round(ROUND_SECONDS / each)) for each in first]
    rounds = [list(map(time, sides, calls)) for _ in range(ROUNDS if max(first) < 0.02 else 3)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def speeds(cases: list[Case], show: bool) -> Iterator[tuple[float, str]]:
    for case in cases:
        contest = case.contest()
        sides = [contest.ours, *contest.peers.values()]
        for side in 2 * sides:  # loads kernels, makes plans, and lets cuDNN choose
            side()
        ours, *others = seconds(sides)
        theirs, peer = min(zip(others, contest.peers, strict=True))
        if show:
            times = f"{format_seconds(ours):>9} {format_seconds(theirs):>9}"
            print(f"{theirs / ours:5.2f} {times}  {contest.work}; {peer}", flush=True)
        yield theirs / ours, contest.work


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("families", nargs="*", default=[""], help=", ".join(FAMILIES))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=20, help="of shapes drawn for each family")
    parser.add_argument("--cases", action="store_true", help="show each speed, with both times")
    parser.add_argument("--processes", type=int, default=min(8, os.cpu_count() or 1))
    options = parser.parse_args()
    seed, count = options.seed, options.count
    names = [name for start in options.families for name in FAMILIES if name.startswith(start)]
    cases = [
        Case(name, seed, count, number)
        for name in names
        for number in range(len(drawn(name, seed, count)))
    ]
    if not cases:
        parser.error(f"The families are: {', '.join(FAMILIES)}.")

    # The processes must start before this one has touched the GPU.
    with multiprocessing.Pool(options.processes) as pool:
        complaints = dict(zip(cases, pool.map(complaint, cases, chunksize=1), strict=True))
    for each in filter(None, complaints.values()):
        print("WRONG", each, flush=True)

    torch.backends.cudnn.benchmark = True
    rows = ["| Work | Cases | Geometric mean | Worst | Where |", "|---" * 5 + "|"]
    for name in names:
        right = [case for case in cases if case.family == name and not complaints[case]]
        if found := list(speeds(right, options.cases)):
            mean, (worst, where) = statistics.geometric_mean(x for x, _ in found), min(found)
            rows.append(f"| {name} | {len(found)} | {mean:.2f} | {worst:.2f} | {where} |")
            print(rows[-1], file=sys.stderr, flush=True)
        empty_caches()
    print(f"\n{gl.device().name}, PyTorch {torch.__version__}, seed {seed}\n", *rows, sep="\n")
    return any(complaints.values())


if __name__ == "__main__":
    os.environ["GPULAB_DEVICE"] = "gpu"
    sys.exit(main())
