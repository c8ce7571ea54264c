"""Images through SQL."""

import struct
import zlib

import apsw
import numpy as np
import pytest
from PIL import Image, ImageOps

from support.goldens import relative_error
from support.pictures import opened, picture, saved
from support.tensors import read_json, read_safetensors, write_json

KINDS = ["PNG", "JPEG", "GIF", "BMP", "TGA", "PSD"]


@pytest.fixture
def k3(db, model):
    db.attach(model("k3"))
    return db


def seen(db, file, prompt="What is it?", **options):
    """The next token's log-probabilities, by id: a fingerprint of what the model saw."""
    query = "SELECT logprob FROM waste_eval(?, ?, ?) ORDER BY id"
    return [logprob for (logprob,) in db.rows(query, prompt, options, file)]


def mapped(db, files, column, **options):
    db.execute("DROP TABLE IF EXISTS photos; CREATE TABLE photos(file)")
    db.executemany("INSERT INTO photos VALUES (?)", [(file,) for file in files])
    query = "SELECT rowid, 'What is it?', file FROM photos"
    rows = db.rows(f"SELECT {column} FROM waste_map(?, ?)", query, {"max_tokens": 4} | options)
    return [value for (value,) in rows]


def test_a_picture_is_the_same_in_every_lossless_file(k3):
    image = picture(40, 30, "L").convert("RGB")
    expected = seen(k3, saved(image))
    for kind in ["GIF", "BMP", "TGA", "PSD"]:
        assert seen(k3, saved(image, kind)) == expected
    assert seen(k3, saved(picture(40, 30, seed=1))) != expected


def test_a_photo_is_turned_upright(k3):
    # Flat grey blocks, which every JPEG decoder gives exactly.
    blocks = picture(5, 3, "L").resize((40, 24), Image.Resampling.NEAREST)
    exif = Image.Exif()
    exif[0x112] = 6
    photo = saved(blocks, "JPEG", exif=exif, quality=100)
    assert seen(k3, photo) == seen(k3, saved(ImageOps.exif_transpose(opened(photo))))


def test_what_is_clear_is_not_seen(k3):
    red, blue = (Image.new("RGBA", (30, 30), colour) for colour in ["#f000", "#00f0"])
    assert seen(k3, saved(red)) == seen(k3, saved(blue)) != seen(k3, saved(red.convert("RGB")))


def test_the_cap_on_tokens_can_be_raised(k3):
    def tokens(**options):
        return mapped(k3, [saved(picture(560, 560), "BMP")], "prompt_tokens", **options)[0]

    others = tokens(image_tokens=1) - 1
    assert tokens() - others == 256
    assert tokens(image_tokens=1000) - others == 400


def test_reused_prefixes_tell_images_apart(connect, model):
    first = picture(200, 200)
    second = first.copy()
    second.putpixel((199, 199), (1, 2, 3))
    files = [saved(first), saved(second)]

    def answers(order):
        db = connect()
        name = db.attach(model("k3"))
        found = {}
        for case in [(i, question) for i in order for question in ["Who?", "Why?", "Where?"]]:
            before = db.one("SELECT total(cached_tokens) FROM waste_stats")
            found[case] = seen(db, files[case[0]], case[1])
        assert db.one("SELECT cached_tokens FROM waste_stats") - before > 64  # the whole image
        db.one("SELECT waste_detach(?)", name)
        return found

    forward = answers([0, 1])
    assert forward == answers([1, 0])
    assert forward[0, "Where?"] != forward[1, "Where?"]


def test_every_call_sees_the_same(k3):
    files, options = [saved(picture(60, 40, seed=seed)) for seed in range(2)], {"max_tokens": 4}
    call = "SELECT waste_generate('What is it?', ?, ?)"
    replies = [k3.one(call, options, file) for file in files]
    assert mapped(k3, files, "text") == replies
    pieces = "SELECT group_concat(text, '') FROM waste_stream('What is it?', ?, ?)"
    assert k3.one(pieces, options, files[1]) == replies[1]


def test_images_come_in_order(k3):
    first, second = saved(picture(28, 28)), saved(picture(28, 28, seed=1))
    call = "SELECT waste_generate('Compare', '{\"max_tokens\": 24}', ?, ?)"
    assert k3.one(call, first, second) != k3.one(call, second, first)


def png_claiming(width, height, data):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    chunks = [header, b"IDAT" + zlib.compress(data), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def jpeg_with_too_many_codes():
    file = saved(picture(40, 30), "JPEG")
    counts = file.index(b"\xff\xc4") + 5
    return file[:counts] + b"\xff" * 16 + file[counts + 16 :]


BAD_FILES = {
    "text": (b"a photo of a cat", "not a PNG, JPEG"),
    "tiff": (saved(picture(9, 9), "TIFF"), "not a PNG, JPEG"),
    "huge": (png_claiming(20000, 20000, b""), "20000 by 20000 pixels"),
    "long": (png_claiming(70000, 1, b""), "70000 by 1 pixels"),
    "hollow": (png_claiming(50, 50, bytes(99)), "broken"),
    "bomb": (png_claiming(1, 1, bytes(9_000_000)), "more data than its size"),
    "codes": (jpeg_with_too_many_codes(), "Huffman"),
    **{f"cut {kind}": (saved(picture(40, 30), kind)[:-60], "cut short") for kind in KINDS},
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(k3, name):
    file, message = BAD_FILES[name]
    with pytest.raises(apsw.Error, match=message):
        seen(k3, file)


def test_a_bad_image_leaves_other_rows_alone(k3):
    files = [saved(picture(30, 30)), BAD_FILES["cut BMP"][0], BAD_FILES["huge"][0]] * 2
    assert [error is None for error in mapped(k3, files, "error")] == [True, False, False] * 2


def test_a_model_without_a_tower_says_so(db, model):
    db.attach(model("kimi-linear"))
    with pytest.raises(apsw.Error, match="no images"):
        seen(db, saved(picture(9, 9)))


@pytest.mark.parametrize(
    "change",
    [{"tower": "glm"}, {"patch_size": 16}, {"image_std": [0, 1, 1]}, {"qkv_hidden_size": 9}],
)
def test_a_tower_of_another_kind_refuses_only_images(db, model_copy, change):
    folder = model_copy("k3.waste")
    write_json(folder / "vision.json", read_json(folder / "vision.json") | change)
    db.attach(folder)
    db.generate("Hello", max_tokens=1)
    with pytest.raises(apsw.Error, match=f"vision.json: {next(iter(change))}"):
        seen(db, saved(picture(9, 9)))


def test_logits_against_moonshots_code(db, shared):
    folder = shared / "data/k3-tiny"
    db.attach(folder, precision="exact")
    logits = read_safetensors(folder / "expected.safetensors")["image.logits"].values().astype("f8")
    prompt = read_json(folder / "expected.json")["image_prompt"]
    found = seen(db, (folder / "image.png").read_bytes(), prompt, raw=True)
    found = np.array(found) + np.logaddexp.reduce(logits)
    np.testing.assert_allclose(found, logits, rtol=0, atol=1e-3)
    print(f"relative L2 error of logits: {relative_error(found, logits):.2g}")
