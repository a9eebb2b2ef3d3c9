"""OpenAPI for routes that read their own bodies, which FastAPI therefore cannot describe."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

_REFERENCE = "#/components/schemas/{model}"
_bodies: list[type[BaseModel]] = []


def json_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    _bodies.append(model)
    simulated = {
        "summary": "Simulated data",
        "description": "These numbers come from spotcast's market simulator. They are not real prices.",
        "value": example,
    }
    content = {
        "schema": {"$ref": _REFERENCE.format(model=model.__name__)},
        "examples": {"simulated": simulated},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def body_schemas() -> dict[str, Any]:
    """The schemas that `json_body` refers to."""
    _, schema = models_json_schema([(model, "validation") for model in _bodies], ref_template=_REFERENCE)
    return dict(schema["$defs"])
