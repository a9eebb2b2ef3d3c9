"""The service's settings. Each is a SPOTCAST_* variable, and some are options of `spotcast serve` too."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from spotcast.app.options import ServeOptions
from spotcast.app.zones import Zone, find_zone, live_zones
from spotcast.model.errors import InputError

PREFIX = "SPOTCAST_"
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the variable that prometheus-client reads when it is imported


class Settings(BaseSettings, ServeOptions):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, hide_input_in_errors=True)

    api_key: SecretStr | None = None
    log_level: Literal["info", "warning"] = "info"
    record_days: int | None = Field(default=None, ge=1, le=100_000)

    # Live markets. A URL that is not set is the public service's.
    energy_charts_url: HttpUrl | None = None
    energy_charts_per_minute: float = Field(default=2, gt=0, allow_inf_nan=False)
    open_meteo_url: HttpUrl | None = None
    open_meteo_archive_url: HttpUrl | None = None
    open_meteo_key: SecretStr | None = None
    entsoe_url: HttpUrl | None = None
    entsoe_token: SecretStr | None = None
    cache: Path | None = None
    warm_markets: Annotated[list[Zone], NoDecode] = Field(default="", validate_default=True)

    @field_validator("warm_markets", mode="plain")
    @classmethod
    def _live_zones(cls, names: str, given: ValidationInfo) -> list[Zone]:
        """Separated by commas, or "all"."""
        live = live_zones(given.data.get("entsoe_token") is not None)
        if names.strip().lower() == "all":
            return live
        try:
            zones = [find_zone(name.strip()) for name in names.split(",") if name.strip()]
        except InputError as error:
            raise ValueError(error.cause) from None
        for zone in zones:
            if zone not in live:
                raise ValueError(f"{zone.name} needs {PREFIX}ENTSOE_TOKEN")
        return zones

    @field_validator("api_key")
    @classmethod
    def _usable_key(cls, given: SecretStr | None) -> SecretStr | None:
        """An empty variable is usually a secret that failed to arrive, so it does not open the service."""
        if given is None and f"{PREFIX}API_KEY" not in map(str.upper, os.environ):
            return None
        key = given.get_secret_value().strip() if given else ""  # a key from a file ends with a newline
        if not key:
            raise ValueError("it is set but empty; give a key, or unset it to serve without one")
        if not (key.isascii() and key.isprintable()):
            raise ValueError("a header can carry only ASCII letters, digits and punctuation")
        return SecretStr(key)


def recording() -> bool:
    """Whether the service keeps a record. The pool's processes inherit the variable."""
    return bool(os.environ.get(f"{PREFIX}RECORD"))


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        name, cause = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ")
        if name in ServeOptions.model_fields:  # a key or a source's URL is not repeated
            cause += f"; found {fault['input']}"
        raise InputError(PREFIX + name.upper(), cause) from None
