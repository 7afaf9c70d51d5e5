"""The device, its contexts, streams and events. All work is done at once, so nothing ever waits."""

import threading
from typing import Any, Self, cast

from gpulab.backends.emulator.backend import Emulator
from gpulab.compat import constants
from gpulab.compat.constants import device_attribute, event_flags
from gpulab.compat.errors import LogicError, refuse, warn
from gpulab.core.device import backend_named

_PCI_BUS_ID = "0000:00:00.0"


def emulator() -> Emulator:
    return cast(Emulator, backend_named("emulator"))


class Device:
    def __init__(self, number: int | str) -> None:
        if number not in (0, _PCI_BUS_ID):
            raise LogicError(f"There is no device {number!r}. The emulator is device 0.")

    @staticmethod
    def count() -> int:
        return 1

    def name(self) -> str:
        return emulator().device.name

    def pci_bus_id(self) -> str:
        return _PCI_BUS_ID

    def compute_capability(self) -> tuple[int, int]:
        return emulator().device.compute_capability

    def total_memory(self) -> int:
        return emulator().device.total_memory

    def get_attributes(self) -> dict[device_attribute, int]:
        return constants.attributes_of(emulator().device)

    def get_attribute(self, attribute: device_attribute) -> int:
        return self.get_attributes()[attribute]

    def make_context(self, flags: int = 0) -> "Context":
        context = Context()
        context.push()
        return context

    def retain_primary_context(self) -> "Context":
        return _PRIMARY

    def can_access_peer(self, other: "Device") -> bool:
        return False

    def __getattr__(self, name: str) -> int:
        if name.upper() not in device_attribute.__members__:
            refuse("Device", name)
        return self.get_attribute(device_attribute[name.upper()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return 0


class _Stack(threading.local):
    def __init__(self) -> None:
        self.contexts: list[Context] = []
        self.was_warned = False


_stack = _Stack()
_limits = dict(zip(constants.limit, [1024, 2**20, 8 * 2**20], strict=True))


def forget_contexts() -> None:
    _stack.contexts, _stack.was_warned = [], False


def expect_context() -> None:
    if not (_stack.contexts or _stack.was_warned):
        _stack.was_warned = True
        warn(
            "This thread has no current context, so the real PyCUDA would stop here. "
            "Import pycuda.autoinit first, or in another thread call make_context() or push()."
        )


class _Handled:
    @property
    def handle(self) -> int:
        return id(self)

    def __getattr__(self, name: str) -> Any:
        refuse(type(self).__name__, name)


class Context(_Handled):
    """Each thread has its stack of them, but all share one memory."""

    def push(self) -> None:
        _stack.contexts.append(self)

    @staticmethod
    def pop() -> None:
        if not _stack.contexts:
            raise LogicError("Context.pop failed: this thread has no current context.")
        _stack.contexts.pop()

    def detach(self) -> None:
        _stack.contexts = [each for each in _stack.contexts if each is not self]

    @staticmethod
    def get_current() -> "Context | None":
        return _stack.contexts[-1] if _stack.contexts else None

    @staticmethod
    def attach(flags: int = 0) -> "Context":
        return Context.get_current() or _PRIMARY

    @staticmethod
    def get_device() -> Device:
        return Device(0)

    @staticmethod
    def synchronize() -> None:
        pass

    @staticmethod
    def set_limit(limit: constants.limit, value: int) -> None:
        _limits[limit] = value

    @staticmethod
    def get_limit(limit: constants.limit) -> int:
        return _limits[limit]

    @staticmethod
    def set_cache_config(preference: constants.func_cache) -> None:
        """The emulator has no cache."""

    def get_api_version(self) -> int:
        return 3020


_PRIMARY = Context()


class Stream(_Handled):
    def __init__(self, flags: int = 0) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def is_done(self) -> bool:
        return True

    def wait_for_event(self, event: "Event") -> None:
        pass


class Event(_Handled):
    def __init__(self, flags: int = 0) -> None:
        self._has_timing = not flags & event_flags.DISABLE_TIMING
        self._moment: object = None

    def record(self, stream: Stream | None = None) -> Self:
        self._moment = emulator().record()
        return self

    def synchronize(self) -> Self:
        return self

    def query(self) -> bool:
        return True

    def time_since(self, start: "Event") -> float:
        """In milliseconds, of the CPU's time."""
        if not all(each._has_timing and each._moment for each in (start, self)):
            raise LogicError("To be timed, both events need record(), and no DISABLE_TIMING.")
        return 1000 * emulator().seconds_between(start._moment, self._moment)

    def time_till(self, end: "Event") -> float:
        return end.time_since(self)
