"""Kimi K3's image path: Pillow for the pixels, and plain float64 NumPy for the tower."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from .k3_reference import K3, softmax
from .tensors import Array, read_json

PATCH, CELL = 14, 28
EPSILON = 2.0**-23


def shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Across and then down, as Pillow 11 always goes; Pillow 13 takes tall images down first."""
    if size == image.size:
        return image
    weighed = image.convert(image.mode.replace("A", "a"))
    for step in (size[0], image.height), size:
        weighed = weighed.resize(step, Image.Resampling.BICUBIC)
    return weighed.convert(image.mode)


def patches(image: Image.Image, size: tuple[int, int]) -> Array:
    """Of an RGB or RGBA image, shrunk to `size`: [row][column][value]."""
    pixels = np.asarray(shrunk(image, size)).astype("f4")
    if image.mode == "RGBA":
        y, x = np.indices(pixels.shape[:2])
        board = np.where((x // 8 + y // 8) % 2, 180, 255).astype("f4")[..., None]
        opacity = pixels[..., 3:] / np.float32(255)
        pixels = np.trunc(opacity * pixels[..., :3] + (1 - opacity) * board)
    pixels = np.pad(pixels, ((0, -size[1] % CELL), (0, -size[0] % CELL), (0, 0)))
    rows, columns = len(pixels) // PATCH, pixels.shape[1] // PATCH
    cut = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
    return (cut.reshape(rows, columns, -1) / 255 - 0.5) / 0.5


def interpolation(count: int, known: int) -> Array:
    """The bilinear weights of `count` samples over `known` ones."""
    places = np.clip((np.arange(count) + 0.5) * known / count - 0.5, 0, known - 1)
    return np.maximum(0, 1 - abs(places[:, None] - np.arange(known)))


def rotation(rows: int, columns: int, width: int) -> Array:
    y, x = np.indices((rows, columns)).reshape(2, -1, 1)
    pair = np.arange(width // 2)
    return np.exp(1j * np.where(pair % 2, y, x) * 10000.0 ** (-4 * (pair // 2) / width))


class Tower(K3):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.vision = read_json(folder / "config.json")["vision_config"]

    def embed(self, grid: Array) -> Array:
        rows, columns, size = grid.shape
        known = self.vision["init_pos_emb_height"], self.vision["init_pos_emb_width"]
        table = self.vector("vision_tower.patch_embed.pos_emb.weight").reshape(*known, -1)
        down, across = interpolation(rows, known[0]), interpolation(columns, known[1])
        weights = self.vector("vision_tower.patch_embed.proj.weight").reshape(-1, size)
        x = grid @ weights.T + np.einsum("yi,xj,ijc->yxc", down, across, table)
        return x.reshape(rows * columns, -1)

    def attend(self, name: str, x: Array, rows: int, columns: int) -> Array:
        shape = len(x), 3, self.vision["vt_num_attention_heads"], -1
        q, k, v = self.project(f"{name}.wqkv", x).reshape(shape).transpose(1, 2, 0, 3)
        turn = rotation(rows, columns, v.shape[-1])
        q, k = ((part.copy().view("c16") * turn).view("f8") for part in (q, k))
        mixed = softmax(q @ k.swapaxes(1, 2) / math.sqrt(v.shape[-1])) @ v
        return self.project(f"{name}.wo", np.concatenate(mixed, axis=1))

    def embeddings(self, grid: Array) -> Array:
        rows, columns, _ = grid.shape
        x = self.embed(grid)
        for block in range(self.vision["vt_num_hidden_layers"]):
            name = f"vision_tower.encoder.blocks.{block}"
            x = x + self.attend(name, self.norm(f"{name}.norm0", x, EPSILON), rows, columns)
            up = self.project(f"{name}.mlp.fc0", self.norm(f"{name}.norm1", x, EPSILON))
            up *= (1 + np.tanh(math.sqrt(2 / math.pi) * (up + 0.044715 * up**3))) / 2
            x = x + self.project(f"{name}.mlp.fc1", up)
        x = self.norm("vision_tower.encoder.final_layernorm", x, EPSILON)
        cells = x.reshape(rows // 2, 2, columns // 2, -1).swapaxes(1, 2).reshape(len(x) // 4, -1)
        up = self.project("mm_projector.proj.0", cells)
        up *= (1 + np.vectorize(math.erf)(up / math.sqrt(2))) / 2
        out = self.project("mm_projector.proj.2", up)
        return self.norm("mm_projector.post_norm", out, self.vision["projector_ln_eps"])
