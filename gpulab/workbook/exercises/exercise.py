"""An exercise: its check, and its hints."""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import gpulab
from gpulab.core.device import device, pinned, use
from gpulab.errors import ArgumentError, Error
from gpulab.workbook.exercises import budgets
from gpulab.workbook.exercises.cases import Call, Case
from gpulab.workbook.exercises.watching import Stop, devices_used, switched_off, watched
from gpulab.workbook.outdated import Outdated


class CheckFailed(Error, AssertionError):
    """An answer to an exercise is wrong."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the frames, which are the checker's and not the student's.
        return [str(self)]


def exercise(
    *, sizes: Sequence[Any], hints: Sequence[str] = ()
) -> Callable[[Callable[..., Case]], "Exercise"]:
    """Makes an exercise of a function `(rng, *size)` that returns a `Launch` or a `Call`.

    Each of `sizes` is a value or a tuple of values. List them from small to large.
    """
    return lambda make: Exercise(make, sizes, hints)


class Exercise:
    """`failed_case` has the `arguments`, and for a kernel the `launch`, of the latest failure."""

    def __init__(
        self, make: Callable[..., Case], sizes: Sequence[Any], hints: Sequence[str]
    ) -> None:
        self.name = make.__name__
        self.hints = (hints,) if isinstance(hints, str) else tuple(hints)
        self.failed_case: Case | None = None
        self._make = make
        self._sizes = [size if isinstance(size, tuple) else (size,) for size in sizes]
        self._hints_shown = 0
        if not self._sizes:
            raise ArgumentError(f"The exercise {self.name} needs at least one size.")

    def __repr__(self) -> str:
        return f"<Exercise {self.name}: call .check(your_answer) or .hint()>"

    def hint(self) -> None:
        """Prints the hints so far, and one more."""
        self._hints_shown += 1
        for number, text in enumerate(self.hints[: self._hints_shown], start=1):
            print(f"Hint {number} of {len(self.hints)}: {text}")
        if self._hints_shown > len(self.hints):
            print("There are no more hints.")

    def check(self, answer: Any, /, *more: Any, seed: int = 0) -> None:
        """Raises `CheckFailed` unless the answer is right. Another `seed` draws other inputs."""
        attempt = _Attempt(self, (answer, *more), seed)
        self.failed_case = None
        for each in (answer, *more):
            if isinstance(each, Outdated):
                raise CheckFailed(str(each))
        # A fault would cost a GPU its context, so the answer must get past the emulator first.
        with pinned("emulator"), use("emulator"):
            runs = [attempt.run_watched(size) for size in self._sizes]
            attempt.require_kernels(*runs[-1])
            statements = [lines for run in runs if (lines := attempt.require_budgets(*run))]
        places = "the emulator"
        if not device().emulated:
            with devices_used() as devices:
                for size in self._sizes:
                    attempt.run(size, attempt.case(size))
            places += f" and the {device().name}" * (device().name in devices)
        count = len(self._sizes)
        print(f"Passed {self.name}: right on {count} input{'s' * (count > 1)}, on {places}.")
        for line in statements[-1] if statements else []:
            print(f"  {line}")


Size = tuple[Any, ...]


class _Attempt:
    def __init__(self, exercise: Exercise, answers: Sequence[Any], seed: int) -> None:
        self._exercise, self._answers, self._seed = exercise, answers, seed

    def case(self, size: Size) -> Case:
        rng = np.random.default_rng([self._seed, self._exercise._sizes.index(size)])
        case = self._exercise._make(rng, *size)
        if not isinstance(case, Case):
            raise ArgumentError(f"{self._exercise.name} must return a Launch or a Call: {case!r}")
        return case

    def run(self, size: Size, case: Case) -> None:
        with self._blaming(size, case):
            results = case._run(self._answers)
        self._compare(size, case, results)

    def run_watched(self, size: Size) -> tuple[Size, Case, budgets.Usage]:
        case = self.case(size)
        counters = {name for budget in case.budgets for name in budgets.terms(budget)}
        with self._blaming(size, case), watched(counters) as usage:
            results = case._run(self._answers)
        self._compare(size, case, results)
        return size, case, usage

    def require_kernels(self, size: Size, case: Case, usage: budgets.Usage) -> None:
        if not isinstance(case, Call) or case._on_host:
            return
        for name in case._kernels or [""]:
            kernel = f"the kernel {name}" if name else "a kernel"
            if not (name in usage.kernels if name else usage.kernels):
                raise self._failure(
                    size, case, f"The result is right, but {kernel} must compute it."
                )
            again, is_right = self.case(size), False
            with contextlib.suppress(Exception, Stop):  # it may well trip over the missing values
                with switched_off(name, usage.totals["launches"]):
                    results = again._run(self._answers)
                is_right = not again._mistake(self._answers, results)
            if is_right:
                text = (
                    f"The result is right even if launches do nothing. It must come from {kernel}."
                )
                raise self._failure(size, case, text)

    def require_budgets(self, size: Size, case: Case, usage: budgets.Usage) -> list[str]:
        if complaints := [text for b in case.budgets if (text := budgets.complaint(b, usage))]:
            title = "The results are right, but the exercise asks for another way to them."
            raise self._failure(size, case, "\n".join([title, *complaints]), show_input=False)
        return [budgets.statement(budget, usage) for budget in case.budgets if not budget.quiet]

    def _compare(self, size: Size, case: Case, results: list[Any]) -> None:
        with self._blaming(size, case):
            if mistake := case._mistake(self._answers, results):
                raise Stop(mistake)

    @contextlib.contextmanager
    def _blaming(self, size: Size, case: Case) -> Iterator[None]:
        try:
            yield
        except NotImplementedError as error:
            text = f"Some code is not written yet.\n{_own_frames(error)}"
            raise self._failure(size, case, text, show_input=False) from None
        except Stop as stop:
            raise self._failure(size, case, str(stop)) from None
        except (Exception, SystemExit) as error:
            kind = next(c.__name__ for c in type(error).__mro__ if not c.__name__.startswith("_"))
            text = f"{_own_frames(error)}{kind}: {error}"
            raise self._failure(size, case, text) from error

    def _failure(self, size: Size, case: Case, text: str, show_input: bool = True) -> CheckFailed:
        exercise = self._exercise
        exercise.failed_case = self.case(size)
        names = list(inspect.signature(exercise._make).parameters)[1:]
        label = ", ".join(f"{name}={value}" for name, value in zip(names, size, strict=False))
        where = "" if device().emulated else f" on the {device().name}, though not on the emulator,"
        parts = [f"{exercise.name} fails{where} for {label}.", text.rstrip()]
        if show_input:
            parts.append(
                "\n".join(["The smallest input that failed:", *case._describe(self._answers)])
            )
        if exercise.hints:
            prefix = "exercises." * (exercise._make.__module__ != "__main__")
            parts.append(f"For a hint, run {prefix}{exercise.name}.hint() in a new cell.")
        return CheckFailed("\n\n".join(parts))


def _own_frames(error: BaseException) -> str:
    """The lines of the student's code that led to an error."""
    foreign = [Path(package.__file__ or "").parent for package in (gpulab, np, contextlib)]
    return "".join(
        f"  line {frame.lineno} of {frame.name}:  {frame.line}\n"
        for frame in traceback.extract_tb(error.__traceback__)[-20:]
        if not any(map(Path(frame.filename).is_relative_to, foreign))
    )
