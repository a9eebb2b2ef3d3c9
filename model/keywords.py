"""Options that arrive as keywords: from Python, the command line or a query string."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from spotcast.model.errors import InputError


class Keywords(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @classmethod
    def of(cls, **options: object) -> Self:
        """From texts or numbers. None is an option that was not given."""
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")) from None
