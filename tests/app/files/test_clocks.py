"""Where a file says which clock it follows, and which edge of the interval it stamps."""

import pytest

from spotcast.model.errors import InputError

BERLIN, UTC = "2025-07-19T22:00", "2025-07-20T00:00"


def day(header, row):
    return [
        header,
        *(row.format(hour=hour, twelve=hour % 12 or 12, half="AP"[hour // 12]) for hour in range(24)),
    ]


@pytest.mark.parametrize(
    ("header", "row", "start"),
    [
        ("time,price", "2025-07-20 {hour}:00 CET,{hour}", BERLIN),
        ("time,timezone,price", "2025-07-20 {hour}:00,CET,{hour}", BERLIN),
        ("time CET (UTC+1),price", "2025-07-20 {hour}:00,{hour}", BERLIN),
        ("time (EEST),price", "2025-07-20 {hour}:00,{hour}", "2025-07-19T21:00"),
        ("time,timezone,price", "2025-07-20 {hour}:00,Europe/London,{hour}", "2025-07-19T23:00"),
        ("time,utc_offset,price", "2025-07-20 {hour}:00,+00:00,{hour}", UTC),
        ("time_utc,timezone,price", "2025-07-20 {hour}:00,CEST,{hour}", UTC),
        ("time,timezone,price", "2025-07-20 {hour}:00Z,Europe/London,{hour}", UTC),
        ("Day-ahead prices (UTC)\ntime,price", "2025-07-20 {hour}:00,{hour}", UTC),
        ("Exported 2025-07-21 08:15 UTC\ntime,price", "2025-07-20 {hour}:00,{hour}", BERLIN),
        ("Kalenderzeit,price", "2025-07-20 {hour}:00,{hour}", BERLIN),
        ("Intervallende,price", "2025-07-20 {hour}:00,{hour}", "2025-07-19T21:00"),
        ("date,hour ending,price", "2025-07-20,{hour},{hour}", "2025-07-19T21:00"),
        ("date,time,price", "2025-07-20,{twelve} {half}M,{hour}", BERLIN),
    ],
)
def test_what_a_file_says_of_its_times_beats_the_markets_clock(convert, header, row, start):
    assert convert(day(header, row), market="DE-LU").grid == (start, 3600, list(range(24)))


def test_a_range_may_end_before_it_starts_when_the_clock_is_put_back(convert):
    edges = [0, 1, 2, *range(2, 25)]
    rows = [f"26.10.2025,{edges[at]:02}:00-{edges[at + 1]:02}:00,{at}" for at in range(25)]
    assert convert(["date,time,price", *rows], market="DE-LU").grid == (
        "2025-10-25T22:00",
        3600,
        [*range(25)],
    )


def test_minutes_beside_hours_that_count_from_one_are_refused(convert):
    rows = [f"2025-07-20,{hour},{minute},1" for hour in range(1, 25) for minute in (0, 15, 30, 45)]
    with pytest.raises(InputError, match="from 0 to 23"):
        convert(["date,hour,minute,price", *rows], market="DE-LU")


PLACES = [
    ("time ({}),price", "2025-07-20 {hour}:00,{hour}"),
    ("timestamp_{},price", "2025-07-20 {hour}:00,{hour}"),
    ("date,hour ({}),price", "2025-07-20,{hour},{hour}"),
    ("All times are in {}\ntime,price", "2025-07-20 {hour}:00,{hour}"),
]


@pytest.mark.parametrize(("header", "row"), PLACES)
@pytest.mark.parametrize("name", ["PST", "CST", "MST", "IST", "NZST"])
def test_an_unclear_abbreviation_never_yields_to_another_clock(convert, header, row, name):
    for options in ({"market": "DE-LU"}, {"timezone": "UTC"}, {}):
        with pytest.raises(InputError, match=f"in {name}, which can mean several clocks"):
            convert(day(header.format(name), row), **options)


@pytest.mark.parametrize("name", ["CST", "IST"])
def test_nor_does_one_in_a_column_of_time_zones(convert, name):
    with pytest.raises(InputError, match=f"in {name}.* not that of Europe/Berlin"):
        convert(day("time,timezone,price", "2025-07-20 {hour}:00," + name + ",{hour}"), market="DE-LU")


@pytest.mark.parametrize(
    ("header", "suffix", "timezone", "start"),
    [
        ("time (PST)", "", "America/Los_Angeles", "2025-07-20T07:00"),
        ("time (PST)", "", "Etc/GMT+8", "2025-07-20T08:00"),
        ("time (PST) (UTC-8)", "", "Europe/Berlin", "2025-07-20T08:00"),
        ("time CST (America/Chicago)", "", "Europe/Berlin", "2025-07-20T05:00"),
        ("time (CST)", "", "Asia/Shanghai", "2025-07-19T16:00"),
        ("time (MST)", "", "America/Phoenix", "2025-07-20T07:00"),
        ("time (IST)", "", "Asia/Kolkata", "2025-07-19T18:30"),
        ("time (IST)", "", "Europe/Dublin", "2025-07-19T23:00"),
        ("time (IST)", "Z", "Europe/Berlin", UTC),
        ("time (SGT)", "", "Europe/Berlin", "2025-07-19T16:00"),
        ("time", " IST", "Asia/Kolkata", "2025-07-19T18:30"),
        ("time", " PST", "Asia/Manila", "2025-07-19T16:00"),
        ("Zeitzone ist die Ortszeit\nZeit", "", "Europe/Berlin", BERLIN),
        ("Hourly prices excl. HST\ntime", "", "America/Toronto", "2025-07-20T04:00"),
        ("Zeit (Ist)", "", "Europe/Berlin", BERLIN),
        ("Preise IST\nZeit", "", "Europe/Berlin", BERLIN),
    ],
)
def test_the_market_or_the_file_settles_an_unclear_abbreviation(convert, header, suffix, timezone, start):
    lines = day(f"{header},price", "2025-07-20 {hour}:00" + suffix + ",{hour}")
    assert convert(lines, timezone=timezone).start == start
