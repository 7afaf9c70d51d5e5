"""The whole of Fashion-MNIST and CIFAR-10, from their published files."""

import gzip
import math
import tarfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from gpulab.datasets.images import decode_batch
from gpulab.datasets.samples import FASHION_MNIST_CLASSES, Dataset
from gpulab.datasets.sources import Folder, download, find
from gpulab.errors import DataError

FASHION_MNIST_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
FASHION_MNIST_FILES = {
    "train-images-idx3-ubyte": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1-ubyte": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3-ubyte": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1-ubyte": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}
# The binary version, since the Python version is made of pickles, which can run code.
CIFAR10_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR10_SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"

_BATCHES = (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin")
_DAMAGED = (EOFError, gzip.BadGzipFile, tarfile.TarError, zlib.error)
_MAX_IDX_BYTES = 2**28  # five times the largest file, so a wrong one cannot fill the memory


def fashion_mnist(folder: Folder | None = None) -> Dataset:
    """60,000 training and 10,000 test images (Xiao, Rasul and Vollgraf, 2017): uint8, (N, 28, 28).

    They are downloaded once, unless `folder` names the place of the four IDX files.
    """
    files = [
        download(f"{FASHION_MNIST_URL}{name}.gz", sha256)
        if folder is None
        # Some unpacking programs write "images.idx3" for "images-idx3".
        else find(folder, f"{name}.gz", name, name.replace("-idx", ".idx"))
        for name, sha256 in FASHION_MNIST_FILES.items()
    ]
    return Dataset(*_labelled_images(*files[:2]), *_labelled_images(*files[2:]))


def _labelled_images(image_file: Path, label_file: Path) -> tuple[np.ndarray, np.ndarray]:
    images, labels = _read_idx(image_file, (28, 28)), _read_idx(label_file, ())
    if len(images) != len(labels):
        raise DataError(
            f"{image_file} has {len(images):,} images, but {label_file} has {len(labels):,} labels."
        )
    if labels.max(initial=0) >= len(FASHION_MNIST_CLASSES):
        raise DataError(f"{label_file} should have labels from 0 to 9, but has {labels.max()}.")
    return images, labels.astype(np.int64)


def _read_idx(file: Path, item: tuple[int, ...]) -> np.ndarray:
    """IDX is 0, 0, 8 for bytes, the number of axes, their big-endian lengths, and then the data."""
    with file.open("rb") as stream:
        zipped = stream.peek(2)[:2] == b"\x1f\x8b"  # a browser may unpack it and keep the name
        try:
            data = (gzip.GzipFile(fileobj=stream) if zipped else stream).read(_MAX_IDX_BYTES)
        except _DAMAGED as error:
            raise DataError(f"{file} is damaged or incomplete: {error}") from None
    start = 8 + 4 * len(item)
    if data[:4] != bytes([0, 0, 8, 1 + len(item)]) or len(data) < start:
        kind = "images" if item else "labels"
        raise DataError(f"{file} is not an IDX file of {kind}: it starts with {data[:16]!r}.")
    shape = tuple(np.frombuffer(data[4:start], ">u4").tolist())
    if shape[1:] != item:
        raise DataError(f"{file} should have images of {item}, but has {shape[1:]}.")
    if len(data) - start != math.prod(shape):
        raise DataError(
            f"{file} is damaged or incomplete: the shape {shape} takes {math.prod(shape):,} bytes, "
            f"and there are {len(data) - start:,}."
        )
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape).copy()


def cifar10(folder: Folder | None = None) -> Dataset:
    """50,000 training and 10,000 test images (Krizhevsky, 2009): uint8, (N, 32, 32, 3).

    They are downloaded once, unless `folder` names the place of cifar-10-binary.tar.gz, or of the
    .bin files from it.
    """
    if folder is None:
        batches = _unpack(download(CIFAR10_URL, CIFAR10_SHA256))
    else:
        first = find(folder, _BATCHES[0], "cifar-10-binary.tar.gz", "cifar-10-binary.tar")
        if first.name.lower() == _BATCHES[0]:
            files = [find(first.parent, name) for name in _BATCHES]
            batches = [
                decode_batch(str(file), file.stat().st_size, file.read_bytes) for file in files
            ]
        else:
            batches = _unpack(first)
    images, labels = zip(*batches[:-1], strict=True)
    return Dataset(np.concatenate(images), np.concatenate(labels), *batches[-1])


def _unpack(file: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """The batches of an archive, in order. Nothing is written to disk."""
    batches = {}
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                name = PurePosixPath(member.name).name
                if name in _BATCHES and member.isfile() and (stream := archive.extractfile(member)):
                    batches[name] = decode_batch(f"{name} in {file}", member.size, stream.read)
    except _DAMAGED as error:
        raise DataError(f"{file} is damaged or incomplete: {error}") from None
    if missing := [name for name in _BATCHES if name not in batches]:
        raise DataError(f"{file} lacks {', '.join(missing)}. CIFAR-10's binary version has them.")
    return [batches[name] for name in _BATCHES]
