"""Finds races, and tells each as one problem however many accesses it has."""

from dataclasses import dataclass, field

import numpy as np

from gpulab.analysis.ordering import THREAD_BITS, TIME_BITS, Ordering, time_of
from gpulab.analysis.report import Problem, line_numbers, quote
from gpulab.analysis.shadow import Clash, Shadow, Touch
from gpulab.backends.compiler.source import Location
from gpulab.backends.emulator.events import Access, Batch, Region, Site, Target, lanes
from gpulab.backends.interface import Dim3, Launch

_MOST_DEFERRED = 2**22  # offsets that are held back for one array
_DOES = {"read": "reads it", "write": "writes it", "atomic update": "updates it atomically"}


@dataclass
class _Race:
    """All races between two instructions, with an example."""

    element: str
    sites: tuple[Site, Site]  # the earlier, then the later
    threads: tuple[int, int]
    is_collision: bool  # the later instruction writes the element for both threads
    count: int = 0

    @property
    def distance(self) -> int:
        """0 within a warp, 1 within a block, and 2 between blocks."""
        apart = self.threads[0] ^ self.threads[1]
        return (apart >= lanes.WARP) + (apart >= 1 << THREAD_BITS)

    @property
    def is_beyond_barriers(self) -> bool:
        """Whether it is like `s[0] = t` or `s[0] += 1`, which leave no place for a barrier."""
        return self.is_collision and self.sites[0].location == self.sites[1].location

    @property
    def gravity(self) -> tuple[bool, int]:
        """The gravest race is the one to tell, since the cure of a lesser one would leave it."""
        return self.is_beyond_barriers, self.distance


@dataclass
class _Phase:
    """The accesses to a shared array since the last barrier of all blocks.

    While they are all reads, or a single write to distinct places, they cannot race. They are then
    only listed, and dropped at the next barrier. That makes a correct tiled kernel cheap to check.
    """

    deferred: list[tuple[Site, int, np.ndarray, np.ndarray]] = field(default_factory=list)
    size: int = 0
    has_write: bool = False
    is_empty: bool = True


