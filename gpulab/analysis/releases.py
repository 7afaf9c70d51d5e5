"""The accesses that fences have made visible, as sets that threads hand to each other.

A set is a node in a graph. It holds the accesses that the node itself names, and all those of its
two parents. A union so costs one node, where vector clocks would cost an entry for every thread.
"""

import numpy as np

from gpulab.analysis.epochs import block_of, thread_of, time_of
from gpulab.backends.emulator.events import WARP

EMPTY = 0  # the node of the empty set

_NODE = np.dtype(
    [
        ("created", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        # It names what this thread, its warp and its block did up to these three times,
        ("thread", np.int64),
        ("thread_time", np.int32),
        ("warp_time", np.int32),
        ("block_time", np.int32),
        ("access_time", np.int32),  # and the one access that the thread made at this time
    ]
)
_EPOCHS_AT_ONCE = 4096  # in a query, each node has a bit for each


class ReleaseGraph:
    def __init__(self) -> None:
        self._nodes = np.zeros(1024, _NODE)
        self._count = 1

    def add(self, now: int, left: np.ndarray, **fields: np.ndarray | int) -> np.ndarray:
        """A new node for each of `left`. They are numbered in a row."""
        start, self._count = self._count, self._count + len(left)
        if self._count > len(self._nodes):
            self._nodes = np.concatenate([self._nodes, np.zeros(self._count, _NODE)])
        for name, values in {"created": now, "left": left, **fields}.items():
            self._nodes[name][start : self._count] = values
        return np.arange(start, self._count)

    def accumulate(
        self,
        now: int,
        sets: np.ndarray,
        groups: np.ndarray,
        initial: np.ndarray | int,
        **fields: np.ndarray | int,
    ) -> np.ndarray:
        """The union of each set with those before it in its group. `groups` are sorted."""
        previous = self._count - 1 + np.arange(len(sets))
        is_first = np.diff(groups, prepend=-1) != 0
        return self.add(now, sets, right=np.where(is_first, initial, previous), **fields)

    def union(self, now: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        result = np.maximum(first, second)
        differ = (first != second) & (first != EMPTY) & (second != EMPTY)
        pairs, which = np.unique(first[differ] << 32 | second[differ], return_inverse=True)
        result[differ] = self.add(now, pairs >> 32, right=pairs & 0xFFFFFFFF)[which]
        return result

    def contains(self, sets: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        """Whether each set holds the access with the epoch beside it."""
        found = np.zeros(len(sets), bool)
        distinct, ranks = np.unique(epochs, return_inverse=True)
        for start in range(0, len(distinct), _EPOCHS_AT_ONCE):
            asked = np.flatnonzero((ranks >= start) & (ranks < start + _EPOCHS_AT_ONCE))
            bits = self._as_bits(sets[asked], distinct[start : start + _EPOCHS_AT_ONCE])
            questions = zip(sets[asked].tolist(), (ranks[asked] - start).tolist(), strict=True)
            found[asked] = [bits.get(node, 0) >> rank & 1 for node, rank in questions]
        return found

    def _as_bits(self, sets: np.ndarray, epochs: np.ndarray) -> dict[int, int]:
        """For each set, an integer with a bit for each of the sorted `epochs` that it holds."""
        numbers = self._ancestors(sets, since=int(time_of(epochs).min()))
        nodes = self._nodes[numbers]
        bits = dict(zip(numbers, _named_by(nodes, epochs), strict=True))
        parents = zip(numbers, nodes["left"].tolist(), nodes["right"].tolist(), strict=True)
        for node, left, right in parents:
            bits[node] |= bits.get(left, 0) | bits.get(right, 0)
        return bits

    def _ancestors(self, sets: np.ndarray, since: int) -> list[int]:
        """Parents first. A node from before the time `since` cannot hold a later access."""
        created, left, right = (self._nodes[name] for name in ("created", "left", "right"))
        seen, stack = set(), np.unique(sets).tolist()
        while stack:
            node = stack.pop()
            if node not in seen and created.item(node) >= since:
                seen.add(node)
                stack += (left.item(node), right.item(node))
        return sorted(seen)


def _named_by(nodes: np.ndarray, epochs: np.ndarray) -> list[int]:
    """For each node, the bits of those of the sorted `epochs` that it names itself."""
    threads, times = thread_of(epochs), time_of(epochs)
    starts, stops = (
        np.searchsorted(block_of(threads), block_of(nodes["thread"]), side)
        for side in ("left", "right")
    )
    named = [0] * len(nodes)
    names_any = (nodes["thread_time"] > 0) | (nodes["access_time"] > 0)
    for index in np.flatnonzero(names_any & (stops > starts)).tolist():
        *_, thread, thread_time, warp_time, block_time, access_time = nodes[index].item()
        in_block = slice(int(starts[index]), int(stops[index]))
        apart, time = threads[in_block] ^ thread, times[in_block]
        is_named = (time <= block_time) | (apart < WARP) & (time <= warp_time)
        is_named |= (apart == 0) & ((time <= thread_time) | (time == access_time))
        bits = np.packbits(is_named, bitorder="little").tobytes()
        named[index] = int.from_bytes(bits, "little") << in_block.start
    return named
