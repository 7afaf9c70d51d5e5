"""Shrinks a picture of any format, mode and size that Pillow reads to a small square of RGB."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps

_MAX_SIDE = 2**20
# Pillow refuses any picture of over 178 million pixels. These decoders hold several copies.
_MAX_PIXELS = {"WEBP": 2**26, "AVIF": 2**26, "JPEG2000": 2**25}
_STRIP_PIXELS = 2**20


def thumbnail(picture: Image.Image, side: int) -> np.ndarray:
    """Upright, laid on white if it is transparent, cropped to its central square, and resized."""
    most = _MAX_PIXELS.get(picture.format or "", math.inf)
    if max(picture.size) > _MAX_SIDE or math.prod(picture.size) > most:
        limit = f"{_MAX_SIDE:,} on a side" if max(picture.size) > _MAX_SIDE else f"{most:,}"
        raise ValueError(
            f"it has {picture.width:,} x {picture.height:,} pixels, and the limit is {limit}"
        )
    picture.draft(None, (32 * side, 32 * side))  # a large JPEG can be decoded at a smaller size
    picture.load()

    # Resizing does the rows and then the columns. So the rows can be done a strip at a time, and no
    # conversion copies the whole picture.
    levels = _black_and_white(picture) if picture.mode[0] in "IF" else None
    narrow = [
        np.asarray(_as_rgb(strip, levels).resize((side, strip.height), Image.Resampling.LANCZOS))
        for strip in _strips(picture)
    ]
    small = Image.fromarray(np.vstack(narrow)).resize((side, side), Image.Resampling.LANCZOS)
    orientation = ExifTags.Base.Orientation
    small.getexif()[orientation] = picture.getexif().get(orientation, 1)
    return np.array(ImageOps.exif_transpose(small))


def _strips(picture: Image.Image) -> Iterator[Image.Image]:
    """The central square, from top to bottom."""
    size = min(picture.size)
    left, top = (picture.width - size) // 2, (picture.height - size) // 2
    height = _STRIP_PIXELS // size
    for y in range(top, top + size, height):
        yield picture.crop((left, y, left + size, min(y + height, top + size)))


def _black_and_white(picture: Image.Image) -> tuple[float, float]:
    """Their values in a grey picture of more than 8 bits, which Pillow would clip to 0..255."""
    if picture.mode.startswith("I;16"):
        return 0, 65535
    low, high = math.inf, -math.inf
    for values in map(np.asarray, _strips(picture)):
        if (finite := values[np.isfinite(values)]).size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
    # Floats and 32-bit integers state no range. They mostly keep to a usual one, or nearly so.
    for white in 1, 255, 65535:
        if low >= -0.1 * white and 0.1 * white < high <= 1.1 * white:
            return 0, white
    return low, high if high > low else math.inf


def _as_rgb(strip: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    if levels:
        (black, white), values = levels, np.asarray(strip)
        grey = np.nan_to_num((values.astype(np.float64) - black) / (white - black)).clip(0, 1)
        if "transparency" in strip.info:
            grey[values == strip.info["transparency"]] = 1
        strip = Image.fromarray((255 * grey).round().astype(np.uint8))
    if strip.has_transparency_data:
        strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
    return strip.convert("RGB")
