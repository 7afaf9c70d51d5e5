"""Which of two accesses is certain to come first on a GPU ("happens before").

An access is stamped with its thread and the time, which here is a count of accesses. It comes
before a later access if both are by one thread, or if one of these lies between them:

- a barrier of their block;
- a __syncwarp that names both lanes, or a chain of such;
- a fence and an atomic or volatile write on the earlier side, and on the later side an atomic
  whose result is used, or a loop that waits on a volatile. That is how locks and flags work.
  Whether both sides use the same flag is not looked at, so this errs towards silence.
"""

import math

import numpy as np

from gpulab.backends.emulator.events import WARP, Batch, lanes

THREAD_BITS = 10  # a thread's number is (block << THREAD_BITS) + its place in the block
TIME_BITS = 28  # a stamp is (thread's number << TIME_BITS) + time, and 0 means "never"
_THREAD_MASK = (1 << THREAD_BITS) - 1
_WHOLE_WARP = 0xFFFFFFFF


def time_of(stamps: np.ndarray) -> np.ndarray:
    return stamps & (1 << TIME_BITS) - 1


class Ordering:
    """Each of its arrays holds the last time at which something happened."""

    def __init__(self) -> None:
        self.now = 0
        self._published: np.ndarray | None = None  # by block and thread, for the whole grid

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._numbers = np.ravel(batch.block_numbers)  # in rising order, but perhaps with gaps
        self._barrier = np.zeros(batch.blocks, np.int32)
        self._warp_barrier, self._acquired = (
            np.zeros((batch.threads, batch.blocks), np.int32) for _ in range(2)
        )
        self._has_fenced = np.zeros(batch.blocks, bool)
        self._met: np.ndarray | None = None  # by thread, block and other lane; for partial warps

    def barrier(self, mask: np.ndarray) -> None:
        passed = self._batch.broadcast(mask).any(axis=0) if mask is not lanes.ALL else slice(None)
        self._barrier[passed] = self.now
        if self._published is not None:  # what one thread has acquired, its block now has
            self._acquired[:, passed] = self._acquired[:, passed].max(axis=0)

    def warp_barrier(self, mask: np.ndarray, members: np.ndarray) -> None:
        batch = self._batch
        for group in np.unique(lanes.selected(mask, members)[0]).tolist():
            present = batch.broadcast(mask & (members == group))
            if group == _WHOLE_WARP:
                self._warp_barrier[present] = self.now
                continue
            if self._met is None:
                self._met = np.zeros((batch.threads, batch.blocks, WARP), np.int32)
            # Each learns all that the others knew, and meets them.
            starts = np.arange(0, batch.threads, WARP)
            known = np.maximum.reduceat(self._met * present[..., None], starts, axis=0)
            known[..., [lane for lane in range(WARP) if group >> lane & 1]] = self.now
            self._met[present] = known[np.arange(batch.threads) // WARP][present]

    def fence(self, mask: np.ndarray) -> None:
        self._has_fenced |= self._batch.broadcast(mask).any(axis=0)
        if self._published is None:
            blocks = math.prod(self._batch.shape.grid)
            self._published = np.zeros((blocks, self._batch.threads), np.int32)

    def release(self, mask: np.ndarray) -> None:
        """An atomic or volatile write. After a fence, it vouches for what came before."""
        if self._published is None:
            return
        signalling = (self._batch.broadcast(mask) & self._has_fenced).T
        published = self._published[self._numbers]
        by_block = np.where(signalling.any(axis=1), self._barrier, 0)
        vouched = np.where(signalling, self.now, np.maximum(published, by_block[:, None]))
        self._published[self._numbers] = vouched

    def acquire(self, mask: np.ndarray) -> None:
        self._acquired[self._batch.broadcast(mask)] = self.now

    def unordered(self, stamps: np.ndarray, threads: np.ndarray) -> np.ndarray:
        """The positions at which an earlier access might not come before one by `threads` now."""
        suspects = np.flatnonzero((stamps != 0) & (stamps >> TIME_BITS != threads))
        if not len(suspects):
            return suspects
        earlier, later = stamps[suspects] >> TIME_BITS, threads[suspects]
        time = time_of(stamps[suspects])
        place, block = later & _THREAD_MASK, np.searchsorted(self._numbers, later >> THREAD_BITS)
        same_block = (earlier ^ later) >> THREAD_BITS == 0
        same_warp = (earlier ^ later) < WARP

        ordered = same_block & (time <= self._barrier[block])
        ordered |= same_warp & (time <= self._warp_barrier[place, block])
        if self._met is not None:
            ordered |= same_warp & (time <= self._met[place, block, earlier % WARP])
        if self._published is not None:
            is_published = time <= self._published[earlier >> THREAD_BITS, earlier & _THREAD_MASK]
            ordered |= is_published & (time <= self._acquired[place, block])
        return suspects[~ordered]
