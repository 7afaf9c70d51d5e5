"""The files of a program, as messages and listings show them."""

import re
from collections.abc import Mapping
from pathlib import Path

from gpulab.backends.compiler.source import Location

CELL = "cell.cu"  # the file that holds a string or a notebook's cell. Messages leave its name out.


class Files:
    def __init__(self, texts: Mapping[str, str] = {}) -> None:
        """`texts` are by the path that the compiler was given, the main file first."""
        self._names: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}
        for path, text in texts.items():
            self.add(path, text)

    @property
    def name(self) -> str:
        return next(iter(self._lines))

    def lines_of(self, file: str) -> list[str]:
        return self._lines[file]

    def locate(self, label: str, line: int) -> Location | None:
        name = self._names.get(key(label))
        if name is None or not 0 < line <= len(self._lines[name]):
            return None
        return Location(name, line, self._lines[name][line - 1])

    def with_users_names(self, text: str) -> str:
        """The compiler reads a program's files themselves, so its messages have their names."""
        return text

    def add(self, path: str, text: str) -> None:
        if key(path) not in self._names:
            name = "" if Path(path).name == CELL else Path(path).name
            name = path if name in self._lines else name
            self._names[key(path)] = name
            self._lines[name] = re.split(r"\r\n?|\n", text)


def read(path: str | Path) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


def key(path: str) -> str:
    """The same for `a/b.h`, `./a/b.h` and `a\\b.h`."""
    return Path(path).as_posix()
