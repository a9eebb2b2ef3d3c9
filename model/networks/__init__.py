"""The networks, in torch. Serving runs their exported graphs and never imports this package."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import safetensors.torch
import torch

from spotcast.model.bundle import FORMAT, WEIGHTS, Bundle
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
        raise InputError(idle[0], f"has no effect on the {architecture}{when}")
    return kind(config)


def load(bundle: Bundle, settings: Mapping[str, Any] = {}) -> Network:
    """A network of an earlier format is upgraded: its newer layers start with no effect. Format 1's market
    correction, which training fits anew in any case, is left behind."""
    manifest, weights = bundle.manifest, safetensors.torch.load(bundle.files[WEIGHTS])
    stored = {name: value for name, value in manifest.network.items() if name != "habits"}
    with torch.random.fork_rng():  # the same upgrade every time
        torch.manual_seed(0)
        network = build(manifest.architecture, settings, stored)
    if manifest.format < FORMAT:
        kept = {name: each for name, each in weights.items() if not name.startswith("habits.")}
        weights = network.state_dict() | kept
    network.load_state_dict(weights)
    if network.correction:
        network.correction.covariates = tuple(manifest.covariates or ())
    return network
