import os
import subprocess
import sys

import pytest

# It stops at the import, so nothing is sent even where the test fails.
AT_IMPORT = """
import importlib, os, sys

def stop(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

sys.addaudithook(stop)
importlib.import_module(sys.argv[1])
"""


@pytest.mark.parametrize(
    "module", ["spotcast.app.api.main", "spotcast.training.backtest", "benchmarks.plain"]
)
def test_onnx_runtimes_telemetry_is_off_before_it_loads(module):
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", AT_IMPORT, module], env=env, text=True) == "1\n"
