"""A route's options, from its query string.

FastAPI's own `Query()` takes the last of an option that is given twice, and an empty value for a value. It
also spends time on each option that exists, given or not.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field
from starlette.requests import Request

from spotcast.app.api.limits import MAX_ID
from spotcast.app.dispatch.options import Output
from spotcast.app.options import FileOptions, ForecastOptions, Horizon, LimitOptions
from spotcast.model.errors import InputError
from spotcast.model.options import Keywords, option

Options = TypeVar("Options", bound=BaseModel)


class LiveOptions(LimitOptions, ForecastOptions, Output):
    horizon: Horizon = option(
        "P2D", "How far to forecast beyond the known prices, or from `origin`: steps, or a duration."
    )
    origin: Annotated[Literal["tomorrow"], BeforeValidator(str.lower)] | None = option(
        None, "`tomorrow` starts at the market's next midnight. By default the answer starts now."
    )


class UploadOptions(FileOptions, ForecastOptions, Output):
    id: str | None = option(None, "The answer repeats it, and a record keeps it.", max_length=MAX_ID)


class ExplainOptions(Keywords):
    day: int = Field(1, ge=1, lt=10**9, description="The lead day whose attention is given.")
    format: Annotated[Literal["json", "png"], BeforeValidator(str.lower)] = Field(
        "json", description="The data, or a figure of it."
    )
    effects: Annotated[Literal["each", "groups"], BeforeValidator(str.lower)] = Field(
        "each", description="`groups` is quicker: it leaves out the single effects of grouped covariates."
    )


def read_options(request: Request, model: type[Options], form: Iterable[tuple[str, str]] = ()) -> Options:
    """Each option once. An empty value, as a form sends for a field left alone, is no value."""
    given: dict[str, str] = {}
    for name, value in (*request.query_params.multi_items(), *form):
        if (value := value.strip()) and given.setdefault(name, value) != value:
            raise InputError(name[:40], "is given twice, with different values")
    return model.model_validate(given)


def query_parameters(model: type[BaseModel]) -> dict[str, Any]:
    """The `openapi_extra` of a route that calls `read_options`."""
    schemas = model.model_json_schema()["properties"]
    parameters = []
    for name, schema in schemas.items():
        if schema.get("default") == []:  # a list arrives as text
            del schema["default"]
        parameters.append(
            {"name": name, "in": "query", "description": schema["description"], "schema": schema}
        )
    return {"parameters": parameters}
