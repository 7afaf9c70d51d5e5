"""Finds the accesses with which a thread waits for another, as in `while (*flag == 0) {}`."""

from collections import defaultdict

from gpulab.backends.emulator.flow import BasicBlock, Operation

# Each is decoded as an operation that contributes a value, and a later one that gets the result.
_COLLECTIVES = ("vote", "shfl", "match", "bar", "barrier")
_CONTRIBUTED = "contributed"  # a pseudo-register that links the two


def mark_polls(blocks: list[BasicBlock]) -> None:
    """They are the volatile reads and atomics whose values decide whether a loop goes on."""
    feeding = _backward_slice([block for block in blocks if _ends_a_wait(block)], blocks)
    for block in blocks:
        block.polls = frozenset(
            each.site for each in block.operations if each.site and each.polls and each in feeding
        )


def _ends_a_wait(block: BasicBlock) -> bool:
    if not (block.condition and block.loops and block.loops[-1].polls):
        return False
    if block.can_leave_its_loop:
        return not _stores(block)
    # The first part of `a && b`, or an inner loop that shares its start with the one around it.
    is_test = block.tests or any(each.latch_of for each in block.successors)
    return bool(is_test) and not any(map(_stores, block.loops[-1].body))


def _backward_slice(tests: list[BasicBlock], blocks: list[BasicBlock]) -> set[Operation]:
    """The operations from whose results the tests' conditions come, as far back as memory."""
    predecessors = defaultdict(list)
    for block in blocks:
        for successor in block.successors:
            predecessors[successor].append(block)
    found: set[Operation] = set()
    followed: dict[BasicBlock, set[str]] = defaultdict(set)  # from the end of each block
    stack = [(block, {block.condition}) for block in tests]
    while stack:
        block, needed = stack.pop()
        needed = needed - followed[block]
        followed[block] |= needed
        for operation in reversed(block.operations):
            is_collective = operation.opcode in _COLLECTIVES
            writes = operation.writes or (
                {_CONTRIBUTED} if is_collective and operation.reads else set()
            )
            if needed & writes:
                found.add(operation)
                needed -= writes
                needed |= set() if operation.site else operation.reads
                needed |= {_CONTRIBUTED} if is_collective and operation.writes else set()
        stack += [(each, needed) for each in predecessors[block] if needed]
    return found


def _stores(block: BasicBlock) -> bool:
    return any(each.opcode == "st" for each in block.operations)
