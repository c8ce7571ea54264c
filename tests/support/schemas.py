"""Seeded random JSON Schemas that some value meets, and a strict check of values against them."""

import json
import math
from random import Random
from typing import Any

import apsw
from jsonschema import Draft202012Validator as Validator  # type: ignore[import-untyped]

from .sql import Database

Schema = dict[str, Any]

NAMES = ["a", "ab", "name", "id", "é", "中文", 'say "hi"', "x/y", "", "two words"]
VALUES = [None, True, 1, 12, -3, 0.1, 1e-7, "", "yes", "yes!", "é", "è", "a\nb", [1, "a"], {"k": 1}]
PATTERNS = [r"^[A-Z]{2}-\d{1,3}$", r"^(ab|c)?\w$", r"^[^a-z]{1,3}$", r"^(?!0)\d{1,4}$", r'^["\\]$']
FORMATS = ["date", "time", "date-time", "uuid", "ipv4", "duration"]


class Generator:
    """With `bounded`, every value of the schema is short."""

    def __init__(self, seed: int, bounded: bool) -> None:
        self.random = Random(seed)
        self.bounded = bounded
        self.definitions: Schema = {}

    def counts(self, noun: str, largest: int) -> Schema:
        least = self.random.randint(0, 2)
        schema = {f"min{noun}": least} if self.random.random() < 0.5 else {}
        if self.bounded or self.random.random() < 0.5:
            schema[f"max{noun}"] = self.random.randint(least, largest)
        return schema

    def number(self) -> Schema:
        kind = self.random.choice(["integer", "number"])
        scale = 10 ** self.random.randint(-3 if kind == "number" else 0, 12)
        low = self.random.randint(-99, 99) * scale
        schema: Schema = {"type": kind}
        for word, bound in ("minimum", low), ("maximum", low + self.random.randint(8, 99) * scale):
            schema |= self.random.choice([{}, {word: bound}, {f"exclusive{word.title()}": bound}])
        if kind == "integer" and self.random.random() < 0.2:
            schema["multipleOf"] = self.random.randint(2, 7)
        return schema

    def scalar(self) -> Schema:
        pick = self.random.choice
        return pick(
            [
                self.number(),
                self.number(),
                {"type": "string", **self.counts("Length", 6)},
                {"type": ["string", "null", "integer"], **self.counts("Length", 6)},
                {"type": "string", "pattern": pick(PATTERNS)},
                {"type": "string", "format": pick(FORMATS)},
                {"type": pick(["boolean", "null"]), "title": "Flag", "default": None},
                {"enum": self.random.sample(VALUES, self.random.randint(1, 6))},
                {"const": pick(VALUES)},
            ]
        )

    def array(self, depth: int) -> Schema:
        schema = {"type": "array", "items": self.any(depth), **self.counts("Items", 3)}
        if self.random.random() < 0.3:
            schema["prefixItems"] = [self.any(depth), self.any(depth)]
            schema["items"] = self.random.choice([schema["items"], False])
        elif self.random.random() < 0.3:
            listed = self.bounded or self.random.random() < 0.5
            items = {"enum": self.random.sample(NAMES, 3)} if listed else {"type": "string"}
            schema |= {"items": items, "uniqueItems": True}
        return schema

    def record(self, depth: int) -> Schema:
        names = self.random.sample(NAMES, self.random.randint(1, 4))
        return {
            "type": "object",
            "properties": {name: self.any(depth) for name in names},
            "required": [name for name in names if self.random.random() < 0.6],
            **self.random.choice([{}, {"additionalProperties": False}]),
        }

    def dictionary(self, depth: int) -> Schema:
        schema = {"type": "object", "additionalProperties": self.any(depth)}
        if self.bounded:
            return schema | {"propertyNames": {"enum": self.random.sample(NAMES, 2)}}
        return schema | self.counts("Properties", 3) | {"properties": {"a": self.scalar()}}

    def union(self, depth: int) -> Schema:
        if self.random.random() < 0.6:
            return {"anyOf": [self.any(depth) for _ in range(self.random.randint(1, 3))]}
        records = [self.record(depth), self.record(depth)]
        for tag, record in enumerate(records):
            record["properties"]["kind"] = {"const": tag}
            record["required"].append("kind")
        return {"oneOf": records}

    def reference(self, depth: int) -> Schema:
        target = self.record(depth)
        name = f"d{len(self.definitions)}"
        self.definitions[name] = target
        reference = {"$ref": f"#/$defs/{name}"}
        if not self.bounded:
            target["properties"]["next"] = {"anyOf": [reference, {"type": "null"}]}
        return self.random.choice([reference, {"allOf": [reference], "description": "Said"}])

    def any(self, depth: int) -> Schema:
        if depth == 0 or self.random.random() < 0.25:
            return {} if not self.bounded and self.random.random() < 0.05 else self.scalar()
        makers = [self.array, self.record, self.record, self.dictionary, self.union, self.reference]
        return self.random.choice(makers)(depth - 1)


def random_schema(seed: int, bounded: bool, depth: int = 2) -> Schema:
    generator = Generator(seed, bounded)
    schema = generator.any(depth)
    return schema | ({"$defs": generator.definitions} if generator.definitions else {})


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


def finite(text: str) -> float:
    assert math.isfinite(float(text)), text
    return float(text)


def check_value(text: str, schema: Schema) -> None:
    value = json.loads(
        text, object_pairs_hook=unique_keys, parse_float=finite, parse_constant=finite
    )
    json.dumps(value, ensure_ascii=False).encode()  # fails on a lone surrogate
    Validator(schema, format_checker=Validator.FORMAT_CHECKER).validate(value)


def extract(db: Database, schema: Schema, **options: Any) -> str | None:
    """The model's value for the schema, or None if it ran out of tokens."""
    try:
        return str(db.one("SELECT waste_extract('Ann is 31.', ?, ?)", schema, options))
    except apsw.Error as error:
        if "max_tokens" not in str(error):
            raise
        return None


def check_generated_schemas(db: Database, count: int, temperature: float) -> int:
    """Returns how many values were whole. Only an unbounded schema may fail to give one."""
    whole = 0
    for seed in range(count):
        bounded = seed % 2 == 0
        schema = random_schema(seed, bounded)
        text = extract(db, schema, temperature=temperature, max_tokens=2000 if bounded else 200)
        assert text is not None or not bounded, schema
        if text is not None:
            check_value(text, schema)
            whole += 1
    return whole
