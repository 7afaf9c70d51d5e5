"""Values and masks for a whole batch of threads.

Each is an array of shape (threads or 1, blocks or 1). An axis of length 1 says that the value is
the same along it, so what is the same in every block is computed only once. Such arrays are never
changed in place, and registers may share them.
"""

import numpy as np

WARP = 32
Lane = tuple[int, int]  # a position in such an array: a thread, and its block within the batch
ALL = np.ones((1, 1), bool)  # the mask of every thread; recognised by identity


def uniform(value: int | float, dtype: type | np.dtype) -> np.ndarray:
    return np.full((1, 1), value, dtype)


def union(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both = first | second
    return ALL if both.all() else both


def blend(mask: np.ndarray, chosen: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`chosen` where the mask is set and `other` elsewhere, bit for bit."""
    return chosen if mask is ALL else np.where(mask, chosen, other.view(chosen.dtype))


def first_of(mask: np.ndarray) -> Lane:
    """The thread and block of the first lane that is set, in the first block that has one."""
    block, thread = divmod(int(mask.T.argmax()), mask.shape[0])
    return thread, block


def at(values: np.ndarray, lane: Lane) -> int:
    thread, block = lane
    return int(values[thread % values.shape[0], block % values.shape[1]])


def selected(mask: np.ndarray, *arrays: np.ndarray) -> list[np.ndarray]:
    """The values of the lanes that are set, as flat arrays of one length."""
    wide_mask, *wide = np.broadcast_arrays(mask, *arrays)
    return [each.ravel() if mask is ALL else each[wide_mask] for each in wide]


def ballot(votes: np.ndarray, threads: int) -> np.ndarray:
    """For each thread, the votes of its warp as the bits of a word."""
    thread = np.arange(threads, dtype=np.uint32)
    bits = votes.astype(np.uint32) << (thread % WARP)[:, None]
    return np.bitwise_or.reduceat(bits, thread[::WARP], axis=0)[thread // WARP]
