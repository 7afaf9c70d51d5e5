"""Who touched which element, and in which barrier phase."""

import html
import math

import numpy as np

from gpulab.analysis.study import Study, Watcher
from gpulab.backends.emulator import faults
from gpulab.backends.emulator.access import Site, Target
from gpulab.backends.emulator.batch import Batch, Frame
from gpulab.backends.emulator.flow import Wait
from gpulab.errors import LaunchError
from gpulab.formatting import html_table, text_table

MAX_THREADS, MAX_ACCESSES = 2**14, 2**20
_MOST_ROWS = 20
_SPACES = {"global": "global", "shared": "shared", "const": "constant"}
_RECORD = np.dtype(
    [
        *((name, np.int64) for name in ("step", "phase", "line", "block", "thread")),
        *((name, object) for name in ("kind", "space", "array")),
        *((name, np.int64) for name in ("index", "offset", "size")),
    ]
)


class Trace:
    """`accesses` is a NumPy record array, in the order in which the accesses ran."""

    def __init__(self, study: Study) -> None:
        threads = math.prod(study.shape.grid) * math.prod(study.shape.block)
        if threads > MAX_THREADS:
            raise LaunchError(f"A trace takes at most {MAX_THREADS:,} threads, not {threads:,}.")
        recorder = _Recorder()
        study.run(recorder)
        self.kernel = study.kernel.name
        self.accesses = np.concatenate([np.zeros(0, _RECORD), *recorder.steps])

    def select(self, **wanted: object) -> np.ndarray:
        """The accesses with these values, as in `select(array="tile", kind="read", thread=3)`."""
        chosen = np.ones(len(self.accesses), bool)
        for field, value in wanted.items():
            chosen &= self.accesses[field] == value
        return self.accesses[chosen]

    def __repr__(self) -> str:
        return f"{self._title()}\n{text_table([_COLUMNS, *self._rows()])}"

    def _repr_html_(self) -> str:
        return f"<div>{html.escape(self._title())}</div>{html_table(_COLUMNS, self._rows())}"

    def _title(self) -> str:
        count = len(self.accesses)
        shown = f", of which these are the first {_MOST_ROWS}" * (count > _MOST_ROWS)
        return f"Trace of {self.kernel}: {count:,} accesses{shown}"

    def _rows(self) -> list[list[str]]:
        return [[str(access[name]) for name in _COLUMNS] for access in self.accesses[:_MOST_ROWS]]


_COLUMNS = ["phase", "line", "block", "thread", "kind", "array", "index"]


class _Recorder(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[np.ndarray] = []
        self._count = 0

    def begin(self, batch: Batch) -> None:
        self._phases = np.zeros(batch.blocks, int)

    def barrier(self, batch: Batch, wait: Wait, mask: np.ndarray) -> None:
        self._phases += mask.any(axis=0)

    def access(
        self, frame: Frame, site: Site, targets: list[Target], values: list[np.ndarray]
    ) -> None:
        super().access(frame, site, targets, values)
        batch = frame.batch
        for region, offsets, mask in targets:
            variable = batch.job.describe(region)
            if region.space not in _SPACES or (region.symbol and variable is None):
                continue  # a thread's own memory, or the compiler's
            blocks, threads = np.nonzero(batch.everyone(mask).T)
            self._count += len(threads)
            if self._count > MAX_ACCESSES:
                raise LaunchError(
                    f"A trace holds at most {MAX_ACCESSES:,} accesses. Use less data."
                )
            step = np.zeros(len(threads), _RECORD)
            step["step"], step["phase"] = len(self.steps), self._phases[blocks]
            step["line"] = site.location.line if site.location else 0
            step["block"], step["thread"] = batch.block_numbers[blocks], threads
            step["kind"], step["space"] = site.verb.split()[0], _SPACES[region.space]
            step["array"] = faults.name_of(batch, region)
            step["offset"], step["size"] = batch.everyone(offsets)[threads, blocks], site.width
            step["index"] = step["offset"] // (faults.layout(variable.type)[0] if variable else 1)
            self.steps.append(step)
