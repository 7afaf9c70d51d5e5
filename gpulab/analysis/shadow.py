"""Shadow memory: for each piece of an array, the accesses that a later one may race with."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.analysis.epochs import THREAD_BITS, epoch, thread_of, time_of
from gpulab.analysis.ordering import Ordering
from gpulab.backends.emulator.events import Site

_CONFLICTS_WITH = {
    "read": ("write", "atomic update"),
    "write": ("write", "read", "atomic update"),
    "atomic update": ("write", "read"),
}


@dataclass
class FlatAccess:
    """One access, as flat arrays over its active threads, in the order of their numbers."""

    site: Site
    time: int
    threads: np.ndarray
    addresses: np.ndarray  # for shared memory, each block's copy follows that of the one before
    values: np.ndarray | None = None  # of a write, with a row of bit patterns for each thread
    changes: np.ndarray | None = None  # which threads write something other than what is there


class Conflict(NamedTuple):
    """The threads at `positions` in an access race with the earlier accesses at `epochs`."""

    positions: np.ndarray
    epochs: np.ndarray
    offset: int  # of the bytes in question, within the access


class Shadow:
    """Two epochs per granule and kind of access: the latest, and one that is concurrent with it.

    The second is that of the most distant thread. What barriers order after those two they order
    after the rest as well, because a barrier that separates an access from a thread of another
    warp separates it from every thread of the block.
    """

    def __init__(self, size: int, ordering: Ordering, sites: list[Site]) -> None:
        self._size = size
        self._ordering = ordering
        self._sites = sites  # by time
        self._granule = 16  # bytes. It shrinks to the narrowest access that is seen.
        self._epochs: dict[str, np.ndarray] = {}
        # For the last few writes in which several threads wrote one granule: who wrote where.
        self._joint_writers: deque[np.ndarray] = deque(maxlen=4)

    def add(self, access: FlatAccess) -> Iterator[Conflict]:
        width, verb = access.site.width, access.site.verb
        if width < self._granule:
            times = self._granule // width
            self._epochs = {kind: each.repeat(times, axis=1) for kind, each in self._epochs.items()}
            self._granule = width
            self._joint_writers.clear()
        if verb not in self._epochs:
            self._epochs[verb] = np.zeros((2, self._size // self._granule), np.int64)
        for offset in range(0, width, self._granule):
            granules = (access.addresses + offset) // self._granule
            for positions, epochs in (
                *self._conflicts_with_earlier(access, granules),
                *self._record(access, granules),
            ):
                if len(positions):
                    yield Conflict(positions, epochs, offset)

    def _conflicts_with_earlier(
        self, access: FlatAccess, granules: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        verb, benign = access.site.verb, None
        for kind in _CONFLICTS_WITH[verb]:
            if kind not in self._epochs:
                continue
            pair = self._epochs[kind].take(granules, axis=1)
            unordered = [self._ordering.unordered(epochs, access.threads) for epochs in pair]
            if kind == "write" and verb != "atomic update" and any(map(len, unordered)):
                benign = self._has_same_value(access, granules, pair, unordered)
            for epochs, positions in zip(pair, unordered, strict=True):
                if benign is not None:
                    positions = positions[~benign[positions]]
                if len(positions) and {kind, verb} == {"read", "atomic update"}:
                    positions = positions[~self._is_compare_and_swap(access, epochs[positions])]
                yield positions, epochs[positions]

    def _has_same_value(
        self,
        access: FlatAccess,
        granules: np.ndarray,
        pair: np.ndarray,
        unordered: list[np.ndarray],
    ) -> np.ndarray:
        """Threads that write one and the same value may do so in any order, and read it back."""
        is_unordered = np.zeros((2, len(granules)), bool)
        is_unordered[0, unordered[0]] = is_unordered[1, unordered[1]] = True
        if access.changes is not None:
            return is_unordered.any(axis=0) & ~access.changes
        follows_a_writer = ~is_unordered.all(axis=0)
        for writers in self._joint_writers:
            follows_a_writer |= np.isin(_keys(granules, access.threads), writers)
        return (pair[1] != 0) & follows_a_writer

    def _is_compare_and_swap(self, access: FlatAccess, epochs: np.ndarray) -> np.ndarray:
        """The plain read that starts a compare-and-swap loop may be stale: the loop corrects it."""
        times, which = np.unique(time_of(epochs), return_inverse=True)
        was_swap = np.array(["cas" in self._sites[time].modifiers for time in times])
        return was_swap[which] | ("cas" in access.site.modifiers)

    def _record(
        self, access: FlatAccess, granules: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Stores the epochs. Yields the threads that write different values to one granule."""
        latest, concurrent = self._epochs[access.site.verb]
        epochs = epoch(access.threads, access.time)
        earlier = [latest[granules], concurrent[granules]]
        # Of several values for one index the last stays, which gives the lowest and highest thread.
        latest[granules[::-1]] = epochs[::-1]
        lowest = latest[granules]
        latest[granules] = epochs
        highest = latest[granules]

        others = np.where(lowest != highest, lowest, 0)
        if access.values is not None and others.any():
            self._joint_writers.append(_keys(granules, access.threads)[others != 0])
            last = np.searchsorted(epochs, highest)
            differing = np.flatnonzero((access.values != access.values[last]).any(axis=1))
            yield differing, highest[differing]
        for old in earlier:
            unordered = self._ordering.unordered(old, thread_of(highest))
            distance = np.where(others[unordered], others[unordered] ^ highest[unordered], 0)
            further = unordered[old[unordered] ^ highest[unordered] > distance]
            others[further] = old[further]
        concurrent[granules] = others


def _keys(granules: np.ndarray, threads: np.ndarray) -> np.ndarray:
    """One integer for each pair."""
    return granules << THREAD_BITS + 16 | threads & (1 << THREAD_BITS + 16) - 1
