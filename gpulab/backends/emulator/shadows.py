"""Which bits of a register or of memory have no defined value, and where that began."""

from typing import NamedTuple

import numpy as np

from gpulab.backends.emulator import lanes
from gpulab.backends.emulator.regions import ReplicatedRegion

# An origin is (declaration << 40) + (offset within the variable << 20) + the line that first used
# it. Declarations and lines are numbered from 1, so 0 means none.
DECLARATION_SHIFT, OFFSET_SHIFT = 40, 20
FIELD_MASK = (1 << OFFSET_SHIFT) - 1
_WORD = 4  # bytes of memory that share an origin


class Shadow(NamedTuple):
    """What is undefined in a value, for each lane."""

    bits: np.ndarray  # uint64
    origins: np.ndarray  # int64


DEFINED = Shadow(lanes.uniform(0, np.uint64), lanes.uniform(0, np.int64))


class ShadowMemory:
    """The shadow of a variable in shared or local memory. It starts out wholly defined."""

    def __init__(self, region: ReplicatedRegion) -> None:
        self.bits = _zeros(region, region.size)
        self._origins: ReplicatedRegion | None = None  # of undefined values that were stored here
        self._declaration = 0
        self._is_defined = True  # everywhere, which makes an access free
        self._accesses = 0
        self.expired = ~lanes.ALL  # the threads in which the variable's life has ended

    def declare(self, is_member: np.ndarray, declaration: int, mask: np.ndarray) -> None:
        """All its bytes become undefined, but for padding, which nobody need ever write."""
        self.bits.fill(is_member * np.uint8(0xFF), mask)
        self._declaration, self._origins, self._is_defined = declaration, None, False
        self.expired = ~lanes.ALL if mask is lanes.ALL else self.expired & ~mask

    def load(self, offsets: np.ndarray, width: int, mask: np.ndarray) -> Shadow | None:
        if self._is_defined:
            return None
        bits = self.bits.load(offsets, np.dtype(f"u{width}"))
        if not (mask & (bits != 0)).any():
            self._accesses += 1
            if self._accesses * _WORD * 4 >= self.bits.size:  # so that looking costs little
                self._is_defined, self._accesses = not self.bits.bytes.any(), 0
            return None
        bits = bits.astype(np.uint64)
        first = offsets + np.bitwise_count(~bits & bits - 1) % 64 // 8  # undefined byte
        origins = (self._declaration << DECLARATION_SHIFT) + (first << OFFSET_SHIFT)
        if self._origins:
            stored = self._origins.load(first // _WORD * 8, np.dtype(np.int64))
            origins = np.where(stored != 0, stored, origins)
        return Shadow(bits, origins)

    def store(
        self, offsets: np.ndarray, width: int, value: Shadow | None, mask: np.ndarray
    ) -> None:
        if value:
            self._is_defined = False
            self._origins = self._origins or _zeros(self.bits, 2 * self.bits.size + 8)
            for word in range(0, width, _WORD):
                place = (offsets + word) // _WORD * 8
                self._origins.store(place, value.origins, mask & (value.bits != 0))
        if not self._is_defined:
            self.bits.store(offsets, (value or DEFINED).bits.astype(f"u{width}"), mask)


def _zeros(like: ReplicatedRegion, size: int) -> ReplicatedRegion:
    return ReplicatedRegion(like.number, like.space, size, like.symbol, like.owners, initial=0)
