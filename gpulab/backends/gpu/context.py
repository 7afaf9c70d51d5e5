"""The GPU's primary context, and the translation of CUDA's errors into advice."""

import atexit
from types import TracebackType
from typing import Any

import pycuda.driver as cuda

from gpulab.errors import Error, KernelFault, LaunchError, OutOfMemory

# PyCUDA passes on the driver's text, but not its error code.
_FATAL = {
    "illegal memory access": "out-of-bounds",
    "misaligned address": "misaligned",
    "device-side assert": "assert",
    "launch timed out": "hang",
    "illegal instruction": None,
    "hardware stack error": None,
    "invalid program counter": None,
    "not supported on global/shared address space": None,
    "unspecified launch failure": None,
}
_AFTER_A_FAULT = (
    "The CUDA context is lost, with every array in it: restart Python (in Jupyter, the kernel).\n"
    "To find the line and the thread, call kernel.check(...) with the same arguments, "
    "or run your script with `gpulab check`."
)


class Context:
    """Makes the context current inside a `with` block, in whichever thread that runs.

    PyTorch and CuPy use the primary context too, so memory passes between them and us uncopied.
    """

    def __init__(self, device: cuda.Device) -> None:
        self._context = device.retain_primary_context()
        self._fault: str | None = None
        self.last_kernel = ""
        self.discarded: list[object] = []
        self.pinned: list[object] = []  # never freed, since a kernel may still write to it
        self.is_closed = False
        atexit.register(self._close)

    def __enter__(self) -> None:
        if self._fault:
            raise KernelFault(f"An earlier kernel failed: {self._fault}.\n{_AFTER_A_FAULT}")
        try:
            self._context.push()
        except cuda.Error as error:
            raise self._explain(error) from None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if not (self._fault or error):
            self.discarded.clear()
        self._context.pop()
        if isinstance(error, cuda.Error):
            raise self._explain(error) from None

    def _close(self) -> None:
        """PyCUDA's objects clean up in silence once their context is detached."""
        self.is_closed = True
        self._context.detach()

    def _explain(self, error: cuda.Error) -> Error:
        cause = str(error).partition(" failed: ")[2] or str(error)
        for phrase, kind in _FATAL.items():
            if phrase in cause:
                self._fault = cause
                # Launches are asynchronous, so the error shows at some later call.
                culprit = f" It came from {self.last_kernel} or from a kernel before it."
                message = (
                    f"A kernel failed on the GPU: {cause}.{culprit if self.last_kernel else ''}"
                )
                return KernelFault(f"{message}\n{_AFTER_A_FAULT}", kind)
        if "out of memory" in cause:
            return OutOfMemory("The GPU is out of memory. See gl.memory(), and free some arrays.")
        if "cuLaunch" in str(error):
            return LaunchError(f"The GPU refused the launch: {cause}. Try a smaller block.")
        return Error(f"CUDA reported: {error}. Run `gpulab doctor` to check the set-up.")


class Owned:
    """Holds a PyCUDA object, which can only be destroyed cleanly while its context is current."""

    def __init__(self, context: Context, value: Any) -> None:
        self.value = value
        self._discarded = context.discarded

    def __del__(self) -> None:
        self._discarded.append(self.value)
