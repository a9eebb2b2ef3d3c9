import inspect
import os
import re
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import pytest

import spotcast
from spotcast.model.durable import write_folder
from tests.bundles import variant
from tests.frames import market_frame

FRAME = market_frame(days=70, start="2025-01-01")


def run(code, folder):
    command = [sys.executable, "-W", "ignore", "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import spotcast.app.cli.main", {"numpy", "pandas", "pydantic", "joblib"}),
        (
            "import spotcast.app.cli.commands",
            {"numpy", "holidays", "onnxruntime"},
        ),
        (
            "from spotcast.app.cli.main import cli; "
            "cli(['forecast', 'prices.csv', '--json'], standalone_mode=False)",
            {"pandas", "joblib", "torch"},
        ),
        ("import spotcast.app.api.main", {"pandas", "torch"}),
    ],
)
def test_the_commands_and_the_service_do_not_load_what_they_do_not_use(tmp_path, code, unwanted):
    FRAME.to_csv(tmp_path / "prices.csv", index=False)
    loaded = run(f"{code}; import sys; print(*sys.modules)", tmp_path).splitlines()[-1].split()
    assert "spotcast" in loaded
    assert not unwanted.intersection(loaded)


def test_it_works_without_torch_beside_a_users_own_modules(tmp_path):
    FRAME.to_csv(tmp_path / "prices.csv", index=False)
    for name in ("app", "model", "training"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user has this name')")
    code = """
import sys; sys.modules['torch'] = None
import spotcast
frame = spotcast.read('prices.csv')
result = spotcast.backtest(frame, start='2025-03-01', end='2025-03-02')
print(len(spotcast.forecast(frame)), result.scores['days'])
try:
    spotcast.train(frame, out='own')
except spotcast.SpotcastError as error:
    print(error)
"""
    assert run(code, tmp_path).startswith("24 2\ntraining needs the train extra")


def test_the_wheel_holds_every_file_of_the_package_once_and_nothing_beside_it(tmp_path):
    root = Path(__file__).parents[2]
    # `build` makes the sdist, and the wheel from that.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, root], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = [name for name in wheel.namelist() if ".dist-info/" not in name]
    files = [
        Path(folder, name).relative_to(root / "src").as_posix()
        for folder, _, names in os.walk(root / "src" / "spotcast", followlinks=True)
        for name in names
        if not name.endswith(".pyc")
    ]
    assert sorted(packed) == sorted(files)


def test_every_keyword_is_described_by_its_function_or_by_forecast():
    def listed(function):
        section = re.search(r"Parameters\n-+\n((?:.+\n)+)", inspect.getdoc(function))[1]
        entries = re.findall(r"(?m)^\*?(\w[\w, ]*?)(?: : .*)?\n    \S", section)
        return [name for names in entries for name in names.split(", ")]

    for name in ("read", "forecast", "explain", "backtest", "train", "retrain"):
        function = getattr(spotcast, name)
        own, shared = listed(function), [] if name == "read" else listed(spotcast.forecast)
        assert set(own) <= set(inspect.signature(function).parameters) <= {*own, *shared}
        assert len(own) == len(set(own))
        assert name in dir(spotcast)


def test_each_forecast_of_a_loop_gives_its_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            spotcast.forecast(FRAME, market="DE-LU")
    assert [warning.message.code for warning in caught] == ["stale_prices"] * 2


@pytest.mark.filterwarnings("ignore::spotcast.SpotcastWarning")
def test_a_forecast_follows_its_models_folder_through_retraining_and_rollback(tmp_path):
    write_folder(folder := tmp_path / "DE-LU", variant(20).files)
    options = {"market": "DE-LU", "models": tmp_path}

    def in_service():
        return spotcast.forecast(FRAME, market="DE-LU", model=folder).attrs["model"]

    first = in_service()
    report = spotcast.retrain(FRAME, **options)
    assert (report["promoted"], report["previous"], report["model"]) == (True, first, in_service())
    assert spotcast.retrain(rollback=True, **options) == {"model": first}
    assert in_service() == first


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"steps": 0}, "steps: .* greater than or equal to 1"),
        ({"arch": "lstm"}, "arch: .* 'autoformer'"),
        ({"until": "soon"}, "until: "),
        ({"until": "0001-01-01"}, "until: .* 1971-01-01"),
        ({"until": "9999-12-31"}, "until: .* 2199-01-01"),
        ({"floor": 10, "cap": 0}, "cap: expected more than the floor"),
        ({"from_scratch": True, "model": "own"}, "cannot be used with `model`"),
    ],
)
def test_bad_options_of_training_are_named(tmp_path, keywords, message):
    with pytest.raises(spotcast.InputError, match=message):
        spotcast.train(FRAME, market="DE-LU", out=tmp_path / "new", **keywords)
