"""Tells the arrays that a kernel updates in place from those that it only overwrites."""

from collections.abc import Collection

import numpy as np

from gpulab.analysis.context import LaunchContext
from gpulab.backends.emulator.events import Access, Observer, Region, lanes


def reads_initial_values(context: LaunchContext, addresses: Collection[int]) -> set[int]:
    """Those of the `addresses` in whose arrays the launch reads something before writing it."""
    observer = _FirstAccesses(addresses)
    context.run(observer)
    return {address for region in observer.read for address in _within(region, addresses)}


def _within(region: Region, addresses: Collection[int]) -> list[int]:
    return [each for each in addresses if 0 <= each - int(region) < region.size]


class _FirstAccesses(Observer):
    def __init__(self, addresses: Collection[int]) -> None:
        self.read: set[Region] = set()
        self._addresses = addresses
        self._written: dict[Region, np.ndarray] = {}  # by byte

    def access(self, access: Access) -> None:
        for region, offsets, mask in access.targets:
            if region in self.read or not _within(region, self._addresses):
                continue
            if region not in self._written:
                self._written[region] = np.zeros(region.size, bool)
            accessed = lanes.selected(mask, offsets)[0][:, None] + np.arange(access.site.width)
            if access.site.verb == "write":
                self._written[region][accessed] = True
            elif not self._written[region][accessed].all():
                self.read.add(region)
