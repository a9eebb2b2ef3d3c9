"""The networks, in torch. Serving runs their exported graphs and never imports this package."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import safetensors.torch

from model.bundle import WEIGHTS, Bundle
from model.errors import BundleError
from model.networks.autoformer import Autoformer
from model.networks.encoder_decoder import EncoderDecoder
from model.networks.network import Network
from model.networks.price_transformer import PriceTransformer

__all__ = ["ARCHITECTURES", "DEFAULT", "Network", "build", "load"]

ARCHITECTURES: dict[str, type[Network]] = {
    kind.architecture: kind for kind in (PriceTransformer, EncoderDecoder, Autoformer)
}
DEFAULT = PriceTransformer.architecture


def build(architecture: str, settings: Mapping[str, Any]) -> Network:
    if architecture not in ARCHITECTURES:
        raise BundleError(f"expected an architecture among {', '.join(ARCHITECTURES)}, found {architecture}")
    kind = ARCHITECTURES[architecture]
    if unknown := sorted(settings.keys() - asdict(kind.defaults).keys()):
        raise BundleError(f"{architecture} has no setting called {unknown[0]}")
    return kind(replace(kind.defaults, **settings))


def load(bundle: Bundle, settings: Mapping[str, Any] = {}) -> Network:
    """`settings` replace the bundle's own."""
    network = build(bundle.manifest.architecture, {**bundle.manifest.network, **settings})
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network
