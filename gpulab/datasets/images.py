"""Images as VGG-16 takes them: uint8, (N, 32, 32, 3)."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from gpulab.datasets.pictures import thumbnail
from gpulab.errors import DataError

CIFAR10_CLASSES = (
    "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck",
)  # fmt: skip
SAMPLE_FILES = sorted((Path(__file__).parent / "cifar10").glob("*.png"))

_SIDE = 32
_RECORD_BYTES = 1 + 3 * _SIDE * _SIDE  # in a CIFAR-10 batch: the label, then three planes
_MAX_BATCH_BYTES = 2**30


def cifar10_sample() -> tuple[np.ndarray, np.ndarray]:
    """The first 20 test images of CIFAR-10 (Krizhevsky, 2009), and their labels."""
    images = np.concatenate([read_images(path)[0] for path in SAMPLE_FILES])
    labels = [CIFAR10_CLASSES.index(path.stem.partition("_")[2]) for path in SAMPLE_FILES]
    return images, np.array(labels)


def read_images(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The image in any picture that Pillow reads, or the images and labels of a CIFAR-10 batch.

    A picture is turned upright, laid on white if it is transparent, cropped to its central square
    and resized.
    """
    file = Path(path).expanduser()
    size = file.stat().st_size
    # Pillow warns of pictures that are merely large, and of damage to metadata.
    with file.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        # A batch has no signature, and neither have a few formats for which it could pass.
        may_be_batch = size % _RECORD_BYTES == 0 and stream.read(1) < bytes([len(CIFAR10_CLASSES)])
        try:
            if not may_be_batch or file.suffix.lower() in Image.registered_extensions():
                return thumbnail(Image.open(stream), _SIDE)[None], None
        except UnidentifiedImageError:
            pass
        except Exception as error:  # each decoder has its own way to fail on a damaged file
            raise DataError(f"{file} cannot be read as a picture: {error}") from None
    refusal = "is in no picture format that Pillow reads. Nor is it a CIFAR-10 binary batch"
    return decode_batch(str(file), size, file.read_bytes, refusal)


def decode_batch(
    name: str, size: int, read: Callable[[], bytes], refusal: str = "is not a CIFAR-10 binary batch"
) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of a CIFAR-10 batch, which is read only if its size can be right."""
    refusal = f"{name} {refusal}"
    if size % _RECORD_BYTES or not 0 < size <= _MAX_BATCH_BYTES:
        raise DataError(
            f"{refusal}: a batch has {_RECORD_BYTES:,} bytes per image, up to 1 GiB, "
            f"and this has {size:,}."
        )
    records = np.frombuffer(read(), np.uint8).reshape(-1, _RECORD_BYTES)
    labels = records[:, 0].astype(np.int64)
    if labels.max() >= len(CIFAR10_CLASSES):
        raise DataError(f"{refusal}: a batch has labels from 0 to 9, and this has {labels.max()}.")
    planes = records[:, 1:].reshape(-1, 3, _SIDE, _SIDE)
    return np.ascontiguousarray(planes.transpose(0, 2, 3, 1)), labels
