"""JSON Schema through waste_extract. Random weights try what a trained model never would."""

import json
from datetime import date, datetime
from enum import Enum
from typing import Annotated, Literal
from uuid import UUID

import apsw
import pytest
from pydantic import BaseModel, Field

from support.models import write_variant
from support.schemas import check_generated_schemas, check_value, extract


@pytest.fixture(scope="module")
def roomy_model(tmp_path_factory):
    """The schema is part of the prompt, and this vocabulary takes about a token a byte."""
    folder = tmp_path_factory.mktemp("schemas") / "llama"
    return write_variant(folder, "llama", max_position_embeddings=16384)


@pytest.fixture
def db(db, roomy_model):
    db.attach(roomy_model)
    return db


def test_every_output_for_generated_schemas_is_valid(db):
    assert check_generated_schemas(db, count=200, temperature=2) > 150


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    weight: float = Field(gt=0, lt=100)


class Owner(BaseModel):
    """Has a pet."""

    id: UUID
    name: str = Field(min_length=1, max_length=5, description="In full", examples=["Ann"])
    code: str | None = Field(pattern=r"^[A-Z]{2}\d$")
    born: date
    seen: datetime
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    place: tuple[int, bool]
    stock: dict[Size, int]
    sizes: set[Size]


class Tree(BaseModel):
    price: float
    children: list["Tree"] = Field(max_length=1)


@pytest.mark.parametrize("shape", [Owner, Tree])
def test_pydantic_reads_what_its_schema_gives(db, shape):
    schema = shape.model_json_schema()
    texts = [extract(db, schema, temperature=2, seed=seed, max_tokens=900) for seed in range(4)]
    assert any(texts)
    for text in filter(None, texts):
        check_value(text, schema)
        shape.model_validate_json(text)


def test_a_schema_in_the_style_of_zod(db):
    safe = {"type": "integer", "minimum": -(2**53 - 1), "maximum": 2**53 - 1}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {
            "count": safe,
            "same": {"$ref": "#/properties/count"},
            "maybe": {"anyOf": [{"not": {}}, {"type": "number", "const": 2}]},
            "names": {
                "type": "object",
                "propertyNames": {"type": "string"},
                "additionalProperties": {"type": "boolean"},
                "maxProperties": 0,
            },
        },
        "required": ["count", "same", "maybe", "names"],
        "additionalProperties": False,
    }
    check_value(extract(db, schema), schema)


def test_whitespace_and_order_are_fixed(db):
    pair = {
        "type": "array",
        "items": [{"const": 0.1}, {"const": "é"}],
        "minItems": 2,
        "maxItems": 2,
    }
    schema = {"properties": {"z": pair, "a": {"const": {}}}, "required": ["a", "z"]}
    assert extract(db, schema) == '{"z": [0.1, "é"], "a": {}}'


def nested(depth):
    return (
        {"const": 1} if depth == 0 else {"items": nested(depth - 1), "minItems": 1, "maxItems": 1}
    )


def test_the_deepest_value(db):
    assert extract(db, nested(32)) == "[" * 32 + "1" + "]" * 32


def multiplying(keyword):
    """Small as text, and 9^12 schemas once its references are followed."""
    steps = {f"d{i}": {keyword: [{"$ref": f"#/$defs/d{i + 1}"}] * 9} for i in range(12)}
    return {"$ref": "#/$defs/d0", "$defs": steps | {"d12": {"type": "null"}}}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"if": {}, "then": {}}, '"if" cannot be enforced'),
        ({"not": {"type": "null"}}, '"not" cannot be enforced'),
        ({"patternProperties": {"a": {}}}, '"patternProperties" cannot'),
        ({"additionalProperties": {"contains": {}}}, r'at \$.\*: "contains" cannot'),
        ({"properties": {"a": {"items": {"maxlength": 3}}}}, r'at \$.a\[\]: "maxlength" cannot'),
        ({"name": "string"}, '"name" cannot be enforced'),
        ({"uniqueItems": True}, '"uniqueItems" cannot be enforced'),
        ({"multipleOf": 0.01}, '"multipleOf" cannot be enforced'),
        ({"format": "iban"}, '"format" cannot be enforced.*iban'),
        ({"pattern": r"(a)\1"}, '"pattern" cannot be enforced.*escape'),
        ({"pattern": "a(?=b)"}, '"pattern" cannot be enforced.*lookaround'),
        ({"pattern": "[a"}, '"pattern" cannot be enforced.*cut short'),
        ({"pattern": "(" * 99}, '"pattern" cannot be enforced.*nest'),
        ({"pattern": "a.{20}$"}, '"pattern" cannot be enforced.*too large'),
        ({"pattern": "((a{99}){99}){99}"}, '"pattern" cannot be enforced.*too large'),
        ({"propertyNames": {"maxLength": 1}}, '"propertyNames" cannot be enforced'),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"oneOf" cannot be enforced'),
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, '"oneOf" cannot be enforced'),
        ({"type": "text"}, '"type" must name'),
        ({"minLength": -1}, '"minLength" must be'),
        ({"required": "a"}, '"required" must be'),
        ({"properties": {"a": "string"}}, "must be an object or a boolean"),
        ({"$ref": "other.json"}, "must point into this schema"),
        ({"$ref": "#/$defs/gone"}, "must point into this schema"),
        ({"$ref": "#"}, "circle"),
        ({"anyOf": [{"$ref": "#"}]}, "circle"),
        (multiplying("allOf"), "too large"),
        (multiplying("anyOf"), "too large"),
        ({"type": "integer", "minimum": 0.2, "maximum": 0.8}, "unsatisfiable"),
        ({"items": {"const": "a"}, "uniqueItems": True, "minItems": 2}, "unsatisfiable"),
        ({"type": "string", "enum": [1]}, "unsatisfiable"),
        ({"pattern": "^a{3}$", "maxLength": 2}, "unsatisfiable"),
        ({"properties": {"a": False}, "required": ["a"]}, r"at \$.a: it is unsatisfiable"),
        ({"required": ["a"], "additionalProperties": {"$ref": "#"}}, "unsatisfiable"),
        (nested(33), "at most 32 deep"),
    ],
)
def test_refusals_name_their_cause(db, schema, message):
    with pytest.raises(apsw.Error, match=message):
        db.one("SELECT waste_extract('text', ?)", json.dumps(schema))
