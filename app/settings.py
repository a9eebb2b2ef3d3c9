"""The service's settings. Each is an option of `spotcast serve` and a SPOTCAST_* variable."""

import os
import sys
from typing import Literal

from pydantic import DirectoryPath, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from model.errors import InputError

PREFIX = "SPOTCAST_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    models: DirectoryPath | None = None
    device: Literal["auto", "cuda", "cpu"] = "auto"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def read_settings(**options: object) -> Settings:
    """An option that is not None wins over its variable."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        cause = f"{fault['msg']}; found {fault['input']}"
        raise InputError(f"--{name} ({PREFIX}{name.upper()})", cause) from error
