"""The networks, in torch. Serving runs their exported graphs and never imports this package."""

from collections.abc import Mapping
from typing import Any

import safetensors.torch

from model.bundle import WEIGHTS, Bundle
from model.errors import BundleError
from model.networks.price_transformer import Config, PriceTransformer

Network = PriceTransformer
DEFAULT = PriceTransformer.architecture


def build(architecture: str, settings: Mapping[str, Any]) -> Network:
    if architecture != DEFAULT:
        raise BundleError(f"expected the architecture {DEFAULT}, found {architecture}")
    return PriceTransformer(Config(**settings))


def load(bundle: Bundle) -> Network:
    network = build(bundle.manifest.architecture, bundle.manifest.network)
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network
