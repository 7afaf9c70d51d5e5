"""Python's end of the pipes to a running program. runtime/connection.h is the other end."""

import contextlib
import enum
import mmap
import os
import struct
import sys
import tempfile
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

# Windows maps a file in pieces of this size, which is a multiple of every system's page.
GRANULE = 2**16
ACCESS = np.dtype([(name, np.int64) for name in ("start", "end", "line", "is_write")])
_ARENA = 2**26
_CRASH = struct.Struct("<4Q4096s")
_POINTER_PIECE = 64  # bytes of a string that are read at once, which never cross a page


class Command(enum.IntEnum):
    DONE, READ, WRITE, PRINT, CALL, MAP, UNMAP, WATCH, EXTENT = range(9)


class Disconnected(Exception):
    """The program has ended."""


class HostLine(NamedTuple):
    file: str
    number: int
    ignores_result: bool = False


class Call(NamedTuple):
    name: str
    arguments: tuple[int, ...]
    thread: int
    line: int  # the address of its HostLine
    accesses: np.ndarray  # to watched memory, since the last call


class Crash(NamedTuple):
    signal: int
    address: int
    is_write: bool
    line: HostLine


class Shared(NamedTuple):
    """A piece of the file that both processes map."""

    arena: mmap.mmap
    start: int  # within the arena
    size: int
    offset: int  # within the file

    @property
    def bytes(self) -> np.ndarray:
        return np.frombuffer(self.arena, np.uint8, self.size, self.start)

    def release(self) -> None:
        if sys.platform == "linux":  # elsewhere the file keeps its size until the run ends
            with contextlib.suppress(OSError):
                self.arena.madvise(mmap.MADV_REMOVE, self.start, self.size)


class Connection:
    def __init__(self) -> None:
        self._open = contextlib.ExitStack()
        self._calls, their_calls = self._pipe()
        their_commands, self._commands = self._pipe()
        their_lifeline, _ = self._pipe()
        self._theirs = [their_calls, their_commands, their_lifeline]
        # It has no name, so nothing is left behind. Its first piece is for word of a crash.
        self._shared = self._open.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._arena: mmap.mmap | None = None
        self._arena_start = self._arena_used = 0
        self._crash = self.share(_CRASH.size).bytes
        self._lines: dict[int, HostLine] = {0: HostLine("", 0)}

    def inheritance(self) -> tuple[str, dict[str, Any]]:
        """The value of GPULAB_CONNECTION for the program, and the options for Popen."""
        handles = [each.fileno() for each in (*self._theirs, self._shared)]
        options: dict[str, Any] = {"pass_fds": handles}
        if sys.platform == "win32":
            import msvcrt
            import subprocess

            handles = [msvcrt.get_osfhandle(each) for each in handles]
            for handle in handles:
                os.set_handle_inheritable(handle, True)
            start = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
            options = {"startupinfo": start}
        return " ".join(map(str, handles)), options

    def has_started(self) -> None:
        """With our copies of its ends closed, the program's end shows as the end of a pipe."""
        for each in self._theirs:
            each.close()

    def close(self) -> None:
        self._open.close()

    def next_call(self) -> Call:
        name_size, count, thread, line, access_count = struct.unpack("<5q", self._receive(40))
        name = self._receive(name_size).decode()
        arguments = struct.unpack(f"<{count}q", self._receive(8 * count))
        accesses = np.frombuffer(self._receive(access_count * ACCESS.itemsize), ACCESS)
        return Call(name, arguments, thread, line, accesses)

    def finish_call(self, code: int) -> None:
        self._send(Command.DONE, code)

    def read(self, address: int, size: int) -> bytes:
        self._send(Command.READ, address, size)
        return self._receive(size)

    def write(self, address: int, data: bytes) -> None:
        self._send(Command.WRITE, address, len(data), data=data)

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:
            start = address + len(text)
            text += self.read(start, _POINTER_PIECE - start % _POINTER_PIECE)
        return os.fsdecode(text.partition(b"\0")[0])

    def line(self, address: int) -> HostLine:
        if address not in self._lines:
            file, number, ignores_result = struct.unpack("<qii", self.read(address, 16))
            self._lines[address] = HostLine(self.string(file), number, bool(ignores_result))
        return self._lines[address]

    def array_around(self, address: int) -> tuple[int, int, HostLine] | None:
        """The start and size of the host's array there, if known, and the line that made it."""
        self._send(Command.EXTENT, address)
        start, size, line, _ = struct.unpack("<4q", self._receive(32))
        return (start, size, self.line(line)) if size else None

    def print(self, text: str) -> None:
        """Through the program's own stdout, so that it keeps its place among the host's output."""
        data = text.encode(errors="replace")
        self._send(Command.PRINT, len(data), data=data)

    def call(self, function: int, *arguments: int) -> None:
        self._ask(Command.CALL, function, *arguments)

    def share(self, size: int) -> Shared:
        """New memory that the program can `map` too."""
        size += -size % GRANULE
        if self._arena is None or self._arena_used + size > len(self._arena):
            # Each mapping holds a file descriptor, so one serves many allocations.
            self._arena_start += len(self._arena or b"")
            length = max(size, _ARENA)
            if sys.platform != "win32":  # where mapping a file makes it long enough
                self._shared.truncate(self._arena_start + length)
            self._arena = mmap.mmap(self._shared.fileno(), length, offset=self._arena_start)
            self._arena_used = 0
        start, self._arena_used = self._arena_used, self._arena_used + size
        return Shared(self._arena, start, size, self._arena_start + start)

    def map(self, address: int, size: int, offset: int) -> bool:
        return self._ask(Command.MAP, address, size, offset) == address

    def unmap(self, address: int, size: int) -> None:
        self._ask(Command.UNMAP, address, size)

    def watch(self, ranges: Sequence[tuple[int, int]]) -> None:
        self._send(Command.WATCH, len(ranges), data=np.array(ranges, np.int64).tobytes())

    def crash(self) -> Crash | None:
        signal, address, is_write, number, file = _CRASH.unpack_from(self._crash.data)
        line = HostLine(os.fsdecode(file.partition(b"\0")[0]), number)
        return Crash(signal, address, bool(is_write), line) if signal else None

    def _pipe(self) -> tuple[BinaryIO, BinaryIO]:
        reader, writer = os.pipe()
        enter = self._open.enter_context
        return enter(os.fdopen(reader, "rb")), enter(os.fdopen(writer, "wb", buffering=0))

    def _ask(self, command: Command, *words: int) -> int:
        self._send(command, *words)
        return int.from_bytes(self._receive(8), "little")

    def _send(self, command: Command, *words: int, data: bytes = b"") -> None:
        rest = memoryview(struct.pack("<5q", command, *words, *[0] * (4 - len(words))) + data)
        try:
            while rest:
                rest = rest[self._commands.write(rest) :]
        except OSError:
            raise Disconnected from None

    def _receive(self, size: int) -> bytes:
        data = self._calls.read(size)
        if len(data) < size:
            raise Disconnected
        return data
