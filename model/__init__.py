"""What a forecast is made of: series, alignment, features, networks, bundles and the runtime."""

import os

# ONNX Runtime's official builds report to Microsoft unless this is set before it loads (its Privacy.md).
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
