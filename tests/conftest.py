import functools
import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import hypothesis
import numpy as np
import pytest

import gpulab as gl
from gpulab.backends.gpu.discovery import NoGPU

KERNELS = Path(__file__).parent / "kernels"
HAS_NVRTC = importlib.util.find_spec("cuda") is not None

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory, worker_id):
    """A new one for each run. Parallel workers share it, so a kernel is compiled only once."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPULAB_CACHE", str(folder / "cache"))
        yield


def on(name):
    try:
        with gl.use(name) as device:
            yield device
    except NoGPU:
        pytest.skip("needs a GPU")


@pytest.fixture(params=["emulator", "gpu"])
def device(request):
    """Runs a test on each back end."""
    yield from on(request.param)


@pytest.fixture
def emulator():
    yield from on("emulator")


@pytest.fixture
def gpu():
    yield from on("gpu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@functools.cache
def kernels(name, **defines):
    """A file from tests/kernels. NVRTC must accept it too, even where there is no GPU."""
    module = gl.load(KERNELS / f"{name}.cu", defines)
    if HAS_NVRTC:
        from gpulab.backends.gpu import nvrtc

        nvrtc.compile_code(module._code.text, 75)
    return module


def line_with(name, marker):
    lines = (KERNELS / f"{name}.cu").read_text(encoding="utf-8").splitlines()
    (number,) = (n for n, line in enumerate(lines, start=1) if marker in line)
    return number


def python(script, **environment):
    """Runs a script in a new process, with gl, np and KERNELS defined."""
    start = f"import gpulab as gl, numpy as np\nKERNELS = {str(KERNELS)!r}\n"
    return subprocess.run(
        [sys.executable, "-c", start + textwrap.dedent(script)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
    )


def name_of(device):
    return "emulator" if device.emulated else "gpu"


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    for reason in sorted({report.longrepr[2] for report in skipped}):
        count = sum(report.longrepr[2] == reason for report in skipped)
        terminalreporter.write_line(f"{count} tests did not run. {reason}", yellow=True)
