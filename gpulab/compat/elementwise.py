"""`ElementwiseKernel`, on which all arithmetic of a `GPUArray` is built too."""

import builtins
import functools
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from gpulab.compat.devices import in_its_stream
from gpulab.compat.dtypes import ScalarArg, dtype_to_ctype
from gpulab.compat.errors import refuse, report_mismatch
from gpulab.compat.function import Function
from gpulab.compat.generated import first_array, generate, launch, require_contiguous, splay

_Array = TypeVar("_Array")


def get_elwise_kernel(
    arguments: str | Sequence[ScalarArg],
    operation: str,
    name: str = "kernel",
    keep: bool = False,
    options: Sequence[str] | None = None,
    *,
    preamble: str = "",
    loop_prep: str = "",
    after_loop: str = "",
    use_range: bool = False,
) -> Function:
    """A prepared kernel, whose last arguments are `n`, or else `start`, `stop` and `step`."""
    if not isinstance(arguments, str):
        arguments = ", ".join(each.declarator() for each in arguments)
    kernel = generate(
        "elementwise_range" if use_range else "elementwise",
        name,
        options,
        arguments=arguments,
        operation=operation,
        preamble=preamble,
        loop_prep=loop_prep,
        after_loop=after_loop,
    ).get_function(name)
    return kernel.prepare(each.type.dtype for each in kernel.signature.parameters)


class ElementwiseKernel:
    def __init__(self, *pieces: Any, **named: Any) -> None:
        """Takes what `get_elwise_kernel` takes. As in PyCUDA, it compiles at the first call."""
        self._kernel = functools.cache(functools.partial(get_elwise_kernel, *pieces, **named))

    @in_its_stream
    def __call__(
        self, *args: Any, range: Any = None, slice: Any = None, stream: object = None
    ) -> None:
        if range is not None and slice is not None:
            raise TypeError("Give range= or slice=, not both.")
        has_range = range is not None or slice is not None
        kernel = self._kernel(use_range=has_range)
        count = first_array(kernel, args, own_parameters=3 if has_range else 1).size
        bounds: Sequence[int] = [count]
        if has_range:
            bounds = slice.indices(count) if slice else (range.start, range.stop, range.step or 1)
            count = len(builtins.range(*bounds))
        launch(kernel, [*args, *bounds], splay(count)[0])

    def __getattr__(self, name: str) -> Any:
        refuse("ElementwiseKernel", name)


def evaluate(expression: str, out: _Array, **operands: Any) -> _Array:
    """Sets each element of `out` to a C expression, in which `T` is the operands' common type.

    An operand is a NumPy number, or a `GPUArray` with the shape of `out` or with one element.
    """
    target: Any = out
    arrays = {name: each for name, each in operands.items() if hasattr(each, "gpudata")}
    for array in (target, *arrays.values()):
        require_contiguous(array)
        if array.shape not in ((), target.shape):
            raise NotImplementedError(f"PyCUDA does not broadcast {array.shape} to {target.shape}.")
    compare_orders(target, *arrays.values())

    spelled = {name: f"{name}[{'i' if each.shape else 0}]" for name, each in arrays.items()}
    if re.search(r"\bT\b", expression):
        spelled["T"] = dtype_to_ctype(np.result_type(*(each.dtype for each in operands.values())))
    expression = re.sub(r"\w+", lambda word: spelled.get(word[0], word[0]), expression)
    parameters = [f"{dtype_to_ctype(target.dtype)} *out"] + [
        f"const {dtype_to_ctype(each.dtype)} {'*' * (name in arrays)}{name}"
        for name, each in operands.items()
    ]
    _operation(", ".join(parameters), f"out[i] = {expression}")(out, *operands.values())
    return out


def compare_orders(*arrays: Any) -> None:
    """PyCUDA pairs elements by their place in memory, not by their index."""
    flags = [each.flags for each in arrays]
    if not (all(each.c_contiguous for each in flags) or all(each.f_contiguous for each in flags)):
        report_mismatch(
            "An array in C order meets one in Fortran order, such as a transpose.\n"
            "PyCUDA pairs their elements as they lie in memory. Use np.ascontiguousarray before "
            "to_gpu, and transpose with a kernel."
        )


@functools.cache
def _operation(parameters: str, statement: str) -> ElementwiseKernel:
    return ElementwiseKernel(parameters, statement, "gpuarray_operation")
