"""The bidding zones that have live data (model/data/zones.toml), and the covariates of each.

These are a zone's own weather and load, and those of the zones that move its price. Live answers, `fetch`,
retraining and benchmarks/region.py all build them here, so that they cannot differ. The grid operators' wind
and solar forecasts are not among them: they are published after the auction.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date

import msgspec

from spotcast.model.data.markets import PRESETS, ZONE_TABLE, Market, find_preset
from spotcast.model.data.series import Series
from spotcast.model.data.time import local_date
from spotcast.model.errors import InputError, quote

OWN_WEATHER = ("temperature", "humidity", "cloud_cover", "radiation", "wind_speed")
# The model turns these two into the output of wind and solar farms, and pools the zones of each.
NEIGHBOURS_WEATHER = ("cloud_cover", "wind_speed")
OFFSHORE = "wind_speed_offshore"

Point = tuple[float, float]  # latitude, longitude
Home = tuple[str, str]  # of a covariate: the zone that it is of, and its name there


@dataclass(frozen=True, eq=False)
class Zone:
    name: str
    energy_charts: bool  # has its prices; otherwise only ENTSO-E does
    land: list[Point]  # where people live, and where the wind and solar farms are
    sea: list[Point] = field(default_factory=list)  # its offshore wind farms
    neighbours: list[str] = field(default_factory=list)  # whose weather moves its price
    load_counts: bool = False  # for its neighbours too. Few do, since each costs requests to a slow source
    open_licence: bool = False  # otherwise its prices are for private use only

    @property
    def market(self) -> Market:
        return PRESETS[self.name]

    @property
    def country(self) -> str:
        return self.name[:2].lower()

    @property
    def is_whole_country(self) -> bool:
        return sum(zone.country == self.country for zone in ZONES.values()) == 1

    def day_of(self, time: float) -> date:
        return local_date(self.market.timezone, time)

    @property
    def weather_zones(self) -> list["Zone"]:
        return [self, *(WEATHER_ZONES[name] for name in self.neighbours)]

    @property
    def load_zones(self) -> list["Zone"]:
        return [of for of in self.weather_zones if of is self or of.load_counts]

    def covariate_names(self) -> dict[str, Home]:
        """A neighbour's are named after it, as in `wind_speed_NL`."""
        homes = [(self.name, kind) for kind in (*OWN_WEATHER, *[OFFSHORE] * bool(self.sea))]
        homes += [(of, kind) for of in self.neighbours for kind in NEIGHBOURS_WEATHER]
        homes += [(of.name, "load") for of in self.load_zones]
        return {kind if of == self.name else f"{kind}_{of}": (of, kind) for of, kind in homes}

    def covariates(self, given: Iterable[tuple[str, Series]]) -> list[Series]:
        """Those that can be made of the `given` series, each of which follows the name of its zone."""
        found = {(of, series.name): series for of, series in given}
        # A neighbour's wind is the mean of all its points, which gives the sea about its share of the farms.
        for of in self.weather_zones[1:]:
            if (land := found.get((of.name, "wind_speed"))) and (sea := found.get((of.name, OFFSHORE))):
                share = len(of.sea) / len(of.land + of.sea)
                mean = (1 - share) * land.values + share * sea.values
                found[of.name, "wind_speed"] = replace(land, values=mean)
        names = self.covariate_names().items()
        return [replace(found[home], name=name, field=name) for name, home in names if home in found]


@dataclass(frozen=True)
class LiveSource:
    name: str = field(metadata={"description": "The service."})
    data: str = field(metadata={"description": "What it gave: `prices`, `weather` or `load`."})
    fetched_at: str = field(
        metadata={"description": "When it was downloaded; of several zones, the earliest."}
    )
    age_seconds: int = field(metadata={"description": "How long ago that is."})
    stale: bool = field(metadata={"description": "True if newer data is due and could not be had."})


# With GB, whose weather counts but whose prices neither source has.
WEATHER_ZONES = {
    name: msgspec.convert(row | {"name": name}, Zone) for name, row in ZONE_TABLE.items() if "land" in row
}
ZONES = {name: zone for name, zone in WEATHER_ZONES.items() if zone.neighbours}


def live_zones(has_entsoe_token: bool) -> list[Zone]:
    return [zone for zone in ZONES.values() if zone.energy_charts or has_entsoe_token]


def find_zone(market: str) -> Zone:
    if (preset := find_preset(market)) and (zone := ZONES.get(preset.name or "")):
        return zone
    raise InputError("market", f"there is no live data for {quote(market)}; expected {', '.join(ZONES)}")
