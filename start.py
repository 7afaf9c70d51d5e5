"""Runs gpulab from a clone, with nothing installed but Python.

    python3 start.py lab              opens the workbook
    python3 start.py test             runs all the tests, on all cores
    python3 start.py test ARGUMENTS   runs pytest with those arguments instead
    python3 start.py COMMAND ...      runs any other command of gpulab's

It installs into .uv and .venv beside this file, and never into the Python that runs it. That may be
as old as 3.9, as Apple's is: uv then finds or downloads one that gpulab supports.
"""

# These lines tell `uv run start.py` that the script needs no environment of its own.
# /// script
# dependencies = []
# ///

import hashlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent
UV_FOLDER, VENV = ROOT / ".uv", ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
UV_REQUIREMENT = "uv>=0.9,<1"

# For a Python that comes without pip, as Debian's and Ubuntu's do.
PIP_URL = (
    "https://files.pythonhosted.org/packages/b7/3f/"
    "945ef7ab14dc4f9d7f40288d2df998d1837ee0888ec3659c813487572faa/pip-25.2-py3-none-any.whl"
)
PIP_SHA256 = "6d67a2b4e7f14d8b31b8b52648866fa717f45a1eb70e83002f4331d07e953717"


def run(*command: object, stdin: bytes = b"") -> None:
    subprocess.run([str(each) for each in command], input=stdin, cwd=ROOT, check=True)


def run_instead(command: "list[str]") -> int:
    if os.name != "nt":
        os.execv(command[0], command)
    # Windows cannot replace a process. Ctrl-C reaches the child too, which knows what to do.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


def download_pip(folder: Path) -> Path:
    """Returns a path that Python can run, since pip works from inside its wheel."""
    with urllib.request.urlopen(PIP_URL, timeout=60) as response:
        wheel = response.read()
    if hashlib.sha256(wheel).hexdigest() != PIP_SHA256:
        raise OSError(f"{PIP_URL} does not have the expected checksum")
    (folder / "pip.whl").write_bytes(wheel)
    return folder / "pip.whl" / "pip"


def find_uv() -> "str | None":
    folders = os.pathsep.join(str(UV_FOLDER / each) for each in ("bin", "Scripts"))
    return os.environ.get("UV") or shutil.which("uv", path=folders)  # `uv run` sets UV


def install_uv() -> None:
    # A system's Python refuses `pip install` (PEP 668), but not into a folder of our own.
    options = ["--quiet", "--disable-pip-version-check", "--no-user", "--only-binary=:all:"]
    with tempfile.TemporaryDirectory() as folder:
        pip = ["-m", "pip"] if importlib.util.find_spec("pip") else [download_pip(Path(folder))]
        run(sys.executable, *pip, "install", *options, "-U", "--target", UV_FOLDER, UV_REQUIREMENT)


def install(with_tests: bool) -> None:
    """Once the runtime is there, this is quick, and needs no network unless for the tests."""
    if not find_uv():
        install_uv()
    if not PYTHON.exists():
        is_supported = (3, 11) <= sys.version_info < (3, 14)
        python = sys.executable if is_supported else ">=3.11,<3.14"
        # Seeding it with pip lets `%pip install` work in the notebooks.
        run(find_uv(), "venv", "--seed", "--allow-existing", "--python", python, VENV)
    # With wheels alone nothing is compiled, and each platform gets the newest release built for it.
    wheels = ["--only-binary=:all:", "--no-binary=gpulab"]
    # Named on the command line, gpulab would be rebuilt at every start, which needs the network.
    wanted = ["--requirements=-", *(["--group=dev"] if with_tests else [])]
    run(find_uv(), "pip", "install", "--python", PYTHON, *wheels, *wanted, stdin=b"--editable .")


def main(arguments: "list[str]") -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    is_test = arguments[0] == "test"
    try:
        install(with_tests=is_test)
    except subprocess.CalledProcessError:
        sys.exit("gpulab could not be installed. The reason is above.")
    except OSError as error:
        sys.exit(f"gpulab could not be installed: {error}")

    if is_test:
        command = ["pytest", *(arguments[1:] or ["--numprocesses=logical"])]
    else:
        command = ["gpulab", *arguments]
    os.environ["VIRTUAL_ENV"] = str(VENV)
    os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
    return run_instead([str(PYTHON), "-m", *command])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
