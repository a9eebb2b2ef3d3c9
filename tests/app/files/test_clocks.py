"""Where a file says which clock it follows, and which edge of the interval it stamps."""

import pytest

from model.errors import InputError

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
