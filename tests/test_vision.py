"""Each stage of the image path against Pillow, NumPy and Moonshot's own outputs."""

import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

from support import vision_reference as reference
from support.checkpoint import read_tensors, write_checkpoint
from support.container import write_container
from support.goldens import relative_error
from support.models import dequantized
from support.pictures import opened, picture, saved
from support.sql import BUILD
from support.tensors import Tensor, read_json, read_safetensors


def stage(folder, file, name, positions=256, precision="exact"):
    command = [BUILD / "tests/unit/vision_probe", folder, str(positions), name, precision]
    done = subprocess.run(command, input=file, stdout=subprocess.PIPE, check=True)
    return np.frombuffer(done.stdout, "<f4")


@pytest.fixture
def check_patches(model):
    def check(file, image, size=None, positions=256):
        expected = reference.patches(image, size or image.size).ravel()
        np.testing.assert_array_equal(stage(model("k3"), file, "patches", positions), expected)

    return check


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize(
    ("size", "positions", "shrunk"),
    [
        ((1, 1), 256, (1, 1)),
        ((13, 15), 256, (13, 15)),
        ((448, 448), 256, (448, 448)),
        ((449, 448), 256, (448, 447)),
        ((640, 480), 256, (504, 378)),
        ((333, 1000), 1, (9, 28)),
        ((97, 61), 6, (84, 52)),
        ((3000, 1), 4, (112, 1)),
        ((9000, 30), 999, (7168, 23)),  # Moonshot's own limit
    ],
)
def test_shrinking_gives_the_bytes_of_pillow(check_patches, mode, size, positions, shrunk):
    image = picture(*size, mode)
    check_patches(saved(image, "TGA"), image, shrunk, positions)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *(("PNG", mode, {}) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]),
        ("PNG", "L", {"transparency": 0}),
        *(("BMP", mode, {}) for mode in ["1", "P", "RGB"]),
        ("GIF", "L", {}),
        ("GIF", "P", {"interlace": True}),
        ("TGA", "RGBA", {"rle": True}),
        ("PSD", "RGB", {}),
    ],
)
def test_lossless_files_give_the_pixels_of_pillow(check_patches, kind, mode, options):
    file = saved(picture(45, 31, mode), kind, **options)
    check_patches(file, opened(file).convert("RGBA"), (28, 19), positions=1)


def test_the_colour_key_of_an_rgb_png_is_opaque(check_patches):
    image = picture(30, 30)
    check_patches(saved(image, transparency=(255, 255, 255)), image)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_is_close_to_pillow(model, mode, progressive):
    file = saved(picture(9, 7).resize((90, 70)).convert(mode), "JPEG", progressive=progressive)
    expected = reference.patches(opened(file).convert("RGB"), (90, 70)).ravel()
    levels = abs(stage(model("k3"), file, "patches") - expected) * 127.5
    assert levels.mean() < 0.5  # the standard lets decoders round differently


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("endian", "<>")
def test_exif_turns_a_picture_upright(check_patches, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x112] = orientation
    file = saved(picture(70, 35), exif=exif)
    upright = ImageOps.exif_transpose(opened(file))
    check_patches(file, upright, (56, 28) if orientation < 5 else (28, 56), positions=2)


def embedding_error(folder, weights, precision="exact"):
    image = picture(330, 200)
    expected = reference.Tower(weights).embeddings(reference.patches(image, image.size))
    return relative_error(
        stage(folder, saved(image), "embeddings", 256, precision), expected.ravel()
    )


def test_the_tower_of_a_checkpoint(model):
    assert embedding_error(model("k3"), model("k3")) < 1e-5


def test_the_tower_of_a_container(model):
    container = model("k3.waste")
    assert embedding_error(container, dequantized(container)) < 1e-5
    assert embedding_error(container, dequantized(container), "fast") < 0.03


def test_the_tower_of_a_container_with_flattened_tensors(model, tmp_path):
    tensors = read_tensors(model("k3"))
    width = read_json(model("k3") / "config.json")["vision_config"]["vt_hidden_size"]
    for part, shape in ("proj", (width, -1)), ("pos_emb", (-1, width)):
        name = f"vision_tower.patch_embed.{part}.weight"
        tensors[name] = Tensor(tensors[name].dtype, tensors[name].stored.reshape(shape))
    source = shutil.copytree(model("k3"), tmp_path / "k3", ignore=shutil.ignore_patterns("model*"))
    write_checkpoint(source, read_json(source / "config.json"), tensors)
    container = tmp_path / "k3.waste"
    write_container(source, container, "Q8G", "VQ3R", dequantized(container))
    assert embedding_error(container, dequantized(container)) < 1e-5


@pytest.mark.parametrize(
    ("name", "key"), [("patches", "patches"), ("features", "tower"), ("embeddings", "embeddings")]
)
def test_against_moonshots_code(shared, name, key):
    folder = shared / "data/k3-tiny"
    expected = read_safetensors(folder / "expected.safetensors")[f"image.{key}"].values().ravel()
    found = stage(folder, (folder / "image.png").read_bytes(), name)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
    print(f"relative L2 error of {key}: {relative_error(found, expected):.2g}")
