"""Where the files of a full set come from: a checked download, or a folder of the user's."""

import os
from pathlib import Path

from gpulab.backends.compiler.cache import cache_folder
from gpulab.errors import DataError

Folder = str | os.PathLike[str]


def download(url: str, sha256: str) -> Path:
    """The file at `url`, which is fetched unless the cache already has it whole."""
    import pooch  # with requests, it is slow to import

    name, folder = url.rpartition("/")[2], cache_folder() / "datasets"
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", name, folder, progressbar=True))
    except (OSError, ValueError) as error:
        raise DataError(
            f"{url} could not be downloaded to {folder}: {error}\n"
            "If you have the files, or can get them another way, pass their folder."
        ) from None


def find(folder: Folder, *names: str) -> Path:
    """A file with one of these names, in any case, in `folder` or else in one of its subfolders."""
    root = Path(folder).expanduser()
    if not root.exists():
        raise FileNotFoundError(f"There is no folder {root}.")
    if not root.is_dir():
        raise DataError(f"{root} is a file. Pass the folder that holds it.")
    for depth in ("*", "*/*"):
        files = [file for file in root.glob(depth) if file.name.lower() in names and file.is_file()]
        if len({file.parent for file in files}) > 1:
            places = " and ".join(sorted({str(file.parent) for file in files}))
            raise DataError(f"There is a {names[0]} in each of {places}. Pass one of them.")
        if files:
            return min(files, key=lambda file: names.index(file.name.lower()))
    raise FileNotFoundError(f"{root} and its subfolders have no {' or '.join(names)}.")
