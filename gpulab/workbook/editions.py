"""Hands out the workbook."""

import contextlib
from pathlib import Path

_HERE = Path(__file__).parent


def notebooks() -> list[Path]:
    """A wheel has them inside the package, and a checkout beside it."""
    folder = (
        _HERE / "notebooks" if (_HERE / "notebooks").is_dir() else _HERE.parent.parent / "notebooks"
    )
    return sorted(folder.glob("*.ipynb"))


def copy_into(folder: Path) -> list[Path]:
    """Adds the notebooks that `folder` lacks, and returns them. Nothing there is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    added = []
    for notebook in notebooks():
        content, copy = notebook.read_bytes(), folder / notebook.name
        with contextlib.suppress(FileExistsError), copy.open("xb") as file:
            file.write(content)
            added.append(copy)
    return added
