"""The networks, in torch. Serving runs their exported graphs and never imports this package."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import safetensors.torch

from spotcast.model.bundle import WEIGHTS, Bundle
from spotcast.model.errors import BundleError, InputError
from spotcast.model.networks.autoformer import Autoformer
from spotcast.model.networks.encoder_decoder import EncoderDecoder
from spotcast.model.networks.network import Network
from spotcast.model.networks.price_transformer import PriceTransformer

__all__ = ["ARCHITECTURES", "DEFAULT", "Network", "build", "load"]

ARCHITECTURES: dict[str, type[Network]] = {
    kind.architecture: kind for kind in (PriceTransformer, EncoderDecoder, Autoformer)
}
DEFAULT = PriceTransformer.architecture


def build(architecture: str, settings: Mapping[str, Any], stored: Mapping[str, Any] = {}) -> Network:
    """`settings` replace those `stored` in a bundle. One that would do nothing is refused."""
    if architecture not in ARCHITECTURES:
        raise BundleError(f"expected an architecture among {', '.join(ARCHITECTURES)}, found {architecture}")
    kind = ARCHITECTURES[architecture]
    known = {name: value for name, value in settings.items() if hasattr(kind.defaults, name)}
    config = replace(kind.defaults, **{**stored, **known})
    if idle := sorted(settings.keys() - config.in_use()):
        when = " with its other settings" if idle[0] in known else ""
        raise InputError(f"--{idle[0]}", f"has no effect on the {architecture}{when}")
    return kind(config)


def load(bundle: Bundle, settings: Mapping[str, Any] = {}) -> Network:
    network = build(bundle.manifest.architecture, settings, bundle.manifest.network)
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    return network
