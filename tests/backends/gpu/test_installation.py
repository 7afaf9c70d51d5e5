"""What a GPU needs is named rightly, and found, for either CUDA and on either system."""

import ctypes
import re
import sys
import tomllib
from types import SimpleNamespace

import pytest

import gpulab as gl
from gpulab.backends.gpu import installation
from tests.helpers import HAS_NVRTC, ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
needs_nvrtc = pytest.mark.skipif(not HAS_NVRTC, reason="needs NVRTC")


@pytest.mark.parametrize(("driver", "bound"), [((12, 4), ">=12.9,<13"), ((13, 0), ">=13,<14")])
def test_the_hint_names_an_extra_for_the_drivers_cuda(driver, bound):
    hint = installation.hint(driver)
    requirements = PROJECT["optional-dependencies"][re.search(r'install "\.\[(.+)\]"', hint)[1]]
    versioned = [each for each in requirements if each.startswith(("cuda-bind", "cuda-toolkit"))]
    assert [bound in each for each in versioned] == [True, True]
    assert sys.executable in hint


@needs_nvrtc
def test_wheels_that_are_too_new_are_uninstalled_first(monkeypatch):
    from gpulab.backends.gpu import nvrtc

    monkeypatch.setattr(nvrtc, "version", lambda: (13, 0))
    with pytest.raises(gl.Error, match=r"(?s)uninstall .*nvidia-cuda-nvrtc .*\[gpu-cu12\]"):
        nvrtc.check_support(75, (12, 4))


@needs_nvrtc
@pytest.mark.parametrize(
    ("loader", "asked", "loaded"),
    [
        ("cdll", "libcublas.so libcudart.so libcuda.so", "/cublas /cudart libcuda.so.1"),
        ("windll", "cublas.dll cudart64_101.dll nvcuda.dll", "/cublas /cudart nvcuda.dll"),
    ],
)
def test_scikit_cuda_is_given_the_current_libraries(monkeypatch, tmp_path, loader, asked, loaded):
    from gpulab.backends.gpu import scikit_cuda

    (tmp_path / "skcuda").mkdir()
    (tmp_path / "skcuda/__init__.py").write_text("import pkg_resources")
    (tmp_path / "skcuda/cublas.py").write_text(
        f"import ctypes\nloaded = [ctypes.{loader}.LoadLibrary(x) for x in {asked.split()}]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("skcuda", "skcuda.cublas"):
        monkeypatch.setitem(sys.modules, name, None)  # so that the test's are removed again
        del sys.modules[name]
    monkeypatch.delattr(ctypes, "windll", raising=False)
    monkeypatch.setattr(ctypes, loader, ctypes.LibraryLoader(str), raising=False)
    monkeypatch.setattr(
        scikit_cuda.pathfinder,
        "load_nvidia_dynamic_lib",
        lambda name: SimpleNamespace(abs_path=f"/{name}"),
    )
    assert scikit_cuda.import_cublas().loaded == loaded.split()
    assert getattr(ctypes, loader).LoadLibrary("cublas.dll") == "cublas.dll"
