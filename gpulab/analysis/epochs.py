"""An epoch says who made an access and when, packed into one integer as in FastTrack.

    bits 38 and up: the block     bits 28 to 37: the thread in it     bits 0 to 27: the time

Time is a count of accesses, and the epoch 0 means "never". A thread's number is the upper two
fields together, so two numbers differ in a high bit if the threads are far apart.
Their XOR is below 32 for one warp, and below 1,024 for one block.
"""

import numpy as np

THREAD_BITS = 10
TIME_BITS = 28


def epoch(threads: np.ndarray, time: int) -> np.ndarray:
    return threads << TIME_BITS | time


def time_of(epochs: np.ndarray) -> np.ndarray:
    return epochs & (1 << TIME_BITS) - 1


def thread_of(epochs: np.ndarray) -> np.ndarray:
    return epochs >> TIME_BITS


def block_of(threads: np.ndarray) -> np.ndarray:
    return threads >> THREAD_BITS


def index_in_block(threads: np.ndarray) -> np.ndarray:
    return threads & (1 << THREAD_BITS) - 1


def thread_numbers(block_numbers: np.ndarray, threads: int) -> np.ndarray:
    """By thread and block."""
    return (block_numbers << THREAD_BITS) + np.arange(threads)[:, None]
