import numpy as np
import pytest
from conftest import KERNELS
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import gpulab as gl

SOURCE = (KERNELS / "module.cu").read_text()


@pytest.fixture
def shell(device, tmp_path):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path))
    shell.reset()
    shell.run_line_magic("reload_ext", "gpulab")
    return shell


def test_kernels_and_templates_become_variables(shell):
    shell.user_ns["width"] = 12
    shell.run_cell_magic("cuda", "-D WIDTH={width} --module whole", SOURCE)
    names, out = shell.user_ns, np.zeros(1, np.int32)
    names["plain_c"](out, grid=1, block=1)
    assert out[0] == 12
    names["whole"].set_symbol("offset", 30)
    names["fill"]["int", 3](out, grid=1, block=1)
    assert out[0] == 33


def test_an_error_counts_the_lines_of_the_cell(shell):
    result = shell.run_cell("%%cuda\n__global__ void k() {\n    oops();\n}")
    assert isinstance(result.error_in_exec, gl.CompileError)
    assert result.error_in_exec.line == 3


def test_a_cell_without_a_kernel_says_so(shell, capsys):
    shell.run_cell_magic("cuda", "", "void k(float* y) { *y = 1; }")
    assert "__global__" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["--nonsense", "--module 1x", '-D "A'])
def test_bad_options(shell, line):
    with pytest.raises(UsageError):
        shell.run_cell_magic("cuda", line, SOURCE)


def test_a_cell_for_a_gpu_is_skipped_without_one(shell, device, capsys):
    shell.run_cell_magic("cuda", "--gpu-only", "__global__ void k() {}")
    assert ("k" in shell.user_ns) != device.emulated
    assert ("needs a GPU" in capsys.readouterr().out) == device.emulated
