"""A compiled source on the emulator: its variables, and the launch of its kernels in batches."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpulab.backends.compiler import ptx
from gpulab.backends.compiler.debug_info import DebugInfo, Variable
from gpulab.backends.compiler.source import Location, Source
from gpulab.backends.compiler.types import Pointer, parts
from gpulab.backends.emulator import lanes, lowering
from gpulab.backends.emulator.arithmetic import DTYPES
from gpulab.backends.emulator.batch import Batch, Job
from gpulab.backends.emulator.events import Observer, WorkMeter
from gpulab.backends.emulator.faults import BUDGET_VARIABLE
from gpulab.backends.emulator.heap import Heap
from gpulab.backends.emulator.operands import literal
from gpulab.backends.emulator.regions import NUMBER_SHIFT, Region
from gpulab.backends.emulator.routines import MAX_CALL_DEPTH, Routine, Routines
from gpulab.backends.emulator.watchdog import OutOfWork
from gpulab.backends.interface import (
    MAX_STATIC_SHARED,
    Launch,
    Program,
    Resources,
    Signature,
    by_name,
    signature,
)
from gpulab.errors import CompileError, Error

BATCH_THREADS = 2**16
_BATCH_BYTES = 2**28
# When threads retry a compare-and-swap on one address, each round lets one through.
_RETRYING_THREADS = 2**11
# The most bytes of each kind of variable. All but the last are a GPU's limits.
_LIMITS = {"shared": MAX_STATIC_SHARED, "const": 64 * 1024, "local": 512 * 1024, "global": 2**31}


@dataclass
class _Plan:
    """What a kernel needs to run."""

    routine: Routine
    shared: list[ptx.Variable]
    bytes_per_thread: int
    retries: bool


class EmulatedProgram(Program):
    def __init__(
        self, heap: Heap, source: Source, ir: str, assembly: str, instance: dict[str, str]
    ) -> None:
        """`instance` gives the name that was asked for, by the symbol of a template's instance."""
        self._heap = heap
        self._source = source
        self._info = DebugInfo(ir)
        self._module = ptx.parse(assembly)
        self._routines = Routines(self._module, self._locate)
        self._regions = self._allocate_symbols()

        prototypes = {
            symbol: replace(prototype, name=instance.get(symbol, prototype.name))
            for symbol, prototype in self._info.kernels().items()
        }
        self.kernels = by_name(
            signature(prototypes[s], self._module.functions[s]) for s in prototypes
        )
        self._plans = {symbol: self._plan(symbol, prototypes[symbol].name) for symbol in prototypes}
        self._known = self._info.variables()
        settable = self._info.settable_variables()
        self._symbol_of = {variable.name: symbol for symbol, variable in settable.items()}
        self.variables = {variable.name: variable.type for variable in settable.values()}

    def address_of(self, variable: str) -> int:
        return int(self._regions[self._symbol_of[variable]])

    def resources(self, kernel: Signature) -> Resources:
        return Resources(static_shared=sum(each.size for each in self._plans[kernel.symbol].shared))

    def launch(self, kernel: Signature, arguments: bytes, shape: Launch, stream: object) -> None:
        self._run(kernel, arguments, self._job(kernel, arguments, shape))

    def observe(
        self,
        kernel: Signature,
        arguments: bytes,
        shape: Launch,
        observer: Observer,
        work: WorkMeter,
        blocks: Sequence[int] | None = None,
        budget: float | None = None,
    ) -> None:
        """A launch that is undone afterwards. It may be cut down to some `blocks`, or be given a
        `budget` of seconds."""
        job = self._job(kernel, arguments, shape, budget)
        job.observer, job.work = observer, work
        work.seconds, work.has_run_out = 0, False
        try:
            try:
                self._run(kernel, arguments, job, blocks)
            except OutOfWork:
                work.has_run_out = True
            observer.end(job.originals.keys())
        finally:
            for region, original in job.originals.items():
                region.bytes[:] = original
            # An observer refers to its batch, and would be in a cycle with all that it holds.
            job.observer = None
            job.originals.clear()

    def _job(
        self, kernel: Signature, arguments: bytes, shape: Launch, budget: float | None = None
    ) -> Job:
        describe = partial(self._describe, kernel, arguments)
        return Job(kernel.name, shape, self._heap, 1e6 * (budget or _budget()), describe)

    def _run(
        self, kernel: Signature, arguments: bytes, job: Job, blocks: Sequence[int] | None = None
    ) -> None:
        shape = job.shape
        plan = self._plans[kernel.symbol]
        parameters = []
        for field, declared in zip(
            kernel.parameters, plan.routine.function.parameters, strict=True
        ):
            parameters.append(self._heap.allocate(declared.size, "param", declared.name))
            given = np.frombuffer(arguments, np.uint8, declared.size, field.offset)
            parameters[-1].bytes[: declared.size] = given

        threads = math.prod(shape.block)
        shared = self.resources(kernel).static_shared + shape.shared
        most_threads = _RETRYING_THREADS if plan.retries else BATCH_THREADS
        most_blocks = _BATCH_BYTES // (threads * plan.bytes_per_thread + shared)
        at_once = max(1, min(most_threads // threads, most_blocks))
        blocks = range(math.prod(shape.grid)) if blocks is None else blocks
        with job.output, np.errstate(all="ignore"):  # a GPU overflows and divides by 0 in silence
            for first in range(0, len(blocks), at_once):
                if job.work.seconds > job.work.limit:
                    raise OutOfWork
                batch = Batch(job, np.array(blocks[first : first + at_once]), self._regions)
                _allocate_shared_memory(batch, plan.shared)
                if job.observer:
                    job.observer.begin(batch)
                plan.routine.run(batch, lanes.ALL, parameters)
                job.work.seconds += batch.clock / 1e6

    def may_wait_for_other_blocks(self, kernel: Signature) -> bool:
        blocks = self._plans[kernel.symbol].routine.flow.blocks
        waits = (block for block in blocks if block.is_spin_wait)
        return any(operation.polls for block in waits for operation in block.operations)

    def _locate(self, position: tuple[int, int]) -> Location | None:
        file, line = position
        return self._source.locate(self._module.files.get(file, ""), line)

    def _allocate_symbols(self) -> dict[str, Region]:
        variables = [v for v in self._module.variables.values() if v.space in ("global", "const")]
        _check_size("const", sum(v.size for v in variables if v.space == "const"), "This source")
        _check_size("global", sum(v.size for v in variables), "This source")
        if undefined := [v.name for v in variables if v.is_extern]:
            raise CompileError(f"{undefined[0]} is declared extern, but never defined.")
        regions = {v.name: self._heap.allocate(v.size, v.space, v.name) for v in variables}
        # A function has no bytes, but a pointer to it needs an address.
        regions |= {name: self._heap.allocate(0, "const", name) for name in self._module.functions}
        for variable in variables:
            dtype = DTYPES[variable.type]
            elements = regions[variable.name].bytes.view(dtype)
            elements[:] = 0
            for index, text in enumerate(variable.values):
                elements[index] = literal(_with_addresses(text, regions), dtype)[0, 0]
        return regions

    def _plan(self, symbol: str, name: str) -> _Plan:
        routines = self._routines.reached_from(symbol)
        shared: dict[str, ptx.Variable] = {}
        sizes = []
        for routine in routines:
            variables = self._module.variables | routine.function.variables
            used = (variables[each] for each in sorted(routine.symbols) if each in variables)
            shared |= {each.name: each for each in used if each.space == "shared"}
            local = sum(each.size for each in routine.own_variables)
            _check_size("local", local, name)
            sizes.append(local + 8 * (routine.flow.most_registers + len(routine.own_variables) + 1))
        _check_size("shared", sum(each.size for each in shared.values()), name)
        loops = [block.repeats for each in routines for block in each.flow.blocks if block.repeats]
        bytes_per_thread = sizes[0] + MAX_CALL_DEPTH * max(sizes[1:], default=0)
        return _Plan(
            routines[0], [*shared.values()], bytes_per_thread, any(loop.retries for loop in loops)
        )

    def _describe(self, kernel: Signature, arguments: bytes, region: Region) -> Variable | None:
        """The name and type under which the kernel knows a region."""
        if region.symbol:
            return self._known.get(region.symbol) or lowering.local_array(region.symbol, self._info)
        for part in (part for parameter in kernel.parameters for part in parts(parameter)):
            address = int.from_bytes(arguments[part.offset : part.offset + 8], "little")
            if isinstance(part.type, Pointer) and address >> NUMBER_SHIFT == region.number:
                return Variable(part.name, part.type)
        return None


def _allocate_shared_memory(batch: Batch, variables: list[ptx.Variable]) -> None:
    dynamic = None  # all `extern __shared__` arrays start at one address
    for variable in variables:
        if variable.is_extern:
            dynamic = dynamic or batch.allocate("shared", batch.shape.shared, variable.name)
            batch.symbols[variable.name] = dynamic
        else:
            batch.symbols[variable.name] = batch.allocate("shared", variable.size, variable.name)


def _with_addresses(text: str, regions: dict[str, Region]) -> str:
    """An initial value as a number. It may be `generic(name)+8`, or its byte `0xFF00(...)`."""
    match = ptx.ADDRESS_VALUE.fullmatch(text)
    if not match:
        return text
    address = (
        int(regions[match["symbol"]]) + int(match["offset"] or 0)
        if match["symbol"] in regions
        else 0
    )
    mask = int(match["mask"] or "-1", 0)
    return str((address & mask) // (mask & -mask))


def _check_size(space: str, size: int, owner: str) -> None:
    if size > _LIMITS[space]:
        kind = {"shared": "static shared", "const": "constant", "local": "per-thread"}.get(
            space, space
        )
        raise CompileError(
            f"{owner} declares {size:,} bytes of {kind} memory. The limit is {_LIMITS[space]:,}."
        )


def _budget() -> float:
    text = os.environ.get(BUDGET_VARIABLE, "10")
    if not re.fullmatch(r"\d+(\.\d*)?|inf", text):
        raise Error(f"{BUDGET_VARIABLE} must be a number of seconds, not {text!r}.")
    return float(text)
