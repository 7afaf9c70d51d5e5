"""Reports on device memory."""

import contextlib
import html
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gpulab.backends.interface import Backend
from gpulab.core.buffer import ArrayInfo, MemoryStats, View, trackers, view_of
from gpulab.core.device import current_backend
from gpulab.formatting import format_bytes, html_output, html_table, text_table

_MAX_ROWS = 12


@dataclass(frozen=True)
class MemoryReport:
    """Sizes are in bytes. What is neither used nor free belongs to the driver or other programs."""

    device: str
    used: int
    free: int
    total: int
    peak: int
    arrays: tuple[ArrayInfo, ...]  # the largest first

    def __repr__(self) -> str:
        return f"{self._summary()}\n{text_table(_rows(self.arrays))}".rstrip()

    def _repr_html_(self) -> str:
        others = max(0, self.total - self.free - self.used)
        segments = "".join(
            f'<div title="{label}: {format_bytes(size)}" '
            f'style="width:{size / self.total:.2%};min-width:3px;background:{colour}"></div>'
            for label, size, colour in (
                ("gpulab", self.used, "#2a7de1"),
                ("others", others, "#888"),
            )
            if size
        )
        bar = (
            f'<div role="img" aria-label="{self.used / self.total:.0%} of memory used" '
            'style="display:flex;height:14px;max-width:36em;margin:6px 0;background:#8883">'
            f"{segments}</div>"
        )
        summary = html.escape(self._summary())
        return html_output(f"<div>{summary}</div>{bar}{_html_rows(self.arrays)}")

    def _summary(self) -> str:
        used, peak, free, total = map(format_bytes, (self.used, self.peak, self.free, self.total))
        return f"{self.device}: {used} used (peak {peak}), {free} free of {total}"


@dataclass
class MemoryUse:
    """What a block of code did to device memory, in bytes. It is filled in when the block ends."""

    allocated: int = 0
    freed: int = 0
    peak: int = 0  # above what was in use at the start
    arrays: tuple[ArrayInfo, ...] = ()  # those that it made and that are still alive

    def __repr__(self) -> str:
        return f"{self._summary()}\n{text_table(_rows(self.arrays))}".rstrip()

    def _repr_html_(self) -> str:
        return html_output(f"<div>{self._summary()}</div>{_html_rows(self.arrays)}")

    def _summary(self) -> str:
        allocated, freed, peak = map(format_bytes, (self.allocated, self.freed, self.peak))
        return f"Device memory: {allocated} allocated, {freed} freed, at most {peak} at one time"


def memory() -> MemoryReport:
    """The state of the current device's memory. Arrays are named after the caller's globals."""
    backend = current_backend()
    total = trackers[backend].total
    return MemoryReport(
        device=backend.device.name,
        used=total.allocated - total.freed,
        free=backend.free_memory(),
        total=backend.device.total_memory,
        peak=total.peak,
        arrays=_live_arrays(backend, sys._getframe(1).f_globals),
    )


def empty_cache() -> None:
    """Lets other libraries and processes have the GPU's memory that freed arrays have left."""
    current_backend().empty_cache()


@contextlib.contextmanager
def track_memory() -> Iterator[MemoryUse]:
    """`with gl.track_memory() as use:` reports what the block allocated."""
    backend = current_backend()
    tracker, stats, use = trackers[backend], MemoryStats(), MemoryUse()
    start = next(tracker.serials)
    tracker.counters.append(stats)
    try:
        yield use
    finally:
        tracker.counters.remove(stats)
        use.allocated, use.freed, use.peak = stats.allocated, stats.freed, stats.peak
        use.arrays = _live_arrays(backend, sys._getframe(2).f_globals, start)


def _live_arrays(
    backend: Backend, namespace: Mapping[str, object], start: int = 0
) -> tuple[ArrayInfo, ...]:
    variables: defaultdict[int, dict[str, View]] = defaultdict(dict)  # by their buffer
    for name, value in list(namespace.items()):
        if not name.startswith("_") and (view := view_of(value)) and view.buffer.backend is backend:
            variables[view.buffer.serial][name] = view
    live = list(trackers[backend].live.items())
    arrays = (_named(info, variables[serial]) for serial, info in live if serial >= start)
    return tuple(sorted(arrays, key=lambda each: -each.nbytes))


def _named(info: ArrayInfo, views: Mapping[str, View]) -> ArrayInfo:
    """An allocation under the name of a variable that holds all of it. A slice holds a part."""
    whole = [name for name, view in views.items() if view.nbytes == info.nbytes]
    if not whole:
        return replace(info, name=f"(base of {next(iter(views))})") if views else info
    name = min(
        whole, key=lambda each: (not views[each].is_contiguous, views[each].shape != info.shape)
    )
    return replace(info, name=name, shape=views[name].shape, dtype=views[name].dtype)


def _rows(arrays: tuple[ArrayInfo, ...]) -> list[list[str]]:
    shown, rest = arrays[:_MAX_ROWS], arrays[_MAX_ROWS:]
    rows = [
        [a.name or "(unnamed)", str(a.shape), str(a.dtype), format_bytes(a.nbytes)] for a in shown
    ]
    if rest:
        rows.append([f"{len(rest)} more", "", "", format_bytes(sum(a.nbytes for a in rest))])
    return rows


def _html_rows(arrays: tuple[ArrayInfo, ...]) -> str:
    return html_table(["array", "shape", "dtype", "size"], _rows(arrays)) if arrays else ""
