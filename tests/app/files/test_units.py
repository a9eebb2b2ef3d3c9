"""What a number means: its unit, or that it is a code for a missing value."""

import pytest

from model.errors import InputError


def table(header, *rows, day=20):
    return [f"time;{header}", *(f"2025-01-{day}T0{hour}:00Z;{row}" for hour, row in enumerate(rows))]


@pytest.mark.parametrize(
    ("cells", "prices"),
    [
        ([50, -9999, -20], [50, None, -20]),
        ([50, "-999,0", 99999, 60], [50, None, None, 60]),
        ([8000, 9999, 50], [8000, 9999, 50]),
        ([-700, -999, 50], [-700, -999, 50]),
        ([50, -999.99, 999.99], [50, -999.99, 999.99]),
    ],
)
def test_nines_far_from_every_other_value_are_missing_and_reported(convert, cells, prices):
    read = convert(table("price", *cells))
    assert read.prices == prices
    assert any("read as missing" in note for note in read.reading.notes) == (None in prices)


@pytest.mark.parametrize(
    ("lines", "unit"),
    [
        *(
            (table(f"price ({spelling}/kWh)", 1, 2), "ct/kWh")
            for spelling in ("c€", "€ct", "c", "Cent", "EUR cents", "ct EUR", "eurocent")
        ),
        (table("price;unit", "1;Eur/MWh", "2;Eur/MWh"), "EUR/MWh"),
        (["Prices in ct/kWh", "", *table("price;load", "1;5", "2;6")], "ct/kWh"),
        (["Gas in EUR/MWh", "", *table("price (DKK);gas", "1;5", "2;6")], None),
    ],
)
def test_the_prices_unit_is_found_wherever_it_is_stated(convert, lines, unit):
    assert convert(lines).reading.unit == unit


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([table("price;currency", "1;EUR", "2;-", "7;DKK")], "changes from 'EUR' to 'DKK'"),
        ([table("price (EUR/MWh)", 80, 90), table("price", 0.08, 0.09, day=21)], "1,000-fold"),
        ([table("price", 1, "01. Mai", 2)], "not a number"),
    ],
)
def test_numbers_that_cannot_belong_together_are_refused(convert, files, cause):
    with pytest.raises(InputError, match=cause):
        convert(*files)


def test_a_unit_at_the_end_of_a_known_name_is_converted(convert):
    read = convert(table("price;load_gw;temperature_f;wind_speed_kmh", "1;50;32;36", "2;60;212;72"))
    assert read.covariates == {
        "load": [50_000, 60_000],
        "temperature": pytest.approx([0, 100]),
        "wind_speed": pytest.approx([10, 20]),
    }