class RaceFinder:
    def __init__(self, written: set[int]) -> None:
        """Reads are followed only in the global arrays that are `written`, by region number."""
        self.written = set(written)
        self.has_missed_reads = False  # of an array that turned out to be written too
        self.ordering = Ordering()
        self._only_read: set[int] = set()
        self._sites: list[Site] = []
        self._shadows: dict[Region, Shadow] = {}
        self._phases: dict[Region, _Phase] = {}
        self._races: dict[tuple[Site, Site], _Race] = {}

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        self._shadows = {r: shadow for r, shadow in self._shadows.items() if r.space == "global"}
        self._phases.clear()
        self.ordering.begin(batch)

    def barrier(self, mask: np.ndarray) -> None:
        if mask is lanes.ALL:
            self._phases.clear()
        self._catch_up()
        self.ordering.barrier(mask)

    def warp_barrier(self, mask: np.ndarray, members: np.ndarray) -> None:
        self._catch_up()
        self.ordering.warp_barrier(mask, members)

    def access(self, access: Access, target: Target) -> None:
        site, values = access.site, access.values
        region, _, mask = target
        is_volatile, is_atomic = "volatile" in site.modifiers, site.verb == "atomic update"
        if is_volatile and site.verb == "read" and access.block.is_spin_wait:
            self.ordering.acquire(mask)  # reading a flag while another sets it is the whole point
            return
        if region.space == "global" and not self._follows(region, site):
            return
        if not self._sites:
            self._sites.append(site)  # time 0 stands for "never"
        self.ordering.now = len(self._sites)
        self._sites.append(site)
        if is_atomic or (is_volatile and site.verb == "write"):
            self.ordering.release(mask)
        if is_atomic and any(site.used):
            self.ordering.acquire(mask)
        if region.space == "global" or not self._defer(site, target):
            self._examine(site, self.ordering.now, target, values)

    def problems(self) -> list[Problem]:
        """Races that have a line in common are taken for one mistake."""
        groups: list[list[_Race]] = []
        for race in self._races.values():
            related = [group for group in groups if _places(group) & _places([race])]
            groups = [group for group in groups if all(group is not each for each in related)]
            groups.append([*(each for group in related for each in group), race])
        return [_problem(group, self._batch.shape) for group in groups]

    def _follows(self, region: Region, site: Site) -> bool:
        if site.verb != "read":
            self.written.add(region.number)
            self.has_missed_reads |= region.number in self._only_read
        elif region.number not in self.written:
            self._only_read.add(region.number)
        return region.number in self.written

    def _defer(self, site: Site, target: Target) -> bool:
        region, offsets, mask = target
        phase = self._phases.setdefault(region, _Phase())
        if site.verb == "read":
            is_harmless = not phase.has_write
        else:
            is_harmless = phase.is_empty and _all_differ(self._batch, offsets, mask)
            phase.has_write = True
        phase.is_empty = False
        if is_harmless and phase.size < _MOST_DEFERRED:
            phase.deferred.append((site, self.ordering.now, offsets, mask))
            phase.size += offsets.size + mask.size
            return True
        self._catch_up()
        return False

    def _catch_up(self) -> None:
        for region, phase in self._phases.items():
            for site, time, offsets, mask in phase.deferred:
                self._examine(site, time, Target(region, offsets, mask), [])
            phase.deferred, phase.size = [], 0

    def _examine(self, site: Site, time: int, target: Target, values: list[np.ndarray]) -> None:
        batch, (region, offsets, mask) = self._batch, target
        batch.charge(100)  # so that the budget still counts seconds
        copies = batch.blocks if region.space == "shared" else 1
        stride = region.size + -region.size % 16
        if region not in self._shadows:
            self._shadows[region] = Shadow(stride * copies, self.ordering, self._sites)

        def flat(array: np.ndarray) -> np.ndarray:
            by_block = batch.broadcast(array).T
            return by_block.ravel() if mask is lanes.ALL else by_block[batch.broadcast(mask).T]

        numbers = (batch.block_numbers << THREAD_BITS) + np.arange(batch.threads)[:, None]
        touch = Touch(site, time, flat(numbers), flat(offsets + stride * np.arange(copies)))
        if values:
            bits = np.dtype(f"u{site.dtype.itemsize}")
            present = [flat(region.load(each, bits)) for each in site.element_offsets(offsets)]
            touch.values = np.stack([flat(each.view(bits)) for each in values], axis=1)
            touch.changes = np.any(touch.values != np.stack(present, axis=1), axis=1)
        for clash in self._shadows[region].add(touch):
            self._note(region, stride, touch, clash)

    def _note(self, region: Region, stride: int, touch: Touch, clash: Clash) -> None:
        others, threads = clash.stamps >> TIME_BITS, touch.threads[clash.positions]
        times = time_of(clash.stamps)
        collides = _write_there_too(others, touch, clash.positions)
        for time in np.unique(times)[:64].tolist():
            chosen = np.flatnonzero(times == time)
            apart = others[chosen] ^ threads[chosen]
            distances = (apart >= lanes.WARP) * 1 + (apart >= 1 << THREAD_BITS)
            example = chosen[np.argmax(3 * collides[chosen] + distances)]  # the first gravest
            sites = (self._sites[time], touch.site)
            pair = (int(others[example]), int(threads[example]))
            race = _Race("", sites, pair, bool(collides[example]))
            known = self._races.get(sites)
            if known is None or race.gravity > known.gravity:
                offset = int(touch.addresses[clash.positions[example]]) % stride + clash.offset
                race.element = self._batch.element_name(region, offset)
                race.count = known.count if known else 0
                self._races[sites] = race
            self._races[sites].count += len(chosen)


def _all_differ(batch: Batch, offsets: np.ndarray, mask: np.ndarray) -> bool:
    """Whether no two threads of a block have the same offset."""
    ordered = np.sort(np.where(mask, offsets, -1 - np.arange(batch.threads)[:, None]), axis=0)
    return bool((ordered[1:] != ordered[:-1]).all())


