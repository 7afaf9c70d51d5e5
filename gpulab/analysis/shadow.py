"""For each piece of an array, the few earlier accesses that a later one could race with."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpulab.analysis.ordering import THREAD_BITS, TIME_BITS, Ordering, time_of
from gpulab.backends.emulator.events import Site

_CONFLICTS = {
    "read": ("write", "atomic update"),
    "write": ("write", "read", "atomic update"),
    "atomic update": ("write", "read"),
}


@dataclass
class Touch:
    """One access, as flat arrays over its active threads, in the order of their numbers."""

    site: Site
    time: int
    threads: np.ndarray
    addresses: np.ndarray  # for shared memory, each block's copy follows that of the one before
    values: np.ndarray | None = None  # of a write, with a row of bit patterns for each thread
    changes: np.ndarray | None = None  # which threads write something other than what is there


class Clash(NamedTuple):
    """The threads at `positions` in a touch race with the accesses that left `stamps`."""

    positions: np.ndarray
    stamps: np.ndarray
    offset: int  # of the contested bytes within the access


class Shadow:
    """Two stamps per cell and kind of access: the latest, and its most distant unordered rival.

    Whatever is ordered after those two is ordered after the rest as well, because a barrier that
    separates it from a thread of another warp separates it from every thread of the block.
    """

    def __init__(self, size: int, ordering: Ordering, sites: list[Site]) -> None:
        self._size = size
        self._ordering = ordering
        self._sites = sites  # by time
        self._cell = 16  # bytes. It shrinks to the narrowest access that is seen.
        self._stamps: dict[str, np.ndarray] = {}
        self._chorus: deque[np.ndarray] = deque(maxlen=4)  # who lately wrote one value together

    def add(self, touch: Touch) -> Iterator[Clash]:
        width, verb = touch.site.width, touch.site.verb
        if width < self._cell:
            times = self._cell // width
            self._stamps = {kind: each.repeat(times, axis=1) for kind, each in self._stamps.items()}
            self._cell = width
            self._chorus.clear()
        if verb not in self._stamps:
            self._stamps[verb] = np.zeros((2, self._size // self._cell), np.int64)
        for offset in range(0, width, self._cell):
            cells = (touch.addresses + offset) // self._cell
            for positions, stamps in (
                *self._with_earlier(touch, cells),
                *self._record(touch, cells),
            ):
                if len(positions):
                    yield Clash(positions, stamps, offset)

    def _with_earlier(
        self, touch: Touch, cells: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        excused = None
        for kind in _CONFLICTS[touch.site.verb]:
            if kind not in self._stamps:
                continue
            pair = self._stamps[kind].take(cells, axis=1)
            unordered = [self._ordering.unordered(stamps, touch.threads) for stamps in pair]
            if kind == "write" and touch.site.verb != "atomic update" and any(map(len, unordered)):
                excused = self._same_value(touch, cells, pair, unordered)
            for stamps, positions in zip(pair, unordered, strict=True):
                if excused is not None:
                    positions = positions[~excused[positions]]
                if len(positions) and {kind, touch.site.verb} == {"read", "atomic update"}:
                    positions = positions[~self._seeds_a_swap(touch, stamps[positions])]
                yield positions, stamps[positions]

    def _same_value(
        self, touch: Touch, cells: np.ndarray, pair: np.ndarray, unordered: list[np.ndarray]
    ) -> np.ndarray:
        """Threads that write one and the same value may do so in any order, and read it back."""
        doubts = np.zeros((2, len(cells)), bool)
        doubts[0, unordered[0]] = doubts[1, unordered[1]] = True
        if touch.changes is not None:
            return doubts.any(axis=0) & ~touch.changes
        has_seen_one = (pair[1] != 0) & ~doubts.all(axis=0)
        for writers in self._chorus:
            has_seen_one |= (pair[1] != 0) & np.isin(_keys(cells, touch.threads), writers)
        return has_seen_one

    def _seeds_a_swap(self, touch: Touch, stamps: np.ndarray) -> np.ndarray:
        """The plain read that starts a compare-and-swap loop may be stale: the loop corrects it."""
        times, which = np.unique(time_of(stamps), return_inverse=True)
        was_swap = np.array(["cas" in self._sites[time].modifiers for time in times])
        return was_swap[which] | ("cas" in touch.site.modifiers)

    def _record(self, touch: Touch, cells: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Stamps the cells. Yields the threads that wrote different values to one cell at once."""
        latest, rival = self._stamps[touch.site.verb]
        stamps = touch.threads << TIME_BITS | touch.time
        earlier = [latest[cells], rival[cells]]
        # Of several values for one cell the last stays, which gives its lowest and highest thread.
        latest[cells[::-1]] = stamps[::-1]
        lowest = latest[cells]
        latest[cells] = stamps
        highest = latest[cells]

        rivals = np.where(lowest != highest, lowest, 0)
        if touch.values is not None and rivals.any():
            self._chorus.append(_keys(cells, touch.threads)[rivals != 0])
            winners = np.searchsorted(stamps, highest)
            losers = np.flatnonzero((touch.values != touch.values[winners]).any(axis=1))
            yield losers, highest[losers]
        for old in earlier:
            open_ = self._ordering.unordered(old, highest >> TIME_BITS)
            distance = np.where(rivals[open_], rivals[open_] ^ highest[open_], 0)
            further = open_[old[open_] ^ highest[open_] > distance]
            rivals[further] = old[further]
        rival[cells] = rivals


def _keys(cells: np.ndarray, threads: np.ndarray) -> np.ndarray:
    return cells << THREAD_BITS + 16 | threads & (1 << THREAD_BITS + 16) - 1
