"""The calls that allocate and free memory."""

from gpulab.programs.emulated import device
from gpulab.programs.emulated.allocations import Allocation, Kind, Registered
from gpulab.programs.emulated.errors import CudaError, require
from gpulab.programs.emulated.queue import Work
from gpulab.programs.emulated.state import State, call

_PITCH = 512
_MEMORY_TYPES = {"pinned": 1, "device": 2, "symbol": 2, "managed": 3}


def _allocate(state: State, result: int, size: int, kind: Kind) -> None:
    if any(each.forbids_allocation for each in state.queue.captures.values()):
        why = "Memory cannot be allocated while a stream is being captured."
        state.queue.invalidate_captures(CudaError("StreamCaptureUnsupported", why))
    state.give(result, "q", 0)  # which stays there if it fails, or is given no size
    if size:
        state.give(result, "q", state.allocations.allocate(size, kind, state.location).address)


@call("cudaMalloc")
def malloc(state: State, result: int, size: int) -> None:
    _allocate(state, result, size, "device")


@call("cudaMallocAsync")
def malloc_async(state: State, result: int, size: int, stream: int) -> None:
    state.stream(stream)
    _allocate(state, result, size, "device")


@call("cudaMallocPitch")
def malloc_pitch(state: State, result: int, pitch: int, width: int, height: int) -> None:
    state.give(pitch, "q", width + -width % _PITCH)
    _allocate(state, result, (width + -width % _PITCH) * height, "device")


@call("cudaMallocManaged")
def malloc_managed(state: State, result: int, size: int, flags: int) -> None:
    require(flags in (1, 2), "The flags must be cudaMemAttachGlobal or cudaMemAttachHost.")
    _allocate(state, result, size, "managed")


@call("cudaMallocHost", "cudaHostAlloc")
def malloc_host(state: State, result: int, size: int, flags: int = 0) -> None:
    require(0 <= flags < 8, f"{flags} is no combination of its flags.")
    _allocate(state, result, size, "pinned")


def _to_free(state: State, address: int, kinds: tuple[Kind, ...]) -> Allocation:
    found = state.allocations.near(address)
    if found is None:
        raise CudaError("InvalidValue", "CUDA did not allocate this pointer. Use free or delete.")
    if not found.region:
        why = "Free it once, or set the pointer to null afterwards."
        raise CudaError("InvalidValue", why, kind="double-free", rows=found.rows())
    if found.kind not in kinds or found.name:
        right = (
            "cudaFreeHost" if found.kind == "pinned" else "no call" if found.name else "cudaFree"
        )
        raise CudaError("InvalidValue", f"This is {found}, which {right} frees.", rows=found.rows())
    if address != found.address:
        raise CudaError("InvalidValue", "It is not the start of its allocation.", rows=found.rows())
    return found


@call("cudaFree", "cudaFreeHost")
def free(state: State, address: int) -> None:
    if address:
        kinds: tuple[Kind, ...] = ("device", "managed") if state.name == "cudaFree" else ("pinned",)
        allocation = _to_free(state, address, kinds)
        device.synchronize(state)
        state.allocations.free(allocation, state.location)


@call("cudaFreeAsync")
def free_async(state: State, address: int, stream: int) -> None:
    if address:
        allocation, location = _to_free(state, address, ("device",)), state.location
        work = Work(
            "event", state.name, location, lambda _: state.allocations.free(allocation, location)
        )
        state.queue.put(state.stream(stream), work)


@call("cudaHostRegister")
def register(state: State, address: int, size: int, flags: int) -> None:
    require(
        address and size > 0 and not state.allocations.near(address),
        "It needs the host's own memory.",
    )
    registered = state.allocations.registered
    overlaps = any(-size < address - each.address < each.size for each in registered)
    require(not overlaps, "It is registered already.", "HostMemoryAlreadyRegistered")
    registered.append(Registered(address, size))


@call("cudaHostUnregister")
def unregister(state: State, address: int) -> None:
    found = state.allocations.registration(address)
    if found is None or found.address != address:
        raise CudaError("HostMemoryNotRegistered", "It is not the start of a registered range.")
    device.synchronize(state)
    state.allocations.registered.remove(found)
    if found.mirror:
        state.allocations.free(found.mirror, state.location)


def _mirrored(state: State, found: Registered, address: int) -> int:
    if found.mirror is None:
        found.mirror = state.allocations.allocate(found.size, "pinned", state.location)
        found.mirror.name = "registered memory"
    return found.mirror.address + address - found.address


@call("cudaHostGetDevicePointer")
def device_pointer(state: State, result: int, address: int, flags: int) -> None:
    if registered := state.allocations.registration(address):
        address = _mirrored(state, registered, address)
    found = state.allocations.near(address)
    why = "It needs memory from cudaHostAlloc or cudaHostRegister."
    require(found and found.region and found.kind == "pinned", why)
    state.give(result, "q", address)


@call("cudaPointerGetAttributes")
def attributes(state: State, result: int, address: int) -> None:
    found = state.allocations.near(address)
    if found and found.region and found.holds(address):
        on_host = address if found.kind in ("managed", "pinned") else 0
        state.give(result, "iiqq", _MEMORY_TYPES[found.kind], 0, address, on_host)
    elif registered := state.allocations.registration(address):
        on_device = _mirrored(state, registered, address)
        state.give(result, "iiqq", _MEMORY_TYPES["pinned"], 0, on_device, address)
    else:
        state.give(result, "iiqq", 0, -2, 0, address)


@call("cudaMemGetInfo")
def info(state: State, free: int, total: int) -> None:
    state.give(free, "q", state.allocations.free_bytes())
    state.give(total, "q", state.emulator.device.total_memory)


def _require_managed(state: State, address: int, size: int) -> None:
    """All memory is equally near here, so hints about it are only checked."""
    found = state.allocations.near(address)
    is_managed = found and found.region and found.kind == "managed" and found.holds(address, size)
    require(is_managed, "The range must lie within one allocation of cudaMallocManaged.")


@call("cudaMemPrefetchAsync")
def prefetch(state: State, address: int, size: int, place: int, stream: int) -> None:
    _require_managed(state, address, size)
    device.require_device(max(place, 0))
    state.stream(stream)


@call("cudaMemAdvise")
def advise(state: State, address: int, size: int, advice: int, place: int) -> None:
    _require_managed(state, address, size)
    require(1 <= advice <= 6, f"There is no advice {advice}.")


@call("cudaStreamAttachMemAsync")
def attach(state: State, stream: int, address: int, size: int, flags: int) -> None:
    _require_managed(state, address, size)
    state.stream(stream)