def _write_there_too(others: np.ndarray, touch: Touch, positions: np.ndarray) -> np.ndarray:
    """Whether each of the `others` writes, in this touch, where the thread at `positions` does."""
    own = np.searchsorted(touch.threads, others).clip(max=len(touch.threads) - 1)
    is_there = (touch.threads[own] == others) & (touch.addresses[own] == touch.addresses[positions])
    return is_there & (touch.site.verb == "write")


def _places(races: list[_Race]) -> set[Location | None]:
    return {site.location for race in races for site in race.sites}


def position(number: int, sizes: Dim3) -> Dim3:
    z, y, x = map(int, np.unravel_index(number, sizes[::-1]))
    return x, y, z


def _problem(races: list[_Race], shape: Launch) -> Problem:
    race = max(races, key=lambda each: each.gravity)
    threads = [position(number % (1 << THREAD_BITS), shape.block) for number in race.threads]
    blocks = [position(number >> THREAD_BITS, shape.grid) for number in race.threads]
    names = [f"thread {shape.thread_name(thread)}" for thread in threads]
    where = f"in block {shape.block_name(blocks[1])}"
    if race.distance == 2:
        names = [f"{n} of block {shape.block_name(b)}" for n, b in zip(names, blocks, strict=True)]
        where = "between blocks"

    earlier, later = race.sites
    gap = (
        ", with no barrier in between" if race.distance < 2 and not race.is_beyond_barriers else ""
    )
    rows = [
        (earlier.location, f"{names[0]} {_DOES[earlier.verb]}"),
        (later.location, f"{names[1]} {_DOES[later.verb]}{gap}"),
    ]
    rest = _places(races) - {earlier.location, later.location, None}
    rows += [
        (each, "races in the same way") for each in sorted(rest, key=lambda e: e.line if e else 0)
    ]
    more = sum(each.count for each in races) - 1
    tally = f" {more:,} more {'access races' if more == 1 else 'accesses race'} in the same way."
    text = [f"Race on {race.element} {where}", *quote(rows), _cure(race) + tally * (more > 0)]
    return Problem(
        "race", line_numbers([row[0] for row in rows]), threads[1], blocks[1], "\n".join(text)
    )


def _cure(race: _Race) -> str:
    earlier, later = race.sites
    verbs = {earlier.verb, later.verb}
    first, second = (site.location.line if site.location else 0 for site in race.sites)
    is_one_line = earlier.location == later.location
    own_element = "Give each thread an element of its own, or combine the values with an atomic."
    if verbs == {"write"} and (race.is_beyond_barriers or race.distance == 2):
        return f"Two threads write one element, and no barrier helps with that. {own_element}"
    if is_one_line and race.distance == 2 and earlier.verb == "read":
        return (
            "Several threads update one element. Use an atomic such as atomicAdd, "
            "or write the results to a separate array."
        )
    if race.is_beyond_barriers:
        return (
            "Several threads update one element, and no barrier helps with that. Use an atomic "
            "such as atomicAdd, or check the index if each should have an element of its own."
        )
    if race.distance == 2:
        return (
            "__syncthreads() does not reach across blocks. Write to a separate array, "
            "use atomics on both sides, or split the kernel in two."
        )

    barrier = (
        "__syncthreads()" if race.distance else "__syncthreads(), or for one warp __syncwarp(),"
    )
    if first > second:
        place = f"after line {first}, before line {second} runs again"
    elif is_one_line and verbs == {"write"}:
        place = "between them"
    elif is_one_line:
        place = "between this line's reads and its writes, or use an atomic"
    else:
        place = "between the two lines"
    # In these two cases, only the author knows which is meant.
    if verbs == {"write"}:
        return (
            f"Two threads write one element. {own_element} "
            f"Only if the later write is meant to replace the earlier, put {barrier} {place}."
        )
    if race.is_collision and earlier.verb == "read" and first < second:
        return (
            "Several threads read this element and then write it. If each adds its part, use an "
            f"atomic such as atomicAdd. Otherwise put {barrier} {place}."
        )
    return f"Put {barrier} {place}."
