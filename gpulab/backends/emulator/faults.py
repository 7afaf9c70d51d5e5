"""Says what went wrong in a running kernel: the place, the thread, the numbers, a cure."""

import math

import numpy as np

from gpulab.backends.compiler.source import Location
from gpulab.backends.compiler.types import CType, FixedArray, Pointer
from gpulab.backends.emulator import lanes
from gpulab.backends.emulator.batch import Batch
from gpulab.backends.emulator.regions import Region
from gpulab.backends.interface import Dim3
from gpulab.errors import KernelFault

BUDGET_VARIABLE = "GPULAB_HANG_SECONDS"
_SPACES = {"shared": " (shared memory)", "const": " (constant memory)", "local": " (per thread)"}


def fault(
    batch: Batch, kind: str, culprits: np.ndarray, location: Location | None, what: str, cure: str
) -> KernelFault:
    lane = lanes.first_of(culprits)
    thread, block = batch.position("tid", lane), batch.position("ctaid", lane)
    lines = [f"{what} in {batch.job.kernel}, {who(batch, lane)}"]
    if location:
        lines.append(f"  {location}  {location.text.strip()}")
    others = np.count_nonzero(batch.everyone(culprits)) - 1
    if others:
        cure += f" At least {others} more thread{' does' if others == 1 else 's do'} the same."
    lines.append(cure)
    return KernelFault("\n".join(lines), kind, location.line if location else None, thread, block)


def bad_access(
    batch: Batch,
    culprits: np.ndarray,
    location: Location | None,
    verb: str,
    region: Region,
    offset: int,
    width: int,
) -> KernelFault:
    """An access that is misaligned, or not wholly inside its region."""
    variable = batch.job.describe(region)
    name, space = name_of(batch, region), _SPACES.get(region.space, "")
    if 0 <= offset <= region.size - width:
        what = f"Misaligned {verb} of {width} bytes at byte {offset} of {name}{space}"
        cure = f"The address must be a multiple of {width}. Check the index before a pointer cast."
        return fault(batch, "misaligned", culprits, location, what, cure)

    if variable:
        element, inner = layout(variable.type)
        rows = region.size // element // math.prod(inner)
        count = " x ".join(map(str, [rows, *inner]))
        extent = f"{name} has {count} element{'s' * (count != '1')}."
    else:
        extent = f"It has {region.size} bytes."
    if 0 <= offset < region.size:
        extent += f" This access is {width} bytes wide, and ends beyond them."
    if variable and region.space == "shared" and variable.type.size == 0:
        cure = f"Its size comes from the launch, which gave shared={region.size} bytes."
    else:
        cure = "Check the index, or guard the access, as in `if (i < n)`."
    what = f"Out-of-bounds {verb} of {element_at(batch, region, offset)}"
    return fault(batch, "out-of-bounds", culprits, location, what, f"{extent} {cure}")


def bad_pointer(
    batch: Batch, culprits: np.ndarray, location: Location | None, verb: str, address: int
) -> KernelFault:
    if abs(address) < 2**32:
        what, cure = "a null pointer", "Pass an array, or set the pointer before it is used."
    else:
        what = f"the wild pointer {address % 2**64:#x}"
        cure = "It points into no array. It may be unset, or its array may have been freed."
    return fault(batch, "out-of-bounds", culprits, location, f"Invalid {verb} through {what}", cure)


def hang(batch: Batch, culprits: np.ndarray, location: Location | None, what: str) -> KernelFault:
    cure = (
        "Check the condition that should end it, for instance `i >= 0` on an unsigned. If it only "
        f"needs longer, raise its budget of {batch.job.budget / 1e6:g} seconds with "
        f"the environment variable {BUDGET_VARIABLE}, or in check with budget=."
    )
    return fault(batch, "hang", culprits, location, f"A {what} that does not seem to end", cure)


def long_loop(
    batch: Batch,
    culprits: np.ndarray,
    location: Location | None,
    rounds: float,
    microseconds: float,
    patience: int,
) -> KernelFault:
    """A loop that is on its way to an end, but needs more than `patience` budgets."""
    seconds = microseconds / 1e6
    enough = math.ceil(1.1 * seconds / patience)
    cure = (
        f"At its pace it ends after {rounds:,.0f} rounds, or about {seconds:,.0f} seconds here. "
        "If that is more rounds than you meant, check its bound. Otherwise share the work among "
        "more threads, make it smaller, or use a GPU. To wait for it, set the environment "
        f"variable {BUDGET_VARIABLE}={enough}, or in check budget={enough}."
    )
    return fault(batch, "hang", culprits, location, "A loop too long for the emulator", cure)


def who(batch: Batch, lane: tuple[int, int]) -> str:
    thread = spell(batch.position("tid", lane), batch.job.shape.block)
    return f"thread {thread} of block {spell(batch.position('ctaid', lane), batch.job.shape.grid)}"


def name_of(batch: Batch, region: Region) -> str:
    variable = batch.job.describe(region)
    return variable.name if variable else ("a variable" if region.symbol else "an array")


def element_at(batch: Batch, region: Region, offset: int) -> str:
    """Such as `tile[3][7] (shared memory)`."""
    variable, space = batch.job.describe(region), _SPACES.get(region.space, "")
    if variable is None:
        return f"byte {offset} of {name_of(batch, region)}{space}"
    element, inner = layout(variable.type)
    is_single = not isinstance(variable.type, Pointer | FixedArray) and 0 <= offset < element
    return f"{variable.name}{'' if is_single else _subscripts(offset // element, inner)}{space}"


def spell(position: Dim3, sizes: Dim3) -> str:
    """Only the axes that the launch uses: 5, or (5, 2)."""
    axes = max(axis for axis in range(3) if axis == 0 or sizes[axis] > 1) + 1
    return str(position[0] if axes == 1 else position[:axes])


def layout(type_: CType) -> tuple[int, list[int]]:
    """The size of one element, and the lengths of all dimensions but the first."""
    lengths = []
    if isinstance(type_, Pointer):
        type_, lengths = type_.target, [0]
    while isinstance(type_, FixedArray):
        lengths.append(type_.length)
        type_ = type_.element
    return type_.size or 1, lengths[1:]


def _subscripts(index: int, inner: list[int]) -> str:
    subscripts = ""
    for length in reversed(inner):
        index, last = divmod(index, length)
        subscripts = f"[{last}]{subscripts}"
    return f"[{index}]{subscripts}"
