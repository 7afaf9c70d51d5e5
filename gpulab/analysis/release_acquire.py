"""Release-acquire ordering, which is how locks, flags and counters synchronise threads.

A fence makes visible what the thread has done, and what barriers have ordered before that. An
atomic or a volatile write then releases those accesses at its address. A thread acquires them from
that same address, with an atomic whose result it uses, or with a loop that waits on a volatile. It
passes them on in its own releases, and at barriers.
"""

import math
from collections import defaultdict

import numpy as np

from gpulab.analysis.epochs import block_of, thread_numbers, thread_of, time_of
from gpulab.analysis.releases import EMPTY, ReleaseGraph
from gpulab.backends.emulator.events import Batch, Region, Target

_NOWHERE = -1


class ReleaseAcquire:
    """Its arrays are by block and then thread, which is the order in which atomics take effect."""

    def __init__(self, batch: Batch) -> None:
        self._graph = ReleaseGraph()
        self._released: defaultdict[Region, dict[int, int]] = defaultdict(dict)  # by address
        self._overwritten: set[Region] = set()  # by a volatile write, which drops earlier releases
        # For each block of the grid, the times of its last fences of device and of block scope.
        self._last_fence = np.zeros((2, math.prod(batch.shape.grid)), np.int32)
        self.begin(batch)

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._threads = thread_numbers(batch.block_numbers, batch.threads).T
        self._visible = np.full(self._threads.shape, EMPTY)  # the accesses visible to each thread
        # The times that a thread's last fence covers for itself, its warp and its block. They
        # become a node only when needed, since most threads that pass a fence release nothing.
        self._fenced = np.zeros((3, *self._threads.shape), np.int32)
        # The address at which it has released its whole set. Polling there again adds nothing.
        self._last_released_at = np.full(self._threads.shape, _NOWHERE)
        self._polled = np.full(self._threads.shape, EMPTY)  # what its last volatile read acquired
        for region in [each for each in self._released if each.space == "shared"]:
            del self._released[region]
            self._overwritten.discard(region)

    def fence(
        self, mask: np.ndarray, is_for_block: bool, now: int, warp: np.ndarray, block: np.ndarray
    ) -> None:
        """`warp` and `block` are the times of each thread's last barrier of either kind."""
        active = self._by_block(mask)
        self._last_fence[int(is_for_block), self._batch.block_numbers[active.any(axis=1)]] = now
        for fenced, times in zip(self._fenced, (np.array(now), warp, block), strict=True):
            np.copyto(fenced, self._by_block(times), where=active)
        self._last_released_at[active] = _NOWHERE

    def barrier(self, mask: np.ndarray, now: int) -> None:
        # Where all threads of a block have passed one fence, thread 0's node stands for all.
        own, _, block = self._fenced
        earliest = (own * self._by_block(mask)).min(axis=1, keepdims=True)
        np.maximum(block, earliest, out=block)
        own[:, 1:][own[:, 1:] == earliest] = 0
        self.share(mask, np.arange(self._batch.blocks)[None, :], now)

    def share(self, mask: np.ndarray, groups: np.ndarray, now: int) -> None:
        """Gives each thread in the mask the union of the visible sets of its group."""
        active = self._by_block(mask)
        self._add_fenced(active, now)
        own_groups, visible = self._by_block(groups)[active], self._visible[active]
        if not ((visible[1:] != visible[:-1]) & (own_groups[1:] == own_groups[:-1])).any():
            return
        pairs = np.unique(own_groups << 32 | visible)
        unions = self._graph.accumulate(now, pairs & 0xFFFFFFFF, pairs >> 32, EMPTY)
        last = np.searchsorted(pairs >> 32, own_groups, "right") - 1
        is_nonempty = pairs[last] & 0xFFFFFFFF != EMPTY
        self._visible[active] = np.where(is_nonempty, unions[last], EMPTY)
        self._last_released_at[active] = _NOWHERE

    def atomic(self, target: Target, now: int, is_result_used: bool) -> None:
        """Adds to what was released at its address, and acquires what was there before."""
        active, released = self._by_block(target.mask), self._released[target.region]
        self._add_fenced(active, now)
        addresses = self._addresses(target)
        order = np.argsort(addresses, kind="stable")
        in_order = tuple(each[order] for each in np.nonzero(active))
        addresses, visible = addresses[order], self._visible[in_order]
        seen = _look_up(released, addresses)

        global_addresses = addresses + int(target.region)
        releases = np.flatnonzero(
            (visible != EMPTY) & (self._last_released_at[in_order] != global_addresses)
        )
        if len(releases):
            there, threads = addresses[releases], self._threads[in_order][releases]
            nodes = self._graph.accumulate(
                now, visible[releases], there, seen[releases], thread=threads, access_time=now
            )
            released.update(zip(there.tolist(), nodes.tolist(), strict=True))
            latest = np.searchsorted(releases, np.arange(len(addresses)), "right") - 1
            seen = np.where((latest >= 0) & (there[latest] == addresses), nodes[latest], seen)
        self._last_released_at[in_order] = global_addresses
        if is_result_used and target.region in self._overwritten:
            self._visible[in_order] = self._graph.union(now, visible, seen)
        elif is_result_used:
            self._visible[in_order] = seen  # which holds the thread's own release

    def write(self, target: Target, now: int) -> None:
        """A volatile write replaces what was released at its address."""
        active = self._by_block(target.mask)
        self._add_fenced(active, now)
        visible, threads = self._visible[active], self._threads[active]
        is_nonempty = visible != EMPTY
        visible[is_nonempty] = self._graph.add(
            now, visible[is_nonempty], thread=threads[is_nonempty], access_time=now
        )
        addresses = self._addresses(target)
        self._released[target.region].update(zip(addresses.tolist(), visible.tolist(), strict=True))
        self._overwritten.add(target.region)

    def poll(self, target: Target, now: int) -> None:
        """The volatile read in the test of a waiting loop."""
        active = self._by_block(target.mask)
        seen = _look_up(self._released[target.region], self._addresses(target))
        acquired = np.where(seen == self._polled[active], EMPTY, seen)
        if acquired.any():
            self._polled[active] = seen
            self._visible[active] = self._graph.union(now, self._visible[active], acquired)
            self._last_released_at[active] = _NOWHERE

    def has_acquired(
        self, blocks: np.ndarray, threads: np.ndarray, epochs: np.ndarray, exhaustive: bool
    ) -> np.ndarray:
        """Whether each of these threads of the batch has acquired the access in `epochs`."""
        visible = self._visible[blocks, threads]
        writers, times = block_of(thread_of(epochs)), time_of(epochs)
        for_device, for_block = self._last_fence[:, writers]
        is_within_block = (for_device < times) & (times <= for_block)
        found = (visible != EMPTY) & (
            ~is_within_block | (writers == self._batch.block_numbers[blocks])
        )
        if found.any():
            found[found] = self._graph.contains(visible[found], epochs[found], exhaustive)
        return found

    def _add_fenced(self, active: np.ndarray, now: int) -> None:
        pending = active & (self._fenced[0] > 0)
        own, warp, block = self._fenced[:, pending]
        self._visible[pending] = self._graph.add(
            now,
            self._visible[pending],
            thread=self._threads[pending],
            thread_time=own,
            warp_time=warp,
            block_time=block,
        )
        self._fenced[0, pending] = 0

    def _addresses(self, target: Target) -> np.ndarray:
        """Of the active threads. In shared memory, each block's copy follows the one before."""
        region, offsets, mask = target
        if region.space == "shared":
            offsets = offsets + region.size * np.arange(self._batch.blocks)
        return self._by_block(offsets)[self._by_block(mask)]

    def _by_block(self, values: np.ndarray) -> np.ndarray:
        return self._batch.broadcast(values).T


def _look_up(released: dict[int, int], addresses: np.ndarray) -> np.ndarray:
    distinct, which = np.unique(addresses, return_inverse=True)
    return np.array([released.get(each, EMPTY) for each in distinct.tolist()], np.int64)[which]
