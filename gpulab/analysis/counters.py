"""Counts what each line of a kernel asks of a GPU."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from gpulab.analysis import warps
from gpulab.analysis.context import LaunchContext
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator.events import WARP, Access, BasicBlock, Batch, Observer, Region, Site

NAMES = (
    *(
        f"global_{kind}_{what}"
        for kind in ("load", "store")
        for what in ("requests", "sectors", "fewest_sectors")
    ),
    *(
        f"shared_{kind}_{what}"
        for kind in ("load", "store")
        for what in ("requests", "wavefronts", "bank_conflicts")
    ),
    *("global_cache_lines", "global_atomics", "shared_atomics", "atomic_conflicts"),
    *("branches", "divergent_branches", "barriers", "instructions", "flops", "bytes"),
)
_SAMPLE_ABOVE, _SAMPLE_THREADS = 2**16, 2**13


class Counts(NamedTuple):
    lines: dict[Location | None, dict[str, int]]
    blocks_run: int
    input_bytes: int  # the size of the global arrays that were read


def count(context: LaunchContext, sample: bool) -> Counts:
    blocks, threads = math.prod(context.shape.grid), math.prod(context.shape.block)
    chosen = None
    # A block that waits for another would wait for ever if that one were left out.
    can_sample = sample and not context.program.may_wait_for_other_blocks(context.kernel)
    if can_sample and blocks * threads > _SAMPLE_ABOVE:
        # Even steps could fall on one column of a 2D grid. The seed keeps the result repeatable.
        size = _SAMPLE_THREADS // threads
        chosen = sorted(np.random.default_rng(0).choice(blocks, size, replace=False).tolist())
    counter = _Counter()
    context.run(counter, chosen)
    ran = len(chosen) if chosen else blocks
    lines = {
        location: {name: round(int(counts[name]) * blocks / ran) for name in NAMES}
        for location, counts in counter.lines.items()
    }
    return Counts(lines, ran, sum(region.size for region in counter.inputs))


class _Counter(Observer):
    def __init__(self) -> None:
        self.lines: defaultdict[Location | None, Counter[str]] = defaultdict(Counter)
        self.inputs: set[Region] = set()

    def begin(self, batch: Batch) -> None:
        self._batch = batch

    def basic_block(self, block: BasicBlock, mask: np.ndarray) -> None:
        threads, active_warps = _activity(self._batch, mask)
        for operation in block.operations:
            counts = self.lines[operation.location]
            counts["instructions"] += active_warps
            counts["flops"] += operation.flops * threads

    def branch(self, location: Location | None, mask: np.ndarray, taken: np.ndarray) -> None:
        taken, others = np.broadcast_arrays(taken, mask & ~taken)
        (one_way, copies), (other_way, _) = (
            warps.by_warp(self._batch, m, 0) for m in (taken, others)
        )
        ways = np.count_nonzero([one_way.any(axis=1), other_way.any(axis=1)], axis=0)
        counts = self.lines[location]
        counts["branches"] += copies * int(np.count_nonzero(ways))
        counts["divergent_branches"] += copies * int(np.count_nonzero(ways == 2))

    def barrier(self, location: Location | None, mask: np.ndarray) -> None:
        self.lines[location]["barriers"] += _activity(self._batch, mask)[1]

    def access(self, access: Access) -> None:
        site, targets = access.site, access.targets
        if site.verb == "read":
            self.inputs.update(region for region, _, _ in targets if region.space == "global")
        for space in ("global", "shared"):
            addresses = np.full((1, 1), warps.IDLE)
            for region, offsets, mask in targets:
                # The compiler's own tables, such as an array's initial values, are not the user's.
                if region.space == space and not region.symbol.startswith("__const"):
                    addresses = np.where(mask, offsets + int(region), addresses)
            if addresses.max() != warps.IDLE:
                self._batch.charge(40)
                rows, copies = warps.by_warp(self._batch, addresses, warps.IDLE)
                for name, amounts in _costs(rows, space, site).items():
                    self.lines[site.location][name] += copies * int(amounts.sum())


def _costs(addresses: np.ndarray, space: str, site: Site) -> dict[str, np.ndarray]:
    threads = np.count_nonzero(addresses != warps.IDLE, axis=1)
    moved = {"bytes": threads * site.width} if space == "global" else {}
    if site.verb == "atomic update":
        conflicts = threads - warps.distinct(addresses, site.width)
        return {f"{space}_atomics": threads, "atomic_conflicts": conflicts, **moved}
    kind = f"{space}_{'load' if site.verb == 'read' else 'store'}"
    if space == "shared":
        needed, fewest = warps.wavefronts(addresses, site.width, site.verb == "read")
        return {
            f"{kind}_requests": threads > 0,
            f"{kind}_wavefronts": needed,
            f"{kind}_bank_conflicts": needed - fewest,
        }
    wanted = warps.distinct(addresses, site.width) * site.width
    return {
        f"{kind}_requests": threads > 0,
        f"{kind}_sectors": warps.distinct(addresses, warps.SECTOR),
        f"{kind}_fewest_sectors": -(-wanted // warps.SECTOR),
        "global_cache_lines": warps.distinct(addresses, warps.CACHE_LINE),
        **moved,
    }


def _activity(batch: Batch, mask: np.ndarray) -> tuple[int, int]:
    """How many threads are active, and in how many warps."""
    if mask.size == 1:
        return batch.threads * batch.blocks, -(-batch.threads // WARP) * batch.blocks
    rows, copies = warps.by_warp(batch, mask, 0)
    return copies * int(np.count_nonzero(rows)), copies * int(np.count_nonzero(rows.any(axis=1)))
