"""Atomic updates. Lanes that hit one address take turns, and each sees the result of the last."""

from collections.abc import Callable

import numpy as np

from gpulab.backends.emulator import access, faults, floats
from gpulab.backends.emulator.batch import Frame
from gpulab.backends.emulator.events import Site

Update = Callable[..., np.ndarray]

UPDATES: dict[str, Update] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    # These are spelled with arithmetic, so that they also work, and quickly, on Python's integers.
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: old ^ (old ^ new) * (old == expected),
    "inc": lambda old, limit: (old + 1) * (old < limit),
    "dec": lambda old, limit: (old - 1) ^ ((old - 1) ^ limit) * ((old == 0) | (old > limit)),
}
_HIGH_CONTENTION = 32


def apply(frame: Frame, site: Site, update: Update, operands: list[np.ndarray]) -> np.ndarray:
    """Updates memory, and returns the value that each lane found there."""
    batch = frame.batch
    found = np.zeros((batch.blocks, batch.threads), site.dtype)
    for region, offsets, mask in access.targets(frame, site):
        if region.space == "local":
            what = "Atomic update of a thread's own variable"
            hint = "It needs global or shared memory."
            raise faults.fault(batch, "out-of-bounds", mask, site.location, what, hint)
        index = region.index(offsets, site.dtype.itemsize)
        active = batch.broadcast(mask).T  # block by block, as a reader would expect
        cells, *values = (batch.broadcast(each).T[active] for each in (index, *operands))
        memory = region.bytes.view(site.dtype)
        if site.dtype.kind == "f":
            found[active] = _add_floats(memory, cells, values[0], region.space)
        else:
            found[active] = _apply_in_order(memory, cells, update, values)
    return np.ascontiguousarray(found.T)


def _add_floats(
    memory: np.ndarray, cells: np.ndarray, values: np.ndarray, space: str
) -> np.ndarray:
    """In global memory, and only there, a GPU flushes subnormal floats to zero."""
    flushes = space == "global" and memory.dtype == np.float32
    values = floats.flush(values) if flushes else values
    before = memory[cells]
    found = _apply_in_order(memory, cells, np.add, [values])
    if flushes and (floats.is_subnormal(found) | floats.is_subnormal(memory[cells])).any():
        memory[cells] = before  # this is rare, so it is tried the quick way first
        found = _apply_in_order(memory, cells, floats.flushing(np.add, memory.dtype), [values])
    after = memory[cells]
    if floats.has_nan(after):
        memory[cells] = floats.replace_nans(after, [found, values])
    return found


def _apply_in_order(
    memory: np.ndarray, cells: np.ndarray, update: Update, operands: list[np.ndarray]
) -> np.ndarray:
    found = np.empty(len(cells), memory.dtype)
    order = np.argsort(cells, kind="stable")
    _, starts, lengths = np.unique(cells[order], return_index=True, return_counts=True)

    # A much contended address is done in one go. The others advance together, lane by lane.
    is_long = lengths > _HIGH_CONTENTION
    for start, length in zip(starts[is_long], lengths[is_long], strict=True):
        queue = order[start : start + length]
        cell = cells[queue[0]]
        history = _history(memory[cell], update, [each[queue] for each in operands])
        found[queue], memory[cell] = history[:-1], history[-1]
    starts, lengths = starts[~is_long], lengths[~is_long]
    for turn in range(lengths.max(initial=0)):
        served = order[starts[lengths > turn] + turn]
        found[served] = memory[cells[served]]
        memory[cells[served]] = update(found[served], *(each[served] for each in operands))
    return found


def _history(first: np.generic, update: Update, operands: list[np.ndarray]) -> np.ndarray:
    """The value of one cell at the start and after each update."""
    if isinstance(update, np.ufunc):
        return update.accumulate(np.concatenate([[first], operands[0]]), dtype=first.dtype)
    is_float = first.dtype.kind == "f"  # whose rounding Python's own numbers would change
    history = [first if is_float else first.item()]
    for values in zip(*(each if is_float else each.tolist() for each in operands), strict=True):
        history.append(update(history[-1], *values))
    return np.array(history, first.dtype)
