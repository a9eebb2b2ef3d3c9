"""Peers and baselines that spotcast is measured against. Not part of the installed package."""

import spotcast.model  # noqa: F401  # turns off telemetry before a benchmark imports ONNX Runtime
