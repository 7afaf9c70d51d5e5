"""What a widget shows, as plain data: notes, a table, and maps of coloured cells."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

WIDTH = 740  # of a whole scene, in pixels
NO_CELL = -1
MAX_CELLS = 128 * 128  # of a larger map, only a part is drawn
# One palette serves light and dark themes: light colours under dark labels, or translucent ones.
BLUE, ORANGE, GREEN, PURPLE, YELLOW = "#7db8f0", "#f5b061", "#6fd0b0", "#c9a3ee", "#e6dc6e"
RED, GREY, FAINT = "#f2766b", "#88888870", "#88888826"

Tone = Literal["plain", "good", "warning", "bad"]


def paler(colour: str) -> str:
    return colour + "55"


@dataclass(frozen=True)
class Note:
    text: str
    tone: Tone = "plain"
    code: str = ""  # lines that belong under the text, in a fixed-width font

    @classmethod
    def of_problem(cls, message: str) -> "Note":
        first, _, rest = message.partition("\n")
        return cls(first, "bad", rest)


@dataclass(frozen=True)
class Tooltip:
    """What there is to say about a cell, and the items to outline in each map, by its title."""

    text: str
    marks: dict[str, Iterable[int]] = field(default_factory=dict)


@dataclass
class Map:
    """A grid of cells. `items` says which element, thread or setting each one stands for."""

    title: str
    items: np.ndarray
    colours: np.ndarray
    labels: np.ndarray
    explain: Callable[[int], Tooltip]
    cell: tuple[int, int]  # width and height, in pixels
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    outlined: Iterable[int] = ()
    choose: Callable[[int], None] | None = None  # what a click or Enter does

    def cells_of(self, items: Iterable[int]) -> list[int]:
        return np.flatnonzero(np.isin(self.items, list(items))).tolist()

    def as_json(self) -> dict[str, Any]:
        """All that a painter needs. Labels that would not fit are left out."""
        width, height = self.cell
        is_cell = self.items != NO_CELL
        palette, colours = np.unique(np.where(is_cell, self.colours, ""), return_inverse=True)
        labels = np.where(is_cell, self.labels, "").ravel().tolist()
        font = min(11, height - 3, int((width - 3) / (0.64 * max(1, *map(len, labels)))))
        rows, columns = _thinned(self.rows, 12 / height), self.columns
        if columns:
            columns = _thinned(columns, (6.2 * max(map(len, columns)) + 4) / width)
        return {
            "title": self.title,
            "shape": self.items.shape,
            "cell": self.cell,
            "margin": (round(6.2 * max(map(len, rows))) + 8 if rows else 1, 15 if columns else 1),
            "palette": palette.tolist(),
            "colours": colours.ravel().tolist(),
            "font": font,
            "labels": labels if font >= 7 else [],
            "rows": rows,
            "columns": columns,
            "outlined": self.cells_of(self.outlined),
        }


@dataclass
class Scene:
    notes: list[Note]
    maps: list[Map] = field(default_factory=list)
    legend: dict[str, list[str]] = field(default_factory=dict)  # colours, by their meaning
    table: list[tuple[list[str], Tone]] = field(default_factory=list)  # the header comes first
    button: str = ""  # its label, if there is one
    is_unfinished: bool = False  # so the browser should ask for the next scene

    def as_json(self) -> dict[str, Any]:
        return {
            "notes": [vars(note) for note in self.notes],
            "maps": [each.as_json() for each in self.maps],
            "legend": list(self.legend.items()),
            "table": self.table,
            "button": self.button,
            "unfinished": self.is_unfinished,
        }


def square_cells(items: np.ndarray, width: int = WIDTH - 60, height: int = 300) -> tuple[int, int]:
    rows, columns = items.shape
    side = max(3, min(22, width // columns, height // rows))
    return side, side


def row_length(count: int) -> int:
    return 32 if count <= 512 else 64 if count <= 2048 else 128


def wrapped(count: int, columns: int, focus: int = 0) -> np.ndarray:
    """The numbers below `count`, in rows. Of too many, it is the 32 rows around `focus`."""
    rows = range(-(-count // columns))
    if count > MAX_CELLS:
        rows = rows[max(0, min(focus // columns - 16, len(rows) - 32)) :][:32]
    items = np.array(rows)[:, None] * columns + np.arange(columns)
    return np.where(items < count, items, NO_CELL)


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural * (count != 1)}"


def listed(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _thinned(labels: list[str], cells_per_label: float) -> list[str]:
    step = 2 ** max(0, int(np.ceil(np.log2(cells_per_label))))
    return [label if n % step == 0 else "" for n, label in enumerate(labels)]
