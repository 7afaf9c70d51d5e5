"""Finds reads of shared memory, or of memory from `gl.empty`, that nothing has written."""

import copy
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from gpulab.analysis.report import Problem, line_numbers, quote
from gpulab.backends.compiler.source import Location
from gpulab.backends.compiler.types import Pointer, element_of, member_bytes
from gpulab.backends.emulator.events import POISON, Batch, Region, Site, Target, lanes
from gpulab.backends.interface import Dim3


@dataclass
class _Finding:
    element: str
    is_shared: bool
    thread: Dim3
    block: Dim3
    who: str
    locations: dict[Location | None, None]  # in order of appearance
    count: int = 0


@dataclass
class _Marks:
    """A twin of a region, in which every byte that is still unwritten has all its bits set."""

    twin: Region
    may_have_gaps: bool = True
    has_changed: bool = True


class UninitializedFinder:
    def __init__(self, filled: Collection[int]) -> None:
        """`filled` are the addresses of the arrays that the host has written in full."""
        self._filled = filled
        self._marks: dict[Region, _Marks | None] = {}
        self._findings: dict[str | int, _Finding] = {}

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._marks = {region: m for region, m in self._marks.items() if region.space == "global"}

    def access(self, site: Site, target: Target) -> None:
        region, offsets, mask = target
        if region not in self._marks:
            self._marks[region] = self._first_marks(region)
        marks = self._marks[region]
        if marks is None or not marks.may_have_gaps:
            return
        bits = np.dtype(f"u{site.dtype.itemsize}")
        if site.verb != "write" and marks.has_changed and region.space == "shared":
            marks.may_have_gaps, marks.has_changed = bool(marks.twin.bytes.any()), False
        if site.verb != "write" and marks.may_have_gaps:
            culprits = ~lanes.ALL
            for each, is_used in zip(site.element_offsets(offsets), site.used, strict=True):
                if is_used or site.verb != "read":  # a float4's unused w may hold anything
                    culprits = culprits | mask & (marks.twin.load(each, bits) != 0)
            if culprits.any():
                self._note(site, target, culprits)
        if site.verb != "read":
            marks.has_changed = True
            for each in site.element_offsets(offsets):
                marks.twin.store(each, lanes.uniform(0, bits), mask)

    def problems(self) -> list[Problem]:
        return [_problem(finding) for finding in self._findings.values()]

    def _first_marks(self, region: Region) -> _Marks | None:
        if region.space == "shared":
            unwritten = np.ones(len(region.bytes) // 4, bool)
        elif region.symbol or int(region) in self._filled:
            return None
        else:
            # An earlier launch may have written some of it. What it left still holds the poison.
            unwritten = region.bytes.view(np.uint32) == POISON
            if not unwritten[: region.size // 4].any() and not unwritten.all():
                return None
        twin = copy.copy(region)
        twin.bytes = unwritten.repeat(4).view(np.uint8) * np.uint8(0xFF)
        # Copying a struct reads its padding too, which nobody need have written.
        if variable := self._batch.variable(region):
            element = element_of(
                variable.type.target if isinstance(variable.type, Pointer) else variable.type
            )
            if not (is_member := member_bytes(element)).all():
                twin.clear_in_every_copy(np.resize(~is_member, region.size))
        return _Marks(twin)

    def _note(self, site: Site, target: Target, culprits: np.ndarray) -> None:
        batch, (region, offsets, _) = self._batch, target
        key = region.symbol or region.number
        if key not in self._findings:
            lane = lanes.first_of(culprits)
            thread, block = batch.position(lane)
            who = batch.thread_name(lane)
            element = batch.element_name(region, lanes.at(offsets, lane))
            self._findings[key] = _Finding(
                element, region.space == "shared", thread, block, who, {}
            )
        self._findings[key].locations[site.location] = None
        self._findings[key].count += int(np.count_nonzero(batch.broadcast(culprits)))


def _problem(finding: _Finding) -> Problem:
    first, *rest = finding.locations
    rows = [(first, f"{finding.who} reads it"), *((each, "reads such memory too") for each in rest)]
    hint = (
        "Shared memory starts with leftovers. Write every element that is read: "
        "a thread with nothing to load can store 0."
        if finding.is_shared
        else "gl.empty leaves leftovers. Use gl.zeros, or write the element first."
    )
    more = finding.count - 1
    tally = f" {more:,} more {'read is' if more == 1 else 'reads are'} like it." * (more > 0)
    text = [f"Read of {finding.element}, which nothing has written", *quote(rows), hint + tally]
    lines = line_numbers(list(finding.locations))
    return Problem("uninitialized", lines, finding.thread, finding.block, "\n".join(text))
