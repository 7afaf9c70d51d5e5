"""Lets nbval run the notebooks in parallel. The tests' fixtures are in tests/conftest.py."""

import itertools
import os
import tempfile
from pathlib import Path

import nbval.kernel
import pytest
from jupyter_client.manager import KernelManager


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """A notebook's cells share a kernel, so they go to one worker, in their order."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def pytest_configure(config):
    """Gives each kernel sockets of its own in the file system.

    Over TCP, Jupyter picks free ports and releases them before the kernel binds them. A kernel that
    starts at the same time may be given the same ones, and then dies.
    """
    if os.name == "nt":  # where Jupyter has only TCP
        return
    folder, numbers = tempfile.TemporaryDirectory(), itertools.count()  # a socket's path is limited

    def manager(**options):
        return KernelManager(
            transport="ipc", ip=str(Path(folder.name, str(next(numbers)))), **options
        )

    patch = pytest.MonkeyPatch()
    patch.setattr(nbval.kernel, "KernelManager", manager)
    config.add_cleanup(patch.undo)
    config.add_cleanup(folder.cleanup)
