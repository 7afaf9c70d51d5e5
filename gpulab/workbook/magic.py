"""The `%%cuda` cell magic."""

import argparse
import shlex
import sys

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.core.magic_arguments import MagicArgumentParser

from gpulab.core.device import device
from gpulab.core.module import Module, compile
from gpulab.errors import Error
from gpulab.workbook import outdated, stubs

_parser = MagicArgumentParser(prog="%%cuda")
_parser.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE")
_parser.add_argument("-I", dest="include_dirs", action="append", default=[], metavar="FOLDER")
_parser.add_argument("--module", metavar="VARIABLE")
_parser.add_argument("--gpu-only", action="store_true")


@magics_class
class CudaMagics(Magics):
    @cell_magic
    def cuda(self, line: str, cell: str) -> None:
        """Compiles the cell as CUDA C++, and makes each kernel a variable of the notebook.

        %%cuda [-D NAME=VALUE]... [-I FOLDER]... [--module VARIABLE] [--gpu-only]

        -D sets a define, and `-D TILE={tile}` takes its value from Python. -I adds a folder of
        headers. --module also keeps the whole module, which has `set_symbol`. --gpu-only skips the
        cell where there is no GPU.
        """
        assert self.shell is not None
        try:
            options = _options(line)
        except UsageError as error:
            outdated.invalidate(self.shell.user_ns, cell, None, str(error))
            raise
        if options.gpu_only and device().emulated:
            print("This cell needs a GPU, so it was skipped.")
            return
        pairs = (text.partition("=") for text in options.defines)
        defines = {name: value if equals else 1 for name, equals, value in pairs}

        try:
            # The empty line stands for the magic's own, so that line numbers are those of the cell.
            module = compile("\n" + cell, defines, include_dirs=options.include_dirs)
        except Error as error:
            outdated.invalidate(self.shell.user_ns, cell, options.module, str(error))
            raise
        if module.warnings:
            print(module.warnings, file=sys.stderr)
        variables = _variables(module)
        if not variables:
            problem = "This cell has no kernel. A kernel is marked __global__."
            outdated.invalidate(self.shell.user_ns, cell, None, problem)
            print(problem, file=sys.stderr)
        unwritten = stubs.stub_kernels(f"%%cuda {line}\n{cell}")
        variables |= {name: stub for name, stub in unwritten.items() if name in variables}
        if options.module:
            variables[options.module] = module
        self.shell.user_ns.update(
            {name: value for name, value in variables.items() if name.isidentifier()}
        )


def _options(line: str) -> argparse.Namespace:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a backslash is part of a Windows path
    try:
        options: argparse.Namespace = _parser.parse_args(list(words))
    except ValueError as error:
        raise UsageError(f"%%cuda {line}: {error}") from None
    if options.module and not options.module.isidentifier():
        raise UsageError(f"--module needs the name of a variable, not {options.module!r}")
    return options


def _variables(module: Module) -> dict[str, object]:
    """The kernels by their names without a namespace."""
    variables: dict[str, object] = {}
    for spelled, kernel in module.kernels.items():
        qualified, has_types, _ = spelled.partition("(")
        name = qualified.rpartition("::")[2]
        if has_types:
            variables.setdefault(name, outdated.overloaded(name, spelled))
        else:
            variables[name] = kernel
    return variables
