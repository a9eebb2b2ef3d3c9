"""The bundle format: a folder with a manifest, fixed-axis ONNX graphs and the weights for fine-tuning."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field

from model.errors import BundleError

FORMAT = 1
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
BUNDLED = Path(__file__).parent / "weights"


class Graph(BaseModel):
    file: str = Field(description="The ONNX file, within the bundle.")
    horizon: int = Field(description="Steps that it forecasts.")
    batch: int = Field(description="Windows that it takes in one call.")


class Source(BaseModel):
    market: str = Field(description="The market's name, or its time zone where it has none.")
    start: AwareDatetime = Field(description="Start of the first price that training read.")
    until: AwareDatetime = Field(description="End of the last price that training read.")


class Manifest(BaseModel):
    format: int = Field(description="Version of the bundle format.")
    name: str = Field(description="The model's name.")
    digest: str = Field(description="The start of the SHA-256 of its weights.")
    step: int = Field(description="Seconds per step.")
    history: int = Field(description="Steps of history that it reads, at most.")
    horizon: int = Field(description="Steps that it forecasts, at most.")
    quantiles: list[float] = Field(description="The quantiles that it forecasts.")
    inputs: list[str] = Field(description="Covariates that it knows by name. Any others are used too.")
    architecture: str = Field(description="The kind of network.")
    network: dict[str, int | float] = Field(description="The network's settings.")
    graphs: list[Graph] = Field(description="One graph per horizon and batch size.")
    trained_on: list[Source] = Field(description="Real prices that the weights have seen, in any stage.")
    scores: dict[str, float] = Field(description="Errors on days that were held out at the time.")

    @property
    def id(self) -> str:
        """Identifies the exact weights."""
        return f"{self.name}@{self.digest}"


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest


def open_bundle(path: Path) -> Bundle:
    try:
        fields = json.loads((path / MANIFEST).read_bytes())
        if fields["format"] != FORMAT:
            raise BundleError(f"{path}: expected bundle format {FORMAT}, found {fields['format']}")
        return Bundle(path, Manifest.model_validate(fields))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is not a readable bundle: {error}") from error


def bundled() -> list[Bundle]:
    """The models that ship with spotcast."""
    return [open_bundle(path.parent) for path in sorted(BUNDLED.glob(f"*/{MANIFEST}"))]
