"""start.py, and the parallel run of notebooks that its `test` command makes."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

import start
from tests.helpers import ROOT


@pytest.fixture
def commands(monkeypatch, tmp_path):
    """What start.py runs in a fresh clone, each as one string."""
    seen = []

    def record(*command, stdin=b""):
        seen.append(" ".join(map(str, command)))
        if "--target" in command:
            os.environ["UV"] = "uv"
        return 0

    monkeypatch.setattr(os, "environ", {"PATH": ""})
    monkeypatch.setattr(start, "UV_FOLDER", tmp_path / ".uv")
    monkeypatch.setattr(start, "PYTHON", tmp_path / "python")
    monkeypatch.setattr(start, "run", record)
    monkeypatch.setattr(start, "run_instead", lambda command: record(*command))
    monkeypatch.setattr(start, "PIP_URL", (tmp_path / "pip.whl").as_uri())
    monkeypatch.setattr(start, "PIP_SHA256", hashlib.sha256(b"pip").hexdigest())
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)  # as on Debian
    (tmp_path / "pip.whl").write_bytes(b"pip")
    return seen


def test_students_get_the_runtime_alone(commands):
    start.main(["lab", "--solved"])
    get_uv, _, install, run = commands
    assert "pip.whl" in get_uv and "--target" in get_uv
    assert "--only-binary=:all:" in install and "--group" not in install
    assert run.endswith("-m gpulab lab --solved")


@pytest.mark.parametrize(
    ("arguments", "ending"), [([], "pytest --numprocesses=logical"), (["a.py"], "pytest a.py")]
)
def test_only_the_whole_suite_starts_workers(commands, arguments, ending):
    start.main(["test", *arguments])
    assert commands[-2].endswith("--group=dev") and commands[-1].endswith(ending)


def test_a_download_that_is_not_pip_is_not_run(commands, tmp_path):
    (tmp_path / "pip.whl").write_bytes(b"<html>Log in to the campus network</html>")
    with pytest.raises(SystemExit, match="checksum"):
        start.main(["lab"])
    assert not commands


def test_each_notebook_runs_in_order_in_a_kernel_of_its_own(tmp_path):
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "notebooks").mkdir()
    sources = [
        "import os, ipykernel\ncount, info = 0, ipykernel.get_connection_info(unpack=True)",
        *(f"count += 1\nassert count == {n}" for n in range(1, 9)),
        "assert os.name == 'nt' or info['transport'] == 'ipc'",
    ]
    for name in "abc":
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
        nbformat.write(notebook, tmp_path / f"notebooks/{name}.ipynb")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "--numprocesses=2", "notebooks"],
        cwd=tmp_path, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert "30 passed" in result.stdout, result.stdout
