"""The API key: which paths need it, whether a request has it, and what OpenAPI says of it."""

from hmac import compare_digest
from typing import Any

_OPEN = frozenset({"/", "/health", "/docs", "/openapi.json"})
_OPEN_FOLDERS = ("/static/", "/static-offline-docs/")


def is_open(path: str) -> bool:
    """Any other path needs the key, so a new route is guarded from the start."""
    return path in _OPEN or path.startswith(_OPEN_FOLDERS)


def has_key(authorization: bytes, key: bytes) -> bool:
    scheme, _, token = authorization.partition(b" ")
    return compare_digest(token.strip(), key) and scheme.lower() == b"bearer"


def document_key(schema: dict[str, Any]) -> None:
    """Gives Swagger UI its Authorize button."""
    bearer = {"type": "http", "scheme": "bearer", "description": "The service's `SPOTCAST_API_KEY`."}
    schema["components"]["securitySchemes"] = {"key": bearer}
    refusal = {
        "description": "The API key is missing or wrong.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}},
    }
    for path, operations in schema["paths"].items():
        if not is_open(path):
            for operation in operations.values():
                operation["security"] = [{"key": []}]
                operation["responses"]["401"] = refusal
