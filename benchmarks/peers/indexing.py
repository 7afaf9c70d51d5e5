"""Scans, masks, index arrays and concatenation."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import gpulab as gl
from peers import Contest, described, relative_error, shapes

# The same text runs in both libraries, unless PyTorch's follows. `operands` explains the names.
WORK: dict[str, dict[str, str | None]] = {
    "scan": {
        "x.cumsum(0)": None,
        "x.cumsum(1)": None,
        "x.cumsum()": "x.view(-1).cumsum(0)",
        "mask.cumsum(1)": None,
        "x.cumprod(1)": None,
    },
    "masks": {
        "x[mask]": None,
        "x[row_mask]": None,
        "gl.flatnonzero(mask)": "mask.view(-1).nonzero()[:, 0]",
        "gl.argwhere(mask)": "mask.nonzero()",
        "x[mask] = 0": "x.masked_fill_(mask, 0)",
        "x[mask] = kept": "x.masked_scatter_(mask, kept)",
    },
    "indices": {
        "x[rows]": "x.index_select(0, rows)",
        "x[:, cols]": "x.index_select(1, cols)",
        "x[host_rows]": None,
        "x[rows, labels]": None,
        "gl.take_along_axis(x, each, 1)": "x.gather(1, each)",
        "x[rows] = 0": "x.index_fill_(0, rows, 0)",
        "x[rows] = y": "x.index_copy_(0, rows, y)",
    },
    "joining": {
        "gl.concat([x, y])": "torch.cat([x, y])",
        "gl.concat([x, y], 1)": "torch.cat([x, y], 1)",
        "gl.stack([x, y, x, y])": "torch.stack([x, y, x, y])",
        "gl.stack([x, y], -1)": "torch.stack([x, y], -1)",
        "gl.roll(x, 3, 1)": "x.roll(3, 1)",
        "gl.tile(x, (2, 2))": "x.tile(2, 2)",
        "gl.repeat(x, 2, 0)": "x.repeat_interleave(2, 0)",
        "gl.pad(x, 2)": "torch.nn.functional.pad(x, (2, 2, 2, 2))",
    },
}
TYPES = [torch.float32, torch.float32, torch.float16, torch.float64]


def operands(rows: int, cols: int, dtype: torch.dtype) -> dict[str, Any]:
    with torch.device("cuda"):
        x, y = 1 + 1e-3 * torch.randn(2, rows, cols, dtype=dtype)  # so that products stay finite
        mask, order = torch.rand(rows, cols) < torch.rand(()), torch.randperm(rows)
        return {
            "x": x.clone(),
            "y": y.clone(),
            "mask": mask,
            "kept": y[mask],
            "row_mask": torch.rand(rows) < 0.5,
            "rows": order,
            "host_rows": order.cpu().numpy(),
            "cols": torch.randperm(cols),
            "labels": torch.randint(cols, (rows,)),
            "each": torch.randint(cols, (rows, cols)),
        }


def function(text: str, names: dict[str, Any]) -> Callable[[], Any]:
    """An assignment returns x."""
    scope = names | {"gl": gl, "torch": torch}
    exec(f"def run(): {text}; return x" if " = " in text else f"def run(): return {text}", scope)
    return scope["run"]


def contest(text: str, peers_text: str, shape: tuple[int, ...], dtype: torch.dtype) -> Contest:
    rows, cols = shape
    theirs = operands(rows, cols, dtype)
    tensors = {name: each for name, each in theirs.items() if torch.is_tensor(each)}
    ours = function(text, theirs | {name: gl.asarray(each) for name, each in tensors.items()})

    def error() -> float:
        wide = {name: x.double().clone() for name, x in tensors.items() if x.is_floating_point()}
        exact = function(peers_text, theirs | wide)().double()
        return relative_error(ours(), exact) if exact.any() else float(ours().any())

    # A product's rounding errors add up, one for each factor.
    tolerance = 0 if "cum" not in text else torch.finfo(dtype).eps * (cols if "prod" in text else 8)
    if "cumsum(0)" in text:  # the reference goes down each column in a loop, and so rounds too
        tolerance += torch.finfo(torch.float64).eps * rows**0.5
    peers = {"PyTorch": function(peers_text, theirs)}
    if text.startswith("x[") and text != peers_text:  # which is quicker for some small arrays
        peers["PyTorch, by the same text"] = function(text, theirs)
    return Contest(f"`{text}`, {described(theirs['x'])}", ours, peers, error, tolerance)


def family(name: str, rng: np.random.Generator, count: int) -> Iterator[Callable[[], Contest]]:
    types = [each for each in TYPES if name != "scan" or each != torch.float16]  # it would overflow
    drawn = shapes(rng, count, (2**20, 2**20), lambda rows, cols: rows * cols <= 2**27)
    for shape, text in zip(drawn, itertools.cycle(rng.permutation(list(WORK[name])).tolist())):
        dtype = types[rng.integers(len(types))]
        yield partial(contest, text, WORK[name][text] or text, shape, dtype)


FAMILIES = {name: partial(family, name) for name in WORK}
