"""CUDA's error codes, and the exception by which a call returns one."""

import re
from collections.abc import Sequence

from gpulab.backends.compiler.source import Location
from gpulab.programs.toolchain import INCLUDE

_TABLE = re.findall(
    r'GPULAB_ERROR\(cudaError(\w+), (\d+), "(.*)"\)', (INCLUDE / "gpulab/errors.inc").read_text()
)
CODES = {name: int(code) for name, code, _ in _TABLE}
TEXTS = {name: text for name, _, text in _TABLE}

Row = tuple[Location | None, str]  # a line, and a remark on it


class CudaError(Exception):
    """`name` is that of the code, less its cudaError.

    With a `kind`, it is a mistake even if the program deals with the error.
    """

    def __init__(
        self, name: str, why: str = "", *, kind: str = "", rows: Sequence[Row] = ()
    ) -> None:
        self.name, self.code, self.why, self.kind, self.rows = name, CODES[name], why, kind, rows


def require(condition: object, why: str, name: str = "InvalidValue") -> None:
    if not condition:
        raise CudaError(name, why)
