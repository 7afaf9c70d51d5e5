"""The accesses that fences have made visible, as sets that threads hand to each other.

A set is a node in a graph. It holds the accesses that the node itself covers, and all those of its
two parents. So a union costs one node, where vector clocks would cost an entry for every thread.
"""

import functools
import operator

import numpy as np

from gpulab.analysis.epochs import block_of, thread_of, time_of
from gpulab.backends.emulator.events import WARP

EMPTY = 0  # the node of the empty set

_NODE = np.dtype(
    [
        ("created", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        # It covers what this thread, its warp and its block did up to these three times,
        ("thread", np.int64),
        ("thread_time", np.int32),
        ("warp_time", np.int32),
        ("block_time", np.int32),
        ("access_time", np.int32),  # and the one access that the thread made at this time
    ]
)
_SHALLOW_DEPTH = 5  # generations of parents
_EPOCHS_PER_SEARCH = 4096  # in a search, each node has a bit for each


class ReleaseGraph:
    def __init__(self) -> None:
        self._nodes = np.zeros(1024, _NODE)
        self._count = 1
        # The set that was last queried alone, a time, and its ancestors since that time.
        self._last_query = EMPTY, 0, self._nodes[:0]

    def add(self, now: int, left: np.ndarray, **fields: np.ndarray | int) -> np.ndarray:
        """A new node for each of `left`. Their numbers are consecutive."""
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

    def contains(self, sets: np.ndarray, epochs: np.ndarray, exhaustive: bool) -> np.ndarray:
        """Whether each set holds the access with the corresponding epoch.

        Most are found a few nodes away. Unless `exhaustive`, the others count as absent.
        """
        found = np.zeros(len(sets), bool)
        queries, numbers = np.arange(len(sets)), sets
        for _ in range(_SHALLOW_DEPTH):
            nodes = self._nodes[numbers]
            found[queries[_covers(nodes, epochs[queries])]] = True
            goes_on = ~found[queries] & (nodes["created"] >= time_of(epochs[queries]))
            queries = np.tile(queries[goes_on], 2)
            numbers = np.concatenate([nodes["left"][goes_on], nodes["right"][goes_on]])
            if not len(queries):
                return found
        if exhaustive:
            rest = np.unique(queries)
            found[rest] = self._search(sets[rest], epochs[rest])
        return found

    def _search(self, sets: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        found = np.zeros(len(sets), bool)
        distinct, ranks = np.unique(epochs, return_inverse=True)
        for start in range(0, len(distinct), _EPOCHS_PER_SEARCH):
            queries = np.flatnonzero((ranks >= start) & (ranks < start + _EPOCHS_PER_SEARCH))
            bits = self._as_bits(sets[queries], distinct[start : start + _EPOCHS_PER_SEARCH])
            pairs = zip(sets[queries].tolist(), (ranks[queries] - start).tolist(), strict=True)
            found[queries] = [bits.get(node, 0) >> rank & 1 for node, rank in pairs]
        return found

    def _as_bits(self, sets: np.ndarray, epochs: np.ndarray) -> dict[int, int]:
        """For each set, an integer with a bit for each of the sorted `epochs` that it holds."""
        since = int(time_of(epochs).min())
        if (sets == sets[0]).all():
            nodes = self._nodes_in(int(sets[0]), since)
            return {
                int(sets[0]): functools.reduce(operator.or_, _covered_by(nodes, epochs).values(), 0)
            }
        numbers = self._ancestors(sets, since)
        nodes = self._nodes[numbers]
        bits = {numbers[index]: covered for index, covered in _covered_by(nodes, epochs).items()}
        parents = zip(numbers, nodes["left"].tolist(), nodes["right"].tolist(), strict=True)
        for node, left, right in parents:
            bits[node] = bits.get(node, 0) | bits.get(left, 0) | bits.get(right, 0)
        return bits

    def _nodes_in(self, node: int, since: int) -> np.ndarray:
        """A block that sums the results of all others queries one set again and again."""
        last, last_since, nodes = self._last_query
        if node != last or since < last_since:
            since = 1 if node == last else since
            nodes = self._nodes[self._ancestors(np.array([node]), since)]
            self._last_query = node, since, nodes
        return nodes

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


def _covers(nodes: np.ndarray, epochs: np.ndarray) -> np.ndarray:
    """Whether each node itself covers the corresponding access."""
    apart, time = thread_of(epochs) ^ nodes["thread"], time_of(epochs)
    return (
        (block_of(apart) == 0) & (time <= nodes["block_time"])
        | (apart < WARP) & (time <= nodes["warp_time"])
        | (apart == 0) & ((time <= nodes["thread_time"]) | (time == nodes["access_time"]))
    )


def _covered_by(nodes: np.ndarray, epochs: np.ndarray) -> dict[int, int]:
    """By a node's index, the bits of those of the sorted `epochs` that it covers itself."""
    blocks, starts, counts = np.unique(
        block_of(thread_of(epochs)), return_index=True, return_counts=True
    )
    covers_any = (nodes["thread_time"] > 0) | (nodes["access_time"] > 0)
    node_blocks = np.where(covers_any, block_of(nodes["thread"]), -1)
    covered = {}
    for block, start, count in zip(blocks.tolist(), starts.tolist(), counts.tolist(), strict=True):
        indices = np.flatnonzero(node_blocks == block)
        is_covered = _covers(nodes[indices, None], epochs[start : start + count])
        rows = is_covered.any(axis=1)
        packed = np.packbits(is_covered[rows], axis=1, bitorder="little")
        for index, bits in zip(indices[rows].tolist(), packed, strict=True):
            covered[index] = int.from_bytes(bits, "little") << start
    return covered
