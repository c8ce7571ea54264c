"""A bad expert record fails the call, and the error says which one it is."""

import os

import apsw
import pytest

from support.banks import HEADER
from support.container import plan_banks
from support.goldens import PROMPT
from support.models import CHECKPOINTS

LAYER, EXPERT = 2, 7
[BANK] = [b for b in plan_banks(CHECKPOINTS["kimi-linear"].config, "VQ3R") if b.layer == LAYER]
NAMED = rf"layer {LAYER}\b.*expert {EXPERT}\b|expert {EXPERT}\b.*layer {LAYER}\b"

HEADER_FIELDS = {
    "magic": 0,
    "layer": 4,
    "expert": 6,
    "format": 8,
    "codebook base": 10,
    "low-rank id": 12,
    "pages": 16,
    "gate offset": 20,
    "up offset": 24,
    "down offset": 28,
    "scales offset": 32,
}
CHECKSUMMED = {"checksum": 36, "first index": HEADER.size, "last scale": BANK.offsets[-1] - 2}


def flip(container, offset):
    """Damages one byte of the record, or repairs it again."""
    bank = container / BANK.entry["file"]
    data = bytearray(bank.read_bytes())
    data[EXPERT * BANK.stride + offset] ^= 2
    bank.write_bytes(data)


@pytest.fixture
def container(model_copy):
    return model_copy("kimi-linear.waste")


@pytest.mark.parametrize("field", HEADER_FIELDS)
def test_a_header_is_always_checked(db, container, field):
    flip(container, HEADER_FIELDS[field])
    db.attach(container, verify=False)
    with pytest.raises(apsw.Error, match=NAMED):
        db.logits(PROMPT)


@pytest.mark.parametrize("field", CHECKSUMMED)
def test_the_checksum_is_checked_unless_turned_off(db, container, field):
    flip(container, CHECKSUMMED[field])
    db.attach(container)
    for _ in range(2):  # a failed record must not stay in the cache as a good one
        with pytest.raises(apsw.Error, match=NAMED):
            db.logits(PROMPT)
    db.attach(container, verify=False)
    assert len(db.logits(PROMPT)) > 0


def test_a_repaired_container_works_again(db, container):
    db.attach(container)
    expected = db.logits(PROMPT).tobytes()
    flip(container, HEADER.size)
    db.attach(container)
    with pytest.raises(apsw.Error, match=NAMED):
        db.logits(PROMPT)
    flip(container, HEADER.size)
    db.attach(container)
    assert db.logits(PROMPT).tobytes() == expected


def test_a_failed_step_leaves_nothing_behind(db, container):
    """The damage comes and goes with the file's date unchanged, so the model stays loaded."""
    bank = container / BANK.entry["file"]
    dates = (bank.stat().st_atime_ns, bank.stat().st_mtime_ns)
    prompts = f"SELECT key, '{'A long shared start. ' * 3}' || key FROM json_each('[1, 2, 3]')"
    sql = "SELECT text FROM waste_map(?, '{\"max_tokens\": 4}')"
    db.attach(container, context=300)
    expected = db.rows(sql, prompts)
    db.attach(container, context=400)
    flip(container, HEADER.size)
    os.utime(bank, ns=dates)
    with pytest.raises(apsw.Error, match=NAMED):
        db.rows(sql, prompts)
    flip(container, HEADER.size)
    with pytest.raises(apsw.Error, match=bank.name):
        db.rows(sql, prompts)
    os.utime(bank, ns=dates)
    assert db.rows(sql, prompts) == expected
