"""Sweeping a kernel's block sizes, grid sizes and defines."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpulab.backends.compiler.types import Field, Pointer, parts
from gpulab.core.device import current_backend, device
from gpulab.core.kernel import Kernel
from gpulab.core.sweep import Sweep, Trial
from gpulab.errors import ArgumentError, CompileError, KernelFault, LaunchError

MAX_CONFIGURATIONS = 10_000
_LAUNCH_KEYS = {"grid", "block", "shared"}


def tune(
    kernel: Kernel,
    args: Sequence[Any],
    space: Mapping[str, Iterable[Any]],
    launch: Callable[..., Mapping[str, Any]] | None,
    expected: ArrayLike | Mapping[str | int, ArrayLike],
    *,
    rtol: float = 1e-4,
    atol: float = 1e-6,
    gpu: str | None = None,
    progress: bool = True,
) -> Sweep:
    """Tries every combination in `space`, and ranks those that give the `expected` result.

    `space` maps names to the values to try. Names in capitals are defines. `launch` is called with
    one value for each name, and returns a dict of `grid`, `block` and perhaps `shared`. It may be
    None if `space` has those names itself. `expected` is what the kernel's one output should hold,
    or a dict by the name or position of each output. The caller's arrays stay as they were.

    A GPU ranks by measured time. The emulator ranks by an estimate for `gpu`, by default an H100.
    """
    from tqdm import tqdm

    from gpulab.analysis import hardware

    if not isinstance(kernel, Kernel):
        raise ArgumentError(f"tune needs a kernel, such as module.name, not {kernel!r}.")
    configurations = _configurations(kernel, space)
    outputs = _outputs(kernel, expected)
    if gpu is not None and not device().emulated:
        raise ArgumentError('gpu= asks for an estimate: tune inside `with gl.use("emulator"):`.')
    target = hardware.choose(gpu, current_backend().hardware)

    trials = []
    variants: dict[str, Kernel] = {}
    for config in tqdm(configurations, f"Tuning {kernel.name}", disable=not progress):
        defines = {name: value for name, value in config.items() if name.isupper()}
        trial = Trial(config, _launch_for(launch, config))
        trials.append(trial)
        try:
            if repr(defines) not in variants:
                variants[repr(defines)] = kernel.with_defines(defines)
            trial.kernel = variants[repr(defines)]
            trial.reason = _difference(trial.kernel, args, trial.launch, outputs, rtol, atol)
        except (CompileError, LaunchError) as error:
            trial.reason = str(error).partition("\n")[0]
        except KernelFault as fault:
            if not device().emulated:  # the context is lost, and with it the rest of the sweep
                fault.add_note(f"The sweep had come to {config}.")
                raise
            trial.reason = f"line {fault.line}: " + str(fault).partition("\n")[0]
        if trial.kernel and not trial.reason:
            _rate(trial, trial.kernel, args, gpu)
    return Sweep(kernel.name, trials, target.name, estimated=device().emulated)


def _configurations(kernel: Kernel, space: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    choices = {}
    for name, values in space.items():
        if isinstance(values, str) or not np.iterable(values):
            raise ArgumentError(f"space[{name!r}] must be a list of values, not {values!r}.")
        if name.isupper() and not kernel.source.mentions(name):
            raise ArgumentError(
                f"{name} is in capitals, so it is a define, but the source never uses it."
            )
        choices[name] = list(itertools.islice(values, MAX_CONFIGURATIONS + 1))
    combinations = list(
        itertools.islice(itertools.product(*choices.values()), MAX_CONFIGURATIONS + 1)
    )
    if not 0 < len(combinations) <= MAX_CONFIGURATIONS:
        raise ArgumentError(f"space must have from 1 to {MAX_CONFIGURATIONS:,} combinations.")
    return [dict(zip(choices, values, strict=True)) for values in combinations]


def _launch_for(
    launch: Callable[..., Mapping[str, Any]] | None, config: dict[str, Any]
) -> dict[str, Any]:
    shape = launch(**config) if launch else {k: v for k, v in config.items() if not k.isupper()}
    if not isinstance(shape, Mapping) or not {"grid", "block"} <= set(shape) <= _LAUNCH_KEYS:
        raise ArgumentError(f"A launch is a dict of grid, block and perhaps shared, not {shape!r}.")
    return dict(shape)


def _outputs(kernel: Kernel, expected: Any) -> dict[str, np.ndarray]:
    """What each output should hold, by its parameter's name."""
    parameters = kernel.signature.parameters
    writable = [name for name, field in _pointers(parameters).items() if not field[1].const]
    if not isinstance(expected, Mapping):
        if len(writable) != 1:
            raise ArgumentError(
                f"{kernel.name} can write {writable}. Say which: expected={{name: values}}."
            )
        expected = {writable[0]: expected}
    names = dict(enumerate(parameter.name for parameter in parameters))
    outputs = {names.get(key, key): np.asarray(values).ravel() for key, values in expected.items()}
    if not outputs or not set(outputs) <= set(writable):
        raise ArgumentError(
            f"expected names {list(expected)}, but {kernel.name} can write {writable}."
        )
    return outputs


def _pointers(parameters: Sequence[Field]) -> dict[str, tuple[Field, Pointer]]:
    fields = (part for parameter in parameters for part in parts(parameter))
    return {field.name: (field, field.type) for field in fields if isinstance(field.type, Pointer)}


def _difference(
    kernel: Kernel,
    args: Sequence[Any],
    launch: Mapping[str, Any],
    outputs: Mapping[str, np.ndarray],
    rtol: float,
    atol: float,
) -> str:
    """How the kernel's result differs from what is expected. Empty if it does not."""
    bound, run = kernel.prepare(args, launch["grid"], launch["block"], launch.get("shared", 0))
    bound.use_scratch_copies()()
    restore_variables = kernel.compilation.snapshot()
    try:
        run(None)
    finally:
        restore_variables()
    pointers = _pointers(kernel.signature.parameters)
    for name, wanted in outputs.items():
        found = bound.read(pointers[name][0])
        if found.size != wanted.size:
            raise ArgumentError(
                f"{name} has {found.size} elements, but expected has {wanted.size}."
            )
        is_inexact = found.dtype.kind in "fc"
        is_right = np.isclose(found, wanted, rtol, atol) if is_inexact else found == wanted
        if not is_right.all():
            index = is_right.argmin()
            return f"wrong result: {name}[{index}] is {found[index]}, not {wanted[index]}"
    return ""


def _rate(trial: Trial, kernel: Kernel, args: Sequence[Any], gpu: str | None) -> None:
    if not device().emulated:
        trial.seconds = kernel.time(*args, **trial.launch, repeat=15).median
        return
    profile = kernel.profile(*args, **trial.launch, gpu=gpu)
    if profile.occupancy.blocks:
        trial.seconds = profile.estimated_seconds
    else:
        trial.reason = f"the {profile.occupancy.gpu} lacks the {profile.occupancy.limited_by}"
