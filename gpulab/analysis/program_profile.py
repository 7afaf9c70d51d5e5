"""The profile of a whole program or script: its kernels and copies, and when they would run."""

import html
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpulab.analysis.profile import Profile
from gpulab.analysis.schedule import Span, schedule
from gpulab.analysis.streams import Operation
from gpulab.analysis.timeline import COPIES, Timeline
from gpulab.backends.interface import Hardware
from gpulab.formatting import format_bytes, format_seconds, html_output, html_table, text_table

_HEADER = ["kernel or copy", "count", "bytes", "time", "share"]


@dataclass(frozen=True)
class Row:
    """All launches of one kernel, or all copies of one kind."""

    name: str
    count: int
    nbytes: int  # that are copied, or that a kernel's threads ask of global memory
    seconds: float
    share: float  # of all rows' seconds
    profile: Profile | None  # of the launch that stands for most of a kernel's time

    def cells(self) -> list[str]:
        amounts = format_bytes(self.nbytes), format_seconds(self.seconds), f"{self.share:.0%}"
        return [self.name, f"{self.count:,}", *amounts]


class ProgramProfile:
    """`rows` has the longest first. All times are estimates for `gpu`."""

    def __init__(self, name: str, operations: Iterable[Operation], gpu: Hardware) -> None:
        self.name, self.gpu = name, gpu.name
        self.timeline = Timeline(schedule(sorted(operations, key=lambda each: each.number), gpu))
        groups: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        for span in self.timeline.spans:
            profile = span.operation.profile
            groups[_name_of(span.operation), profile.identity if profile else ""].append(span)
        total = sum(each.seconds for each in self.timeline.spans)
        rows = (_row(name, spans, total) for (name, _), spans in groups.items())
        self.rows = tuple(sorted(rows, key=lambda each: -each.seconds))

    def __repr__(self) -> str:
        table = text_table([_HEADER, *self._cells()])
        listings = (repr(each.profile) for each in self.rows if each.profile)
        return "\n\n".join([self._title(), table, *self._notes(), repr(self.timeline), *listings])

    def _repr_html_(self) -> str:
        notes = "".join(f"<div>{html.escape(each)}</div>" for each in self._notes())
        profiles = [each.profile for each in self.rows if each.profile]
        listings = "".join(
            f'<details style="margin-top:8px"{" open" * (each is profiles[0])}>'
            f'<summary style="display:list-item;cursor:pointer">{html.escape(each.kernel)}'
            f"</summary>{each._repr_html_()}</details>"
            for each in profiles
        )
        return html_output(
            f"<b>{html.escape(self._title())}</b>{html_table(_HEADER, self._cells())}{notes}"
            f"{self.timeline._repr_html_()}{listings}"
        )

    def _title(self) -> str:
        return f"Profile of {self.name}, estimated for {self.gpu} (a model, not a measurement)"

    def _cells(self) -> list[list[str]]:
        return [each.cells() for each in self.rows]

    def _notes(self) -> list[str]:
        profiles = (each.operation.profile for each in self.timeline.spans)
        too_large = dict.fromkeys(x.kernel for x in profiles if x and not x.occupancy.blocks)
        return [f"{name} cannot launch on {self.gpu}, so it has no time." for name in too_large]


def _name_of(operation: Operation) -> str:
    name = COPIES[operation.kind].name if operation.kind in COPIES else operation.name
    if operation.kind in ("upload", "download"):
        return f"{name}, {'pageable' if operation.is_pageable else 'pinned'}"
    return name


def _row(name: str, spans: list[Span], total: float) -> Row:
    seconds, nbytes = sum(each.seconds for each in spans), 0.0
    by_profile: Counter[Profile | None] = Counter()
    for span in spans:
        profile = span.operation.profile
        nbytes += profile.totals["bytes"] if profile else span.operation.nbytes
        by_profile[profile] += span.seconds  # type: ignore[assignment]
    longest = by_profile.most_common(1)[0][0]
    return Row(name, len(spans), round(nbytes), seconds, seconds / total, longest)
