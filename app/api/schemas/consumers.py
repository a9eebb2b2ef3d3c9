"""OpenAPI for the answers that `format` chooses. `spotcast.app.dispatch.formats` writes them."""

from pydantic import BaseModel, Field


class Slot(BaseModel):
    start: str = Field(description="Start of the interval, with the market's UTC offset.")
    end: str = Field(description="End of the interval.")
    value: float = Field(description="The price per kWh. `format=evcc` is a list of these slots.")


class Emhass(BaseModel):
    load_cost_forecast: dict[str, float] = Field(description="The price to buy a kWh, by start in UTC.")
    prod_price_forecast: dict[str, float] = Field(description="The price to sell one.")


class Eos(BaseModel):
    start_datetime: str = Field(description="Start of the first interval.")
    interval: str = Field(description="Its length, such as `1 hour`.")
    elecprice_marketprice_wh: list[float] = Field(description="Prices per Wh.")


class HomeAssistant(BaseModel):
    unit: str = Field(description="Of the prices.")
    start: str = Field(description="Start of the first interval.")
    step_seconds: int = Field(description="Its length.")
    known_until: str = Field(description="Where published prices end and the forecast begins.")
    prices: list[float] = Field(description="Prices per kWh.")
    warnings: list[str] = Field(description="The codes of the forecast's warnings.")


class Predbat(BaseModel):
    unit: str = Field(description="Of the prices.")
    raw_today: list[Slot] = Field(description="Today's prices.")
    raw_tomorrow: list[Slot] = Field(description="Tomorrow's prices.")


ConsumerResponse = list[Slot] | Emhass | Eos | HomeAssistant | Predbat
CSV: dict[int | str, dict[str, object]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
