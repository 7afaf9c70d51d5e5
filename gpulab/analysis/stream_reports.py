"""Puts a race between streams, or between a stream and the host, into words."""

from collections.abc import Sequence

from gpulab.analysis.report import ACCESS_PHRASES, Problem, line_numbers, quote
from gpulab.analysis.streams import Hazard, Operation
from gpulab.backends.compiler.source import Location


def problem(
    hazard: Hazard,
    memory: str,
    wait_for_host: str,
    wait_for_stream: str,
    more_rows: Sequence[tuple[Location | None, str]] = (),
) -> Problem:
    """`memory` names what is at the hazard's address. The next two say how to wait, in the
    language of the program."""
    sides = [(hazard.first, hazard.first_verb), (hazard.second, hazard.second_verb)]
    sides.sort(key=lambda side: side[0].kind == "host")  # the host comes too early, so second
    (first, _), (second, _) = sides
    if second.kind == "host":
        title = f"The host uses {memory} before it has waited for {first.name}"
        hint = f"{first.name} is asynchronous, and may not have finished. {wait_for_host}"
        if first.is_pageable:
            hint += " A copy to pageable memory often ends first, but CUDA does not promise that."
    else:
        title = f"Race between {first.stream.name} and {second.stream.name} on {memory}"
        hint = f"Nothing orders the two. Put both into one stream, or {wait_for_stream}"
    rows = [(each.location, f"{_who(each)} {ACCESS_PHRASES[verb]}") for each, verb in sides]
    lines = line_numbers([first.location, second.location])
    return Problem("race", lines, None, None, "\n".join([title, *quote([*rows, *more_rows]), hint]))


def _who(operation: Operation) -> str:
    is_host = operation.kind == "host"
    return "the host" if is_host else f"{operation.name}, in {operation.stream.name},"
