"""deploy/alerts.yml, as Prometheus reads it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

RULES = Path(__file__).parents[3] / "deploy/alerts.yml"
UP = {"model_info": "1x9999"}
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus's promtool")


def counted(name, minutes):
    """A counter that rises at each of these minutes."""
    return UP | {name: " ".join(str(sum(at <= now for at in minutes)) for now in range(300))}


def steps(masked):
    name = 'input_steps_total{{input="price",state="{}"}}'.format
    return UP | {
        name("used"): f"0+{100 - masked}x99",
        name("filled"): "0x99",
        name("masked"): f"0+{masked}x99",
    }


def drifting(measure, *replicas):
    name = 'drift{{market="NL",measure="{}",instance="{}"}}'.format
    return UP | {name(measure, number): values for number, values in enumerate(replicas)}


# Each series has a value a minute, in promtool's notation. Then the time, and the alerts that fire at it.
CASES = {
    "a 500": (counted('errors_total{cause="internal"}', [5]), "6m", ["Fails"]),
    "a 500 long ago": (counted('errors_total{cause="internal"}', [5]), "20m", []),
    "callers' errors": (counted('errors_total{cause="refused"}', range(30)), "30m", []),
    "a restart that zeroes the counts": (UP | {'errors_total{cause="internal"}': "7x20 0x20"}, "25m", []),
    "one 503": (counted('errors_total{cause="unavailable"}', [5]), "16m", []),
    "lasting 503s": (counted('errors_total{cause="unavailable"}', range(30)), "16m", ["Unavailable"]),
    "a refused bundle": (UP | {'model_refused{folder="NL"}': "1x9"}, "6m", ["ModelRefused"]),
    "stale once": (counted('warnings_total{code="stale_data"}', [5]), "130m", []),
    "stale hourly": (counted('warnings_total{code="stale_data"}', [5, 65, 125]), "130m", ["StaleInputs"]),
    "stuck hourly": (counted('warnings_total{code="prices_stuck"}', [5, 65, 125]), "130m", ["FaultyFeed"]),
    "no cache": (counted('warnings_total{code="no_cache"}', [5]), "6m", ["NoCache"]),
    "few gaps": (steps(masked=4), "1h", []),
    "many gaps": (steps(masked=6), "1h", ["GapsInPrices"]),
    "no database": (counted("record_failures_total", range(30)), "16m", ["RecordFails"]),
    "a lost forecast": (counted("record_lost_total", [5]), "6m", ["RecordLoses"]),
    "a restart": ({"model_info": "1x5 stale _x2 1x9"}, "8m", []),
    "no service": ({"model_info": "1x5 stale"}, "12m", ["Down"]),
    "a shifted feed, seen by two replicas": (drifting("shape_change", "0.2x99", "0.2x99"), "61m", ["Drift"]),
    "two bad days": (drifting("relative_mae", "1.5x2880 1.0x2000"), "73h", []),
    "a failed scrape": (drifting("relative_mae", "1.5x2000 stale 1.5x2500"), "73h", ["WorseThanNaive"]),
    "a new replica": (drifting("coverage", "0.3x2000 stale", "_x2003 0.3x2500"), "73h", ["BandsTooNarrow"]),
    "a market that is no longer asked for": (drifting("shape_change", "0.2x99 stale"), "3h", []),
}


@needs_promtool
@pytest.mark.parametrize("case", CASES)
def test_an_alert_fires_once_when_it_should_and_no_other_does(case, tmp_path):
    series, time, firing = CASES[case]
    expected = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": time,
        "exp_samples": [{"labels": f'{{alertname="Spotcast{name}"}}', "value": 1} for name in firing],
    }
    given = [{"series": f"spotcast_{name}", "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": [expected]}
    (tmp_path / "case.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "case.yml"], check=True)


def test_what_the_alerts_count_is_there_before_it_first_happens(start_server):
    """Or `increase` would miss that first time."""
    with start_server() as server:
        metrics = server.client.get("/metrics").text
    counters = re.findall(r'increase\((\w+)(?:{(\w+)=~?"(.*?)"})?', RULES.read_text())
    assert len(counters) == 7
    for name, label, values in counters:
        for value in values.split("|"):
            assert (f'{name}{{{label}="{value}"}} 0.0' if label else f"{name} 0.0") in metrics
