"""One access of one warp: the sectors or banks that it needs, counted as the profiler does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpulab.analysis import warps
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator.events import WARP
from gpulab.workbook.widgets import scene
from gpulab.workbook.widgets.arrays import KernelArray
from gpulab.workbook.widgets.scene import NO_CELL, Map, Tooltip, counted, listed

KIND_COLOURS = {"read": scene.BLUE, "write": scene.ORANGE, "atomic": scene.GREEN}
_WORD = warps.BANK_WIDTH


@dataclass
class Request:
    accesses: np.ndarray  # one for each lane that takes part
    array: KernelArray
    location: Location | None

    @property
    def step(self) -> int:
        return int(self.accesses["step"][0])

    @property
    def kind(self) -> str:
        return str(self.accesses["kind"][0])

    @property
    def name(self) -> str:
        return f"{self.location or 'a header'}: {self.kind} {self.array.name}"

    @property
    def unit(self) -> str:
        if self.kind == "atomic" or self.array.space == "constant":
            return "pass"
        return "sector" if self.array.space == "global" else "wavefront"

    @cached_property
    def cost(self) -> tuple[int, int]:
        """How many of `unit` it takes, and the fewest that could serve as many bytes."""
        offsets, width = self.accesses["offset"], int(self.accesses["size"][0])
        addresses = np.full((1, WARP), warps.IDLE)
        addresses[0, self.accesses["thread"] % WARP] = offsets
        different, repeats = np.unique(offsets, return_counts=True)
        if self.kind == "atomic":  # lanes that update one address take turns
            return int(repeats.max()), 1
        if self.array.space == "constant":  # which serves one address at a time
            return len(different), 1
        if self.array.space == "shared":
            needed, fewest = warps.wavefronts(addresses, width, self.kind == "read")
            return needed.item(), fewest.item()
        sectors = warps.distinct(addresses, warps.SECTOR).item()
        return sectors, -(-len(different) * width // warps.SECTOR)

    @property
    def waste(self) -> float:
        return self.cost[0] / self.cost[1]

    def verdict(self) -> str:
        needed, fewest = self.cost
        if self.kind == "atomic":
            good, bad = "no contention", "serialised on one address"
        elif self.array.space == "constant":
            good, bad = "a broadcast", "one per address"
        elif self.array.space == "shared":
            good, bad = "no bank conflict", f"{self.waste:.2g}-way bank conflict"
        else:
            good, bad = "coalesced", f"where {fewest} would do if coalesced"
        return f"{counted(needed, self.unit)}, {good if needed == fewest else bad}"

    def picture(self, array_title: str) -> Map:
        """A column for each bank with its requested words, or for each sector with its 8 words."""
        width = int(self.accesses["size"][0])
        words = self.accesses["offset"][:, None] // _WORD + np.arange(max(1, width // _WORD))
        lanes = self.accesses["thread"] % WARP
        if self.array.space == "shared":
            columns = [np.unique(words[words % warps.BANKS == n]) for n in range(warps.BANKS)]
            items = np.full((max(map(len, columns)), warps.BANKS), NO_CELL)
            items[0] = -2 - np.arange(warps.BANKS)  # an idle bank still gets a cell
            for bank, column in enumerate(columns):
                items[: len(column), bank] = column
            what, heads, unused = "Banks", np.arange(warps.BANKS), scene.FAINT
        else:
            per_sector = warps.SECTOR // _WORD
            heads = np.unique(words // per_sector)
            items = heads * per_sector + np.arange(per_sector)[:, None]
            what, unused = "Sectors", scene.paler(scene.RED)

        def lanes_at(word: int) -> list[str]:
            return [str(lane) for lane in lanes[(words == word).any(axis=1)]]

        def explain(word: int) -> Tooltip:
            if word < 0:
                return Tooltip(f"Bank {-2 - word} is not used.")
            where = f"bank {word % warps.BANKS}" if what == "Banks" else f"sector {word // 8}"
            element, users = self.array.element_at(word * _WORD), lanes_at(word)
            if not 0 <= element < self.array.size:
                return Tooltip(f"These bytes of {where} lie outside {self.array.name}.")
            who = f"lane{'s' * (len(users) > 1)} {listed(users)}" if users else "no lane"
            text = f"{self.array.element_name(element)} is in {where}, and is asked for by {who}."
            return Tooltip(text, {array_title: [element]})

        users = [lanes_at(word) for word in items.flat]
        labels = np.reshape(
            ["+" if len(each) > 1 else "".join(each) for each in users], items.shape
        )
        colours = np.where(labels != "", KIND_COLOURS[self.kind], unused)
        title = f"{what} for {self.name}. {self.verdict()}"
        cell = (22, 16 if len(items) <= 16 else 11)
        return Map(title, items, colours, labels, explain, cell, columns=list(map(str, heads)))
