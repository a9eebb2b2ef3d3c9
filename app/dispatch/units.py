"""Prices per MWh, kWh or Wh. Money is never converted, and a unit is never guessed."""

import re

from spotcast.model.errors import InputError, quote

_WATT_HOURS = {"MWh": 10**6, "kWh": 10**3, "Wh": 1}
_LARGE_CURRENCIES = ("EUR", "€", "USD", "GBP", "£", "CHF", "AUD", "CAD", "NZD")
_MAX_SURCHARGE = 3  # of those, per kWh: ten times any real one
_UNIT = re.compile(r"(?i)(?:(.+?)[ _]*(?:/|[ _]per[ _]|_)[ _]*)?([mk]?wh)")
# Codes, words and signs of whole currencies, but not of their hundredths: ct, öre, GBp, GBX.
_CURRENCY = re.compile(
    r"(?!GBp)(?i:(?!ore|cts|gbx|fen|sen|zac)[a-z]{3}|euro|yuan|[a-z]{0,2}[$€£¥]|元|円|zł|kr)"
)


def split(unit: str) -> tuple[str, str] | None:
    """The money, which may be empty, and the energy."""
    if match := _UNIT.fullmatch(unit.strip()):
        return match[1] or "", {name.lower(): name for name in _WATT_HOURS}[match[2].lower()]
    return None


def check_surcharge(surcharge: float, unit: str | None) -> None:
    """Refuses the two usual slips: cents for whole currency, and an amount per kWh for one per Wh."""
    money, energy = split(unit or "") or ("", "kWh")
    per_kwh = surcharge * _WATT_HOURS["kWh"] / _WATT_HOURS[energy]
    if money.upper() in _LARGE_CURRENCIES and abs(per_kwh) > _MAX_SURCHARGE:
        cause = (
            f"it is in the answer's unit, {unit}, so {surcharge:g} would add {per_kwh:g} {money} to each kWh"
        )
        raise InputError("surcharge", f"{cause}. 15 cents a kWh is {0.15 * surcharge / per_kwh:g}")


def conversion(source: str | None, target: str, whole_currency: bool) -> tuple[float, str]:
    """The factor from `source` to `target`, and the unit of the result."""
    if source is None:
        cause = f"a conversion to {target} needs the prices' own unit, such as EUR/MWh, and none is stated"
        raise InputError("unit", f"{cause}. Give it as `price_unit`, or in a JSON request as `prices.unit`")
    if (found := split(source)) is None or not found[0]:
        cause = f"the prices' unit, {quote(source)}, is not money per MWh, kWh or Wh, like EUR/MWh"
        raise InputError("unit", cause)
    if (wanted := split(target)) is None:
        raise InputError("unit", f"expected MWh, kWh or Wh, found {quote(target)}")
    money = found[0]
    if wanted[0] and wanted[0].upper() != money.upper():
        raise InputError("unit", f"{quote(money)} cannot be converted to {quote(wanted[0])}; only energy can")
    if whole_currency and not _CURRENCY.fullmatch(money):
        cause = f"this format is in whole currency, such as EUR, but the prices are in {quote(money)}"
        raise InputError("unit", cause)
    return _WATT_HOURS[wanted[1]] / _WATT_HOURS[found[1]], f"{money}/{wanted[1]}"
