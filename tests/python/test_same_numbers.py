"""Python, the commands and HTTP give the same numbers."""

import io
import json

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import spotcast
from tests.frames import market_frame
from tests.program import program

FRAME = market_frame()
ASKED = {"market": "DE-LU", "horizon": "PT20H"}


@pytest.fixture
def file(tmp_path):
    FRAME.rename(columns={"price": "price (EUR/MWh)"}).to_csv(tmp_path / "prices.csv", index=False)
    return tmp_path / "prices.csv"


def request():
    # A table's weather is a mean over its interval, where a request's is by default an instant.
    block = {"start": FRAME.time[0].isoformat(), "step": "PT1H", "stamps": "start"}
    return ASKED | {
        "prices": block | {"values": FRAME.price.dropna().tolist(), "unit": "EUR/MWh"},
        "covariates": [block | {"values": FRAME[["load", "temperature"]].to_dict("list")}],
    }


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


@pytest.mark.parametrize(
    "output",
    [
        {"format": "json"},
        {"format": "csv", "step": 15, "unit": "kWh", "surcharge": 0.15, "tax": 0.19, "quantile": 0.9},
        {"format": "csv", "quantiles": "0.01,0.6", "floor": 20, "cap": 90},
        {"format": "evcc", "tax": 0.19},
        {"format": "emhass", "quantile": "mean"},
    ],
)
def test_a_forecast_is_the_same_through_every_door(server, file, output):
    parse = str if output["format"] == "csv" else json.loads
    limits = {name: output[name] for name in ("floor", "cap") if name in output}
    options = {name: value for name, value in output.items() if name not in limits}
    served = parse(
        server.client.post("/forecast", params=options, json=request() | limits).raise_for_status().text
    )
    assert parse(program("forecast", file, *flags(ASKED | output))[1]) == served
    for frame in (FRAME, spotcast.read(file)):
        assert spotcast.forecast(frame, **ASKED, **output, price_unit="EUR/MWh") == served


def test_the_frame_holds_what_the_csv_does():
    keywords = ASKED | {"step": 30, "price_unit": "EUR/MWh", "unit": "kWh", "tax": 0.19, "quantile": 0.25}
    frame = spotcast.forecast(FRAME, **keywords)
    text = pd.read_csv(io.StringIO(spotcast.forecast(FRAME, **keywords, format="csv")))
    times = {name: frame[name].map(pd.Timestamp.isoformat) for name in ("start", "end")}
    pd.testing.assert_frame_equal(frame.drop(columns="time").assign(**times), text, rtol=1e-7, atol=0)
    assert frame.attrs["unit"] == "EUR/kWh"


def test_an_explanation_is_the_same_through_every_door(server, file, tmp_path):
    served = server.client.post("/explain", json=request()).json()
    result = spotcast.explain(FRAME, **ASKED)
    assert json.loads(program("explain", file, *flags(ASKED), "--json")[1]) == served
    assert (result.effects.to_dict("list"), result.attention) == (served["effects"], served["attention"])
    pd.testing.assert_frame_equal(result.forecast, spotcast.forecast(FRAME, **ASKED))
    result.plot(tmp_path / "why.png")
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


def test_a_backtest_is_the_commands_and_its_forecasts_give_its_scores(file):
    with pytest.warns(spotcast.SpotcastWarning, match="missing_outcomes"):
        result = spotcast.backtest(
            FRAME, market="DE-LU", start=pd.Timestamp("2031-10-30"), price_unit="EUR/MWh"
        )
    printed = program("backtest", file, "--market", "DE-LU", "--from", "2031-10-30", "--json")[1]
    assert result.scores == json.loads(printed)
    rows = result.forecasts
    assert (rows.price - rows.outcome).abs().mean() == pytest.approx(result.summary.mae.item())
    assert rows.outcome.dropna().tolist() == FRAME.set_index("time").price[rows.start].dropna().tolist()


def test_read_gives_converts_table(file):
    converted = pd.read_csv(io.StringIO(program("convert", file)[1]), parse_dates=["time"])
    frame = spotcast.read(file)
    pd.testing.assert_frame_equal(frame, converted, check_dtype=False)
    assert frame.attrs["unit"] == "EUR/MWh"


def test_an_error_names_the_keyword_in_python_and_the_flag_in_a_command(tmp_path):
    (file := tmp_path / "a.csv").write_text("time,price\n01/02/2025 00:00,1\n01/02/2025 01:00,2\n")
    with pytest.raises(spotcast.InputError, match="Give `date_order=dmy` or `date_order=mdy`"):
        spotcast.read(file, market="FR")
    assert program("convert", file, "--market", "FR")[0].endswith("Give --date-order dmy or --date-order mdy")
    dates = "--from", "2025-02-02", "--to", "2025-02-01", "--date-order", "dmy"
    assert program("backtest", file, "--market", "FR", *dates)[0] == (
        "error: --to: the last day, 2025-02-01, is before the first, 2025-02-02"
    )


def test_the_callers_blas_threads_do_not_change_a_digit():
    frame, results = market_frame(days=62), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append(spotcast.forecast(frame, market="DE-LU"))
    pd.testing.assert_frame_equal(*results, check_exact=True)


def test_changing_a_frame_in_place_does_not_change_the_forecast_of_its_earlier_copy():
    frame = market_frame(seed=5)
    original, expected = frame.copy(), spotcast.forecast(frame, **ASKED)
    frame.loc[frame.index[-72:], "load"] *= 1.2
    pd.testing.assert_frame_equal(spotcast.forecast(original, **ASKED), expected)


def test_both_ends_of_a_span_of_days_are_spelt_alike(file):
    span = "--from", "2031-11-1", "--to", "2031-11-2"
    assert json.loads(program("backtest", file, "--market", "DE-LU", *span, "--json")[1])["days"] == 2
