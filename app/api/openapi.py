"""OpenAPI for routes that read their own bodies and options, which FastAPI therefore cannot describe."""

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


def query_parameters(model: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    parameters = []
    for name, field in model.model_json_schema()["properties"].items():
        schema = field.get("anyOf", [field])[0] | field  # an option is left out, never null
        kept = {key: schema[key] for key in ("type", "enum") if key in schema}
        default = f" Default: {field['default']}." if field.get("default") else ""
        parameters.append(
            {"name": name, "in": "query", "description": field["description"] + default, "schema": kept}
        )
    return {"parameters": parameters}


def body_schemas() -> dict[str, Any]:
    """The schemas that `json_body` refers to."""
    _, schema = models_json_schema([(model, "validation") for model in _bodies], ref_template=_REFERENCE)
    return dict(schema["$defs"])
