"""The launch explorer's picture: an array and the threads, both coloured by block."""

import math

import numpy as np

from gpulab.workbook.widgets import scene
from gpulab.workbook.widgets.arrays import KernelArray
from gpulab.workbook.widgets.recording import Recording
from gpulab.workbook.widgets.scene import NO_CELL, Map, Note, Scene, Tooltip, counted, listed

_BLOCK_COLOURS = np.array([scene.BLUE, scene.ORANGE, scene.GREEN, scene.YELLOW])


class Coverage:
    """Threads are numbered through the whole grid here, block after block."""

    def __init__(self, recording: Recording, array: KernelArray | None) -> None:
        self._recording = recording
        self._array = array
        self._per_block = math.prod(recording.shape.block)
        self._count = math.prod(recording.shape.grid) * self._per_block
        self._threads_title = "Threads" + " (a part)" * (self._count > scene.MAX_CELLS)
        accesses = recording.accesses
        self._working = np.unique(self._numbers(accesses))
        self._verb, self._title = "read", ""
        self._elements = self._threads = np.zeros(0, int)  # pairs, in the order of the elements
        if self._array:
            elements, accesses = recording.elements(accesses, self._array)
            is_write = accesses["kind"] != "read"
            if is_write.any() or not (len(accesses) or self._array.is_const):
                self._verb, elements, accesses = "write", elements[is_write], accesses[is_write]
            pairs = np.unique(elements * self._count + self._numbers(accesses))
            self._elements, self._threads = np.divmod(pairs, self._count)
        self._first_missed = _first_gap(np.unique(self._elements))

    def scene(self) -> Scene:
        maps = [*self._array_map(), self._thread_map()]
        meanings = {
            "one colour per block, with the thread's number": _BLOCK_COLOURS.tolist(),
            "several threads": [scene.PURPLE],
            "the faulty thread" if self._recording.fault else "missed": [scene.RED],
            f"at work, but {self._verb}s nothing here": [scene.paler(scene.BLUE)],
            "stopped" if self._recording.fault else "idle": [scene.GREY],
        }
        used = {colour for each in maps for colour in each.colours[each.items != NO_CELL]}
        legend = {text: colours for text, colours in meanings.items() if colours[0] in used}
        return Scene(self._notes() + self._recording.overruns(), maps, legend)

    def _notes(self) -> list[Note]:
        if self._recording.fault:
            return [Note.of_problem(str(self._recording.fault))]
        blocks, idle = self._count // self._per_block, self._count - len(self._working)
        launch = f"{counted(blocks, 'block')} of {counted(self._per_block, 'thread')}"
        text = f"{launch}: {len(self._working):,} at work, {idle:,} idle."
        if spare := -self._per_block % 32:
            text += f" The last warp of each block has {counted(spare, 'inactive lane')}."
        if not self._array:
            return [Note("The kernel touches no array to show.", "warning"), Note(text)]

        name, size = self._array.name, self._array.size
        done = "written" if self._verb == "write" else "read"
        covered, visits = np.unique(self._elements, return_counts=True)
        shared = int((visits > 1).sum())
        several = f" {shared:,} of the {done} ones have several threads." * (shared > 0)
        if len(covered) == size:
            how = f", {shared:,} of them by several threads" if shared else ", each by one thread"
            verdict = Note(f"All {counted(size, 'element')} of {name} are {done}{how}.", "good")
        else:
            first = self._array.element_name(self._first_missed)
            missed = f"{size - len(covered):,} of {counted(size, 'element')} of {name}"
            tone: scene.Tone = "bad" if self._verb == "write" else "warning"
            verdict = Note(f"Missed: {missed}. The first never {done} is {first}.{several}", tone)
        return [verdict, Note(text)]

    def _array_map(self) -> list[Map]:
        if not self._array:
            return []
        self._title, items, rows, columns = self._array.layout(
            self._first_missed % self._array.size
        )
        first = np.searchsorted(self._elements, items)
        visits = np.searchsorted(self._elements, items, "right") - first
        thread = np.append(self._threads, 0)[first]
        cases = [visits == 0, visits > 1]
        missed = (
            (scene.FAINT, "") if self._recording.fault else (scene.RED, "\N{MULTIPLICATION SIGN}")
        )
        colours = np.select(cases, [missed[0], scene.PURPLE], self._colours(thread))
        labels = np.select(cases, [missed[1], "+"], (thread % self._per_block).astype(str))
        cell = self._cell(items)
        return [Map(self._title, items, colours, labels, self._explain, cell, rows, columns)]

    def _thread_map(self) -> Map:
        items, rows = self._thread_layout()
        own = self._colours(items)
        colours = np.select(
            [np.isin(items, self._threads), np.isin(items, self._working)],
            [own, np.char.add(own, scene.paler(""))],
            scene.GREY,
        )
        colours[items == self._faulty_thread()] = scene.RED
        labels = (items % self._per_block).astype(str)
        cell = self._cell(items)
        return Map(self._threads_title, items, colours, labels, self._explain_thread, cell, rows)

    def _faulty_thread(self) -> int | None:
        fault, shape = self._recording.fault, self._recording.shape
        if not (fault and fault.block and fault.thread):
            return None
        position, sizes = (*fault.thread, *fault.block), (*shape.block, *shape.grid)
        return int(np.ravel_multi_index(position, sizes, order="F"))

    def _thread_layout(self) -> tuple[np.ndarray, list[str]]:
        """A 2D launch is laid out as it is. Otherwise each block starts a row, if there is room."""
        (gx, gy, gz), (bx, by, bz) = self._recording.shape.grid, self._recording.shape.block
        if gy * by > 1 and max(gx * bx, self._count // (gx * bx)) <= 128:
            threads = np.arange(self._count).reshape(gz * gy, gx, bz * by, bx)
            return threads.transpose(0, 2, 1, 3).reshape(-1, gx * bx), []
        width = scene.row_length(self._count)
        one = scene.wrapped(self._per_block, min(width, self._per_block))
        if gx * gy * gz * len(one) > 100:
            focus = self._faulty_thread() or _first_gap(self._working)
            items = scene.wrapped(self._count, width, focus)
            return items, [str(each) for each in items[:, 0]]
        blocks = range(gx * gy * gz)
        parts = [np.where(one == NO_CELL, NO_CELL, one + n * self._per_block) for n in blocks]
        names = (f"block {self._recording.block_name(n)}" for n in blocks)
        return np.vstack(parts), [row for name in names for row in [name, *[""] * (len(one) - 1)]]

    def _cell(self, items: np.ndarray) -> tuple[int, int]:
        is_2d = self._array and len(self._array.shape) > 1 and items.shape[1] <= 64
        side_by_side = is_2d and self._recording.shape.block[1] > 1
        return scene.square_cells(items, 330) if side_by_side else scene.square_cells(items)

    def _explain(self, element: int) -> Tooltip:
        assert self._array
        threads = self._threads[self._elements == element].tolist()
        who = listed([self._name(each) for each in threads], 3) or "no thread"
        done = "written" if self._verb == "write" else "read"
        return Tooltip(
            f"{self._array.element_name(element)} is {done} by {who}.",
            {self._threads_title: threads},
        )

    def _explain_thread(self, thread: int) -> Tooltip:
        elements = self._elements[self._threads == thread].tolist()
        if self._array and elements:
            what = f"{self._verb}s {listed([self._array.element_name(each) for each in elements])}"
        elif self._recording.fault:
            what = "was stopped by the fault"
        elif thread in self._working:
            what = self._other_work(thread)
        else:
            what = "is idle"
        return Tooltip(f"{self._name(thread).capitalize()} {what}.", {self._title: elements})

    def _other_work(self, thread: int) -> str:
        """What a thread does that is at work, but not on the elements in the picture."""
        accesses = self._recording.accesses
        own = accesses[self._numbers(accesses) == thread]
        parts = [
            f"{verb} {listed(list(dict.fromkeys(names)))}"
            for kind, verb in (("read", "reads"), ("write", "writes"), ("atomic", "updates"))
            if len(names := own["array"][own["kind"] == kind])
        ]
        nothing = f", but {self._verb}s no element of {self._array.name}" if self._array else ""
        return " and ".join(parts) + nothing

    def _name(self, number: int) -> str:
        block, thread = divmod(number, self._per_block)
        names = self._recording.thread_name(thread), self._recording.block_name(block)
        return "thread {} of block {}".format(*names)

    def _numbers(self, accesses: np.ndarray) -> np.ndarray:
        return accesses["block"] * self._per_block + accesses["thread"]

    def _colours(self, threads: np.ndarray) -> np.ndarray:
        """Neighbouring blocks differ, along a row and down a column."""
        row, column = np.divmod(threads // self._per_block, self._recording.shape.grid[0])
        return _BLOCK_COLOURS[(column + 2 * row) % len(_BLOCK_COLOURS)]


def _first_gap(numbers: np.ndarray) -> int:
    """The least natural number that is not among these sorted, distinct ones."""
    return int((numbers == np.arange(len(numbers))).sum())
