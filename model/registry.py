"""Which bundle answers a query, and what a caller is told when it is not the market's own."""

from dataclasses import dataclass

from spotcast.model.bundle import Bundle
from spotcast.model.data.duration import format_step
from spotcast.model.data.markets import Market
from spotcast.model.errors import InputError, Notice, quote
from spotcast.model.query import Query

_LISTED = 5  # models in a message


@dataclass(frozen=True)
class Registry:
    bundles: tuple[Bundle, ...]
    refused: frozenset[str] = frozenset()  # folders whose present contents could not be loaded

    def bundle_for(self, step: int, market: Market | None = None, model: str | None = None) -> Bundle:
        """The bundle named, or the one in a folder named as the market, or the first of this step."""
        bundles = list(self.bundles) if model is None else self._named(model)
        fitting = [bundle for bundle in bundles if bundle.manifest.step == step]
        if not fitting:
            found = ", ".join(
                f"{b.manifest.name} forecasts at {format_step(b.manifest.step)}" for b in bundles
            )
            raise InputError("model", f"these prices need a model of step {format_step(step)}, but {found}")
        return next((bundle for bundle in fitting if _is_for(bundle.path.name, market)), fitting[0])

    def warnings(self, query: Query, used: Bundle) -> list[Notice]:
        """Says so if `used` stands in for the market's own model."""
        market, manifest = query.market, used.manifest
        if query.model is not None or _is_for(used.path.name, market):
            return []
        if any(_is_for(folder, market) for folder in self.refused):
            message = f"{market.name}'s own model could not be loaded, so this is from {manifest.id}"
            return [Notice("model_refused", f"{message}; the service's log has the cause")]
        if own := next((b for b in self.bundles if _is_for(b.path.name, market)), None):
            steps = f"{format_step(own.manifest.step)}, not {format_step(manifest.step)}"
            message = f"{market.name}'s own model forecasts at {steps}, so this is from {manifest.id}"
            return [Notice("model_other_step", message)]
        return []

    def _named(self, model: str) -> list[Bundle]:
        named = [b for b in self.bundles if model in (b.path.name, b.manifest.id)]
        named = named or [b for b in self.bundles if model == b.manifest.name]
        if not named:
            folders = [bundle.path.name for bundle in self.bundles]
            listed = ", ".join(folders[:_LISTED]) + (" and more" if folders[_LISTED:] else "")
            raise InputError("model", f"unknown model {quote(model)}; those loaded are {listed}")
        if len({bundle.manifest.id for bundle in named}) > 1:
            ids = ", ".join(bundle.manifest.id for bundle in named[:_LISTED])
            raise InputError("model", f"{quote(model)} names several models; give one's id: {ids}")
        return named


def _is_for(folder: str, market: Market | None) -> bool:
    return bool(market and market.name and folder.lower() == market.name.lower())
