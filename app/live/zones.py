"""The bidding zones that have live data, and where their weather is read."""

from dataclasses import dataclass

from spotcast.model.data.markets import PRESETS, Market
from spotcast.model.errors import InputError, quote

Point = tuple[float, float]  # latitude, longitude


@dataclass(frozen=True)
class Zone:
    name: str
    land: list[Point]  # where people live, and where the wind and solar farms are
    sea: list[Point]  # its own offshore wind farms, or the neighbours' that move its price
    has_offshore_wind: bool = False  # in its country's grid forecasts
    is_whole_country: bool = True

    @property
    def market(self) -> Market:
        return PRESETS[self.name]

    @property
    def country(self) -> str:
        return self.name[:2].lower()


_GERMAN_BIGHT, _HORNS_REV, _KRIEGERS_FLAK, _BORSSELE = (54.3, 6.3), (55.6, 7.7), (55.0, 12.9), (51.65, 2.9)

ZONES = {
    zone.name: zone
    for zone in (
        Zone("AT", [(48.2, 16.4), (47.95, 16.9), (48.3, 14.3), (47.1, 15.4)], []),
        Zone("BE", [(50.85, 4.35), (51.05, 3.7), (50.5, 5.3)], [_BORSSELE], True),
        Zone("CH", [(47.4, 8.5), (46.95, 7.45), (46.2, 6.15)], []),
        Zone("CZ", [(50.1, 14.4), (49.2, 16.6), (49.8, 18.3), (49.75, 13.4)], []),
        Zone(
            "DE-LU",
            [(54.3, 9.4), (52.9, 8.2), (52.5, 13.4), (51.5, 7.5), (51.5, 11.9), (49.4, 8.5), (48.4, 11.8)],
            [_GERMAN_BIGHT, (54.8, 14.1)],
            True,
        ),
        Zone("DK1", [(57.0, 9.7), (56.2, 8.7), (55.5, 9.4)], [_HORNS_REV, (56.6, 11.2)], True, False),
        Zone("DK2", [(55.7, 12.4), (55.4, 11.6), (54.8, 11.4)], [_KRIEGERS_FLAK], True, False),
        Zone(
            "FR",
            [(49.9, 2.8), (48.85, 2.35), (48.7, 4.5), (47.4, -1.2), (45.75, 4.85), (43.6, 1.45)],
            [(47.15, -2.6), (49.9, 0.2)],
            True,
        ),
        Zone("HU", [(47.5, 19.05), (47.7, 17.6), (47.5, 21.6), (46.25, 20.15)], []),
        Zone("NL", [(52.1, 4.7), (52.5, 5.6), (53.2, 6.6), (51.45, 5.5)], [_BORSSELE, (52.4, 4.1)], True),
        Zone("NO2", [(58.75, 5.9), (58.3, 7.9), (59.3, 9.4)], [_HORNS_REV], False, False),
        Zone("PL", [(52.2, 21.0), (54.0, 16.3), (52.4, 16.9), (50.25, 19.0)], [(55.0, 17.3)]),
        Zone("SE4", [(55.7, 13.3), (56.7, 13.1), (56.8, 15.8)], [_KRIEGERS_FLAK], False, False),
        Zone("SI", [(46.05, 14.5), (46.55, 15.65), (45.7, 13.9)], []),
    )
}


def find_zone(market: str) -> Zone:
    if zone := ZONES.get(market.strip().upper().replace("_", "-")):
        return zone
    raise InputError("market", f"there is no live data for {quote(market)}; expected {', '.join(ZONES)}")
