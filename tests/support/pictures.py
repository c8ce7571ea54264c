"""Random pictures, and files that hold them."""

import io
import struct
from typing import Any

import numpy as np
from PIL import Image


def picture(width: int, height: int, mode: str = "RGB", seed: int = 0) -> Image.Image:
    """Noise with hard edges, which makes a bicubic filter overshoot."""
    values = np.random.default_rng(seed).integers(-80, 336, (height, width, 4)).clip(0, 255)
    return Image.fromarray(values.astype("u1")).convert(mode)


def photoshop_file(image: Image.Image) -> bytes:
    """Pillow reads this format but does not write it."""
    header = struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, image.height, image.width, 8, 3)
    return header + b"".join(band.tobytes() for band in image.split())


def saved(image: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    if kind == "PSD":
        return photoshop_file(image)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file))
