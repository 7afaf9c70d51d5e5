"""Draws a schedule with a row for each stream: as text, and as HTML."""

import html
import math
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpulab.analysis.schedule import Schedule, Span
from gpulab.analysis.streams import DEFAULT_NAME, Operation
from gpulab.formatting import format_bytes, format_seconds, html_output

_COLUMNS = 80  # of the text
_MAX_BARS = 300  # in a row of the picture. More are drawn as so many columns.
_MAX_STREAMS = 16


class Style(NamedTuple):
    name: str
    symbol: str
    colour: str  # dark enough for white text, and light enough for a dark theme


class _Bar(NamedTuple):
    start: float
    end: float
    style: Style
    details: str = ""


_CALLS = Style("the host issues work", "|", "#7d8590")
_WAITS = Style("the host waits", ".", "#8885")
COPIES = {
    "upload": Style("copy to the device", ">", "#2a74d0"),
    "download": Style("copy to the host", "<", "#c2570c"),
    "copy": Style("copy on the device", "=", "#8a6d3b"),
    "memset": Style("memset", "0", "#5f7d8c"),
}
_KERNEL_COLOURS = ["#23863f", "#8957d6", "#c03d85", "#0e8585", "#77801a"]


class Timeline:
    """`spans` has the estimated `start` and `end` of each `operation`, in seconds."""

    def __init__(self, schedule: Schedule) -> None:
        self.spans, self.seconds = schedule.spans, schedule.seconds
        self._schedule = schedule

    @property
    def overlap(self) -> float:
        """The seconds that are saved because operations run at the same time."""
        saved = math.fsum(each.seconds for each in self.spans) - self._schedule.busy_seconds
        return saved if saved > 1e-9 * self.seconds else 0.0

    def __repr__(self) -> str:
        if not self.spans:
            return "The device did nothing."
        rows = self._rows()
        width = max(map(len, rows))
        lines = [
            f"  {name:<{width}}  {''.join(x.symbol if x else ' ' for x in self._columns(bars))}"
            for name, bars in rows.items()
        ]
        axis = f"  {'':<{width}}  0{format_seconds(self.seconds):->{_COLUMNS - 1}}"
        legend = [""]
        for each in _styles(rows):
            if len(legend[-1]) + len(each.name) > _COLUMNS + width:
                legend.append("")
            legend[-1] += f"  {each.symbol} {each.name} "
        return "\n".join([*map(str.rstrip, [*lines, axis, *legend]), "", *self._summary()])

    def _repr_html_(self) -> str:
        if not self.spans:
            return repr(self)
        rows = self._rows()
        cells = "".join(
            f'<div>{html.escape(name)}</div><div style="position:relative;height:22px;'
            f'background:#8882">{"".join(map(self._html_bar, self._thinned(bars)))}</div>'
            for name, bars in rows.items()
        )
        legend = "".join(
            f'<span style="display:inline-block;margin-right:1.5em"><span style="display:'
            f'inline-block;width:10px;height:10px;background:{each.colour}"></span> '
            f"{html.escape(each.name)}</span>"
            for each in _styles(rows)
        )
        summary = self._summary()
        return html_output(
            f'<div role="img" aria-label="Timeline. {html.escape(summary[0])}" style="display:grid;'
            "grid-template-columns:max-content 1fr;gap:3px 10px;align-items:center;font-size:12px;"
            f'max-width:80em;margin:6px 0">{cells}<div></div>{self._html_axis()}'
            f"<div></div><div>{legend}</div></div>{'<br>'.join(map(html.escape, summary))}"
        )

    def _rows(self) -> dict[str, list[_Bar]]:
        kernels = dict.fromkeys(
            x.operation.name for x in self.spans if x.operation.kind == "kernel"
        )
        styles = {
            name: Style(name, string.ascii_uppercase[n % 26], _KERNEL_COLOURS[n % 5])
            for n, name in enumerate(kernels)
        }
        rows: defaultdict[str, list[_Bar]] = defaultdict(list)
        rows["host"] = [_Bar(start, end, _CALLS) for start, end in self._schedule.calls]
        rows["host"] += [_Bar(start, end, _WAITS) for start, end in self._schedule.waits]
        for span in self.spans:
            operation, name = span.operation, span.operation.stream.name.removeprefix("the ")
            name = name if name in rows or len(rows) <= _MAX_STREAMS else "other streams"
            style = COPIES.get(operation.kind) or styles[operation.name]
            rows[name].append(_Bar(span.start, span.end, style, _details(span)))
        return rows

    def _columns(self, bars: Sequence[_Bar], count: int = _COLUMNS) -> list[Style | None]:
        """A bar gets the columns whose middle it covers, so that bars that only touch share none.
        One that is too short for any counts for the nearest."""
        covered = [Counter[Style]() for _ in range(count)]
        for start, end, style, _ in bars:
            first, last = (time / self.seconds * count for time in (start, end))
            nearest = min(int((first + last) / 2), count - 1)
            for column in range(round(first), round(last)) or [nearest]:
                covered[column][style] += min(last - first, 1)  # type: ignore[assignment]
        return [each.most_common(1)[0][0] if each else None for each in covered]

    def _thinned(self, bars: Sequence[_Bar]) -> Sequence[_Bar]:
        if len(bars) <= _MAX_BARS:
            return bars
        step, columns = self.seconds / _MAX_BARS, enumerate(self._columns(bars, _MAX_BARS))
        return [_Bar(n * step, (n + 1) * step, style) for n, style in columns if style]

    def _html_bar(self, bar: _Bar) -> str:
        left, width = bar.start / self.seconds, (bar.end - bar.start) / self.seconds
        has_label = bar.details and width > 0.012 * len(bar.style.name)
        label = html.escape(bar.style.name) if has_label else ""
        edge = "box-shadow:inset -1px 0 #0006;" * (width > 0.006)
        return (
            f'<div title="{html.escape(bar.details or bar.style.name)}" style="position:absolute;'
            f"left:{left:.3%};width:{width:.3%};min-width:1px;height:100%;{edge}overflow:hidden;"
            f"text-overflow:ellipsis;white-space:nowrap;text-align:center;line-height:22px;color:#fff;"
            f'background:{bar.style.colour}">{label}</div>'
        )

    def _html_axis(self) -> str:
        power = 10 ** math.floor(math.log10(self.seconds / 2))
        step = next(power * n for n in (0.5, 1, 2, 5) if self.seconds / (power * n) <= 6)
        ticks = "".join(
            f'<div style="position:absolute;left:{n * step / self.seconds:.3%};padding-left:3px;'
            f'border-left:1px solid #888;white-space:nowrap">{format_seconds(n * step)}</div>'
            for n in range(math.ceil(0.92 * self.seconds / step))
        )
        return f'<div style="position:relative;height:20px">{ticks}</div>'

    def _summary(self) -> list[str]:
        total, work = format_seconds(self.seconds), sum(each.seconds for each in self.spans)
        verdict = "Nothing overlaps."
        if self.overlap:
            verdict = f"Overlap saves {format_seconds(self.overlap)} of {format_seconds(work)}."
        return [f"{total} from the first call to the end. {verdict}", *self._hints(work)]

    def _hints(self, work: float) -> Iterator[str]:
        if (idle := 1 - self._schedule.busy_seconds / self.seconds) > 0.25:
            yield f"The device is idle for {idle:.0%} of it: the work is small beside its calls."
        operations = [each.operation for each in self.spans]
        in_streams = [n for n, each in enumerate(operations) if not _is_in_default_stream(each)]
        between = operations[in_streams[0] : in_streams[-1] + 1] if in_streams else []
        if self.overlap < 0.1 * work and any(each.is_pageable for each in between):
            yield "A copy of pageable memory holds the host up. Use pinned memory."
        if all(x.stream.is_blocking for x in between) and any(map(_is_in_default_stream, between)):
            yield "Work in the default stream waits for the other streams, and they wait for it."


def _is_in_default_stream(operation: Operation) -> bool:
    return operation.stream.name == DEFAULT_NAME


def _styles(rows: dict[str, list[_Bar]]) -> list[Style]:
    return [*dict.fromkeys(bar.style for bars in rows.values() for bar in bars)]


def _details(span: Span) -> str:
    operation = span.operation
    size = f", {format_bytes(operation.nbytes)}" if operation.nbytes else ""
    place = f" ({operation.location})" if operation.location else ""
    times = f"{format_seconds(span.seconds)} from {format_seconds(span.start)}"
    return f"{operation.name}{size}{place}: {times}"
