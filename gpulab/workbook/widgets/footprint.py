"""The access viewer's picture: what some threads touch in each array, and what that costs."""

import numpy as np

from gpulab.backends.emulator.events import WARP
from gpulab.workbook.widgets import scene
from gpulab.workbook.widgets.arrays import KernelArray
from gpulab.workbook.widgets.recording import Recording
from gpulab.workbook.widgets.requests import KIND_COLOURS, Request
from gpulab.workbook.widgets.scene import NO_CELL, Map, Note, Scene, Tone, Tooltip, counted, listed

_LEGEND = {
    **KIND_COLOURS,
    "read and write": scene.PURPLE,
    "the rest of the block in this phase": scene.GREY,
    "transferred but not used": scene.paler(scene.RED),
}


def requests_of(recording: Recording, accesses: np.ndarray, threads: range) -> list[Request]:
    """The requests in which any of `threads` takes part, each with all the lanes of its warp."""
    keys = accesses["step"] * WARP + accesses["thread"] // WARP
    is_wanted = np.isin(keys, keys[np.isin(accesses["thread"], threads)])
    if not is_wanted.any():
        return []
    groups = np.split(accesses[is_wanted], np.flatnonzero(np.diff(keys[is_wanted])) + 1)
    return [
        Request(each, recording.arrays[each["array"][0]], recording.locations[each["step"][0]])
        for each in groups
    ]


class Footprint:
    def __init__(
        self, recording: Recording, phase: np.ndarray, threads: range, requests: list[Request]
    ) -> None:
        self._recording = recording
        self._phase = phase  # the accesses of the whole block
        self._requests = requests
        is_chosen = np.isin(phase["step"], [each.step for each in requests])
        self._own = phase[is_chosen & np.isin(phase["thread"], threads)]

    def scene(self, who: str, phase: int) -> Scene:
        when = f"after {counted(phase, 'barrier')}" if phase else "before any barrier"
        kinds = [
            counted(int(count), kind)
            for kind in KIND_COLOURS
            if (count := (self._own["kind"] == kind).sum())
        ]
        notes = [Note(f"{who}, {when}: {', '.join(kinds) or 'no accesses'}.")]
        arrays = {name: self._map(each) for name, each in self._recording.arrays.items()}
        maps = list(arrays.values())
        if self._requests:
            worst = max(self._requests, key=lambda each: each.waste)
            if worst.array.space != "constant":
                maps.append(worst.picture(arrays[worst.array.name].title))
        used = {colour for each in maps for colour in each.colours[each.items != NO_CELL]}
        legend = {text: [colour] for text, colour in _LEGEND.items() if colour in used}
        if self._requests:
            legend["Numbers are lanes, and + is several."] = []
        return Scene(notes, maps, legend, self._table())

    def _table(self) -> list[tuple[list[str], Tone]]:
        groups: dict[str, list[Request]] = {}
        for request in self._requests:
            groups.setdefault(request.name, []).append(request)
        rows: list[tuple[list[str], Tone]] = []
        for name, requests in groups.items():
            worst = max(requests, key=lambda each: each.waste)
            is_even = len({each.cost for each in requests}) == 1
            code = worst.location.text.partition("//")[0].strip() if worst.location else ""
            cells = [name, code, str(len(requests)), "up to " * (not is_even) + worst.verdict()]
            rows.append((cells, "warning" if worst.waste >= 1.5 else "plain"))
        header = ["access", "code", "requests", "each request of a warp takes"]
        return [(header, "plain"), *rows] if rows else []

    def _map(self, array: KernelArray) -> Map:
        elements, accesses = self._recording.elements(self._own, array)
        everyones, by_block = self._recording.elements(self._phase, array)
        title, items, rows, columns = array.layout(int([*elements[:1], *everyones[:1], 0][0]))
        kinds = [np.isin(items, elements[accesses["kind"] == kind]) for kind in KIND_COLOURS]
        colours = np.select(
            [np.sum(kinds, axis=0) > 1, *kinds, np.isin(items, everyones)],
            [scene.PURPLE, *KIND_COLOURS.values(), scene.GREY],
            scene.FAINT,
        )
        lanes: dict[int, str] = {}
        for pair in np.unique(elements * WARP + accesses["thread"] % WARP).tolist():
            element, lane = divmod(pair, WARP)
            lanes[element] = "+" if element in lanes else str(lane)
        labels = np.reshape([lanes.get(each, "") for each in items.ravel().tolist()], items.shape)

        def explain(element: int) -> Tooltip:
            return self._explain(array, element, by_block[everyones == element])

        is_matrix = bool(columns) and items.shape[1] <= 100
        cell = scene.square_cells(items, 330 if is_matrix else 690, 220)
        return Map(title, items, colours, labels, explain, cell, rows, columns)

    def _explain(self, array: KernelArray, element: int, accesses: np.ndarray) -> Tooltip:
        offset = array.start + element * array.itemsize
        where = f"bank {offset // 4 % 32}" if array.space == "shared" else f"sector {offset // 32}"
        parts = []
        for kind, verb in zip(KIND_COLOURS, ("read", "written", "updated"), strict=True):
            if threads := np.unique(accesses["thread"][accesses["kind"] == kind]).tolist():
                names = listed([self._recording.thread_name(each) for each in threads], 4)
                parts.append(f"{verb} by thread{'s' * (len(threads) > 1)} {names}")
        what = "; ".join(parts) or "not touched by this block"
        return Tooltip(f"{array.element_name(element)}, in {where}, in this phase: {what}.")
