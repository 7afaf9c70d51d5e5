"""Runs a student's cells in a process of their own, and outlives whatever they do."""

import contextlib
import os
import queue
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from gpulab.errors import Error
from gpulab.formatting import format_bytes

_POLL_SECONDS = 0.1
# The second is how nbgrader tells a notebook that it is being marked.
_MARKING = {"GPULAB_DEVICE": "emulator", "NBGRADER_EXECUTION": "autograde"}
# A `%pip install` that was left in a submission must not change the instructor's Python.
_NO_INSTALLING = {"PIP_DRY_RUN": "1", "PIP_NO_INDEX": "1"}


@dataclass(frozen=True)
class Limits:
    seconds: float
    cell_seconds: float
    memory: int
    cancelled: threading.Event = field(default_factory=threading.Event)


class _ProcessLost(Exception):
    """The process is dead, or must be ended."""


class Session:
    """A cell that hangs or crashes costs only itself: a new process repeats those before it."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._deadline = time.monotonic() + limits.seconds
        self._history: list[str] = []
        self._has_started = False
        self._jupyter: tuple[KernelManager, BlockingKernelClient] | None = None

    def run(self, source: str, *, is_needed_later: bool = True) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            self._require_time()
            if not self._jupyter:
                self._start()
                for earlier in self._history:
                    self._execute(earlier)
            error = self._execute(source)
        except _ProcessLost as lost:
            self.close()
            return str(lost)
        if is_needed_later:
            self._history.append(source)
        return error

    def close(self) -> None:
        if self._jupyter:
            (manager, client), self._jupyter = self._jupyter, None
            client.stop_channels()
            manager.shutdown_kernel(now=True)

    def _start(self) -> None:
        # With no folders to look in, "python3" is this very Python.
        specs = KernelSpecManager(kernel_dirs=[])
        manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
        if os.name != "nt":  # two processes that start at once may be given the same TCP ports
            manager.transport = "ipc"
            manager.ip = str(Path(tempfile.gettempdir(), f"gpulab-{secrets.token_hex(6)}"))
        self._folder.mkdir(exist_ok=True)  # a cell may have removed it
        manager.start_kernel(
            cwd=self._folder,
            env={**os.environ, **_MARKING, **_NO_INSTALLING},
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        client = manager.blocking_client()
        self._jupyter = manager, client
        client.start_channels(iopub=False, stdin=False, hb=False)  # nobody reads what cells print
        request, began = client.kernel_info(), time.monotonic()
        while not self._reply_to(request):
            if not manager.is_alive() or time.monotonic() - began > 120:
                if self._has_started:  # then the cause is something that a cell did
                    raise _ProcessLost("Python did not start again.")
                raise Error(f"`{sys.executable} -m ipykernel_launcher` does not start.")
        if not self._has_started:
            self._deadline += time.monotonic() - began
        self._has_started = True

    def _execute(self, source: str) -> str | None:
        assert self._jupyter
        manager, client = self._jupyter
        source = source.encode(errors="replace").decode()  # JSON can hold what UTF-8 cannot
        request = client.execute(source, allow_stdin=False, stop_on_error=False)
        began = time.monotonic()
        while not (reply := self._reply_to(request)):
            self._require_time()
            if not manager.is_alive():
                raise _ProcessLost("Python crashed or was ended.")
            if time.monotonic() - began > self._limits.cell_seconds:
                raise _ProcessLost(f"A cell took more than {self._limits.cell_seconds:g} s.")
            if _memory_of(manager) > self._limits.memory:
                raise _ProcessLost(f"A cell took more than {format_bytes(self._limits.memory)}.")
        if "ask_exit" in str(reply.get("payload")):
            raise _ProcessLost("A cell called exit().")
        return None if reply["status"] == "ok" else f"{reply.get('ename')}: {reply.get('evalue')}"

    def _reply_to(self, request: str) -> dict[str, object] | None:
        assert self._jupyter
        with contextlib.suppress(queue.Empty):
            message = self._jupyter[1].get_shell_msg(timeout=_POLL_SECONDS)
            if message["parent_header"].get("msg_id") == request:
                return message["content"]
        return None

    def _require_time(self) -> None:
        if time.monotonic() > self._deadline or self._limits.cancelled.is_set():
            raise _ProcessLost(f"The notebook took more than {self._limits.seconds:g} s.")


def _memory_of(manager: KernelManager) -> int:
    try:
        process = psutil.Process(getattr(manager.provisioner, "pid", None))
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0
