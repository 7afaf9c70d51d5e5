"""Puts races into words: one problem for each mistake, with a hint that removes it."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from gpulab.analysis.barrier_placement import Place, Places
from gpulab.analysis.context import LaunchContext
from gpulab.analysis.epochs import THREAD_BITS
from gpulab.analysis.races import Interval, Race, RaceFinder, Scope
from gpulab.analysis.report import Problem, line_numbers, quote
from gpulab.backends.compiler.source import Location
from gpulab.backends.interface import Dim3

_DOES = {"read": "reads it", "write": "writes it", "atomic update": "updates it atomically"}
_OWN_ELEMENT = "Give each thread an element of its own, or combine the values with an atomic."


def problems(finder: RaceFinder, context: LaunchContext) -> list[Problem]:
    """Races that have a line in common are taken for one mistake."""
    groups: list[list[Race]] = []
    for race in finder.found.values():
        related = [group for group in groups if _locations(group) & _locations([race])]
        groups = [group for group in groups if all(group is not each for each in related)]
        groups.append([*(each for group in related for each in group), race])
    intervals = [each for race in finder.found.values() for each in race.intervals]
    places = functools.cache(lambda: Places(context, intervals, finder.ordering.now))
    return [_problem(group, context, places, finder.has_fences) for group in groups]


def _problem(
    races: list[Race], context: LaunchContext, places: Callable[[], Places], has_fences: bool
) -> Problem:
    race, shape = max(races, key=lambda each: each.severity), context.shape
    pairs = [divmod(number, 1 << THREAD_BITS) for number in race.threads]
    blocks = [_position(block, shape.grid) for block, _ in pairs]
    threads = [_position(thread, shape.block) for _, thread in pairs]
    names = [f"thread {shape.thread_name(thread)}" for thread in threads]
    where = f"in block {shape.block_name(blocks[1])}"
    if race.scope == Scope.GRID:
        names = [f"{n} of block {shape.block_name(b)}" for n, b in zip(names, blocks, strict=True)]
        where = "between blocks"

    earlier, later = race.sites
    hint = _hint_without_barrier(race, has_fences)
    gap = "" if hint else ", with no barrier in between"
    rows = [
        (earlier.location, f"{names[0]} {_DOES[earlier.verb]}"),
        (later.location, f"{names[1]} {_DOES[later.verb]}{gap}"),
    ]
    rest = _locations(races) - {earlier.location, later.location, None}
    rows += [
        (each, "races in the same way") for each in sorted(rest, key=lambda e: e.line if e else 0)
    ]
    hint = hint or _hint_with_barrier(race, races, places())
    if more := sum(each.count for each in races) - 1:
        hint += (
            f" {more:,} more {'access races' if more == 1 else 'accesses race'} in the same way."
        )
    message = "\n".join([f"Race on {race.element} {where}", *quote(rows), hint])
    return Problem("race", line_numbers([row[0] for row in rows]), threads[1], blocks[1], message)


def _hint_without_barrier(race: Race, has_fences: bool) -> str:
    """Nothing if a barrier can help."""
    earlier, later = race.sites
    is_between_blocks = race.scope == Scope.GRID
    if earlier.verb == later.verb == "write" and (race.no_barrier_helps or is_between_blocks):
        return f"Two threads write one element, and no barrier helps with that. {_OWN_ELEMENT}"
    if earlier.location == later.location and is_between_blocks and earlier.verb == "read":
        return (
            "Several threads update one element. Use an atomic such as atomicAdd, "
            "or write the results to a separate array."
        )
    if race.no_barrier_helps:
        return (
            "Several threads update one element, and no barrier helps with that. Use an atomic "
            "such as atomicAdd, or check the index if each should have an element of its own."
        )
    if is_between_blocks and has_fences:
        return (
            "No flag or lock orders the two. After its access, the first thread needs a "
            "__threadfence() and then an atomic or volatile write, to the very address that the "
            "second waits on. A thread that signals for its block needs __syncthreads() first."
        )
    if is_between_blocks:
        return (
            "__syncthreads() does not reach across blocks. Write to a separate array, "
            "use atomics on both sides, or split the kernel in two."
        )
    return ""


def _hint_with_barrier(race: Race, races: list[Race], places: Places) -> str:
    earlier, later = race.sites
    where = _where(race, races, places)
    # In these two cases, only the author knows which is meant.
    if earlier.verb == later.verb == "write":
        return (
            f"Two threads write one element. {_OWN_ELEMENT} "
            f"Only if the later write is meant to replace the earlier, put __syncthreads() {where}"
        )
    first, second = _lines(race)
    if race.both_write and earlier.verb == "read" and first < second:
        return (
            "Several threads read this element and then write it. If each adds its part, use an "
            f"atomic such as atomicAdd. Otherwise put __syncthreads() {where}"
        )
    return f"Put __syncthreads() {where}"


def _where(race: Race, races: list[Race], places: Places) -> str:
    """The fewest places that leave none of the `races`, as the end of a sentence."""
    left = {each: r for r in races for each in r.intervals if each.block in places.blocks}
    separated = places.separating(left)
    chosen: list[Place] = []
    while candidates := [place for place in separated if separated[place] & left.keys()]:
        rank = functools.partial(_rank, race, places, separated, left.keys())
        chosen.append(max(candidates, key=rank))
        left = {each: r for each, r in left.items() if each not in separated[chosen[-1]]}

    if len(chosen) == 1 and not left and _is_the_only_gap(chosen[0], race):
        return "between the two lines."
    phrases = [_phrase(place) for place in sorted(chosen, key=lambda each: each.line)]
    # The rest lie within one statement, or in a branch that only some threads take.
    unplaced = list(left.values()) or [race] * (not chosen)
    vague = list(dict.fromkeys(_phrase_for(each, race) for each in unplaced))
    sentence = ", and another ".join([*vague, *phrases]) + "."
    if vague and all(each.scope == Scope.WARP for each in unplaced):
        sentence += " For the lanes of one warp, __syncwarp() is enough."
    if vague:
        sentence += (
            " All threads of the block must reach a __syncthreads(), so keep it out of any branch, "
            "and let no thread return before it."
        )
    return sentence


def _rank(
    race: Race,
    places: Places,
    separated: dict[Place, set[Interval]],
    left: Iterable[Interval],
    place: Place,
) -> tuple[int, ...]:
    """Of the places that remove most races, the one where a programmer would put the barrier."""
    first, second = _lines(race)
    functions = [site.location and places.function_at(site.location) for site in race.sites]
    return (
        len(separated[place].intersection(left)),
        functions == [place.function] * 2,
        place.function.is_kernel,
        # A branch or an early return that all threads agree on here may split another launch.
        -sum(each.may_jump and each.lines[-1] < place.line for each in place.function.statements),
        -place.statement.depth,
        # Just before the later access, or if a loop leads back to that, at the end of its body.
        place.is_after == (first >= second),
        place.statement.ends_a_loop and first >= second,
        -abs(place.line - (first if place.is_after else second)),
    )


def _is_the_only_gap(place: Place, race: Race) -> bool:
    first, second = _lines(race)
    before = [each for each in place.function.statements if each.lines[-1] < place.line]
    previous = max(before, key=lambda each: each.lines[-1], default=None)
    return (
        not place.is_after
        and place.line == second
        and previous is not None
        and (previous.lines[-1], previous.depth) == (first, place.statement.depth)
    )


def _phrase(place: Place) -> str:
    line = f"line {place.line}" + f" of {place.file}" * bool(place.file)
    phrase = f"{'after' if place.is_after else 'before'} {line}"
    if place.statement.needs_braces:
        return f"{phrase}, inside the loop, whose body then needs braces"
    return phrase + ", at the end of the loop's body" * (
        place.is_after and place.statement.ends_a_loop
    )


def _phrase_for(race: Race, example: Race) -> str:
    (earlier, later), (first, second) = race.sites, _lines(race)
    is_quoted_first = _lines(race) == _lines(example)
    if earlier.location != later.location:
        if first > second:
            return f"after line {first}, before line {second} runs again"
        return "between the two lines" if is_quoted_first else f"between lines {first} and {second}"
    line = "this line" if is_quoted_first else f"line {first}"
    if earlier.verb == "read":
        return f"between {line}'s reads and its writes, with the values kept in variables"
    return f"after each of {line}'s writes"


def _lines(race: Race) -> tuple[int, int]:
    first, second = (site.location.line if site.location else 0 for site in race.sites)
    return first, second


def _locations(races: list[Race]) -> set[Location | None]:
    return {site.location for race in races for site in race.sites}


def _position(number: int, sizes: Dim3) -> Dim3:
    z, y, x = map(int, np.unravel_index(number, sizes[::-1]))
    return x, y, z
