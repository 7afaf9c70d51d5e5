"""A student at a notebook: cells go to a real Jupyter kernel, as a front end sends them."""

import contextlib
import os
import re
import tempfile
from dataclasses import dataclass

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from gpulab.workbook import editions

SOLVED = {path.stem: editions.read(path) for path in editions.notebooks()}
TIMEOUT = 240


def source(notebook, cell_id):
    return next(cell.source for cell in SOLVED[notebook].cells if cell.id == cell_id)


def stub(notebook, cell_id):
    return editions.stubbed(source(notebook, cell_id))


@dataclass
class Shown:
    goes_on: bool = True  # whether Run All would
    printed: str = ""
    error_name: str = ""
    error: str = ""

    @property
    def words(self):
        """All of it, on one line."""
        return " ".join(f"{self.printed} {self.error}".split())


class Student:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def run(self, code, cell_id=None, deleted=(), stop_after=None):
        """Presses Stop as soon as the cell has printed `stop_after`."""
        content = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        metadata = {"cellId": cell_id, "deletedCells": list(deleted)}
        request = self._client.session.msg("execute_request", content, metadata=metadata)
        self._client.shell_channel.send(request)
        shown = Shown()
        while True:
            message = self._client.get_iopub_msg(timeout=TIMEOUT)
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
                continue
            if kind == "status" and content["execution_state"] == "idle":
                break
            if kind == "error":
                shown.error_name = content["ename"]
                shown.error = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            if kind in ("stream", "execute_result"):
                shown.printed += content.get("text") or content["data"]["text/plain"]
            if stop_after and stop_after in shown.printed:
                self._manager.interrupt_kernel()
                stop_after = None
        reply = self._client._recv_reply(request["header"]["msg_id"], timeout=TIMEOUT)
        shown.goes_on = reply["content"]["status"] == "ok"
        return shown


@contextlib.contextmanager
def student_in(folder, **environment):
    specs = KernelSpecManager(kernel_dirs=[])
    manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
    if os.name != "nt":  # two processes that start at once may be given the same TCP ports
        manager.transport, manager.ip = "ipc", tempfile.mktemp(prefix="gpulab-")
    settings = {"GPULAB_DEVICE": "emulator", "IPYTHONDIR": str(folder / ".ipython")}
    manager.start_kernel(cwd=folder, env=os.environ | settings | environment)
    client = manager.blocking_client()
    try:
        client.start_channels()
        client.wait_for_ready(TIMEOUT)
        yield Student(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
