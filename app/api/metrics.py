"""Prometheus metrics. Every label value comes from the code or from a bundle, never from a caller."""

import os
from functools import cache
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.multiprocess import MultiProcessCollector

from spotcast.app.api.responses import CALLER_LEFT, Counts
from spotcast.app.settings import METRICS_FOLDER
from spotcast.model.data.duration import format_step
from spotcast.model.forecaster import Forecaster

_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
# The warnings that deploy/alerts.yml watches.
_ALERTED = ("stale_prices", "stale_data", "no_weather", "no_cache", "feed_fault", "prices_stuck")
_CAUSES = {401: "unauthorized", 500: "internal", 503: "unavailable"}

disable_created_metrics()  # type: ignore[no-untyped-call]  # several workers could not give them


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._counters: dict[str, Counter] = {}

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            self._counters[name] = Counter(name, meaning, labels, "spotcast", registry=registry)
            return self._counters[name]

        counter("requests", "Requests answered.", "method", "route", "status")
        counter("errors", "Failed requests, and failed results of batches.", "cause")
        counter("forecasts", "Forecasts given.", "model")
        counter("warnings", "Warnings given with forecasts.", "code")
        counter("input_steps", "Steps of input that forecasts read.", "input", "state")
        self.dropped = counter("log_lines_dropped", "Log lines that could not be written.")
        self.record_lost = counter("record_lost", "Forecasts that the record has lost.")
        self.record_failures = counter("record_failures", "Writes to the record that failed.")
        self.drift: dict[tuple[str, str], float] = {}  # by market and measure
        self._counter = cache(lambda name, *labels: self._counters[name].labels(*labels))
        self._latency = Histogram(
            "spotcast_request_duration_seconds",
            "From a request's headers to the end of its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.source_age = Gauge(
            "spotcast_source_age_seconds",
            "Age of the downloads behind the latest answer for a live market.",
            ["market", "data"],
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        # `increase` misses the first count of a series that did not exist before it.
        for cause in (*_CAUSES.values(), "refused", "batch_result"):
            self._counter("errors", cause)
        for state in ("used", "filled", "masked"):
            self._counter("input_steps", "price", state)
        for code in _ALERTED:
            self._counter("warnings", code)

    def count(self, method: str, route: str, status: int, seconds: float, counts: Counts | None) -> None:
        self._latency.labels(route).observe(seconds)
        self._counter("requests", method, route, status).inc()
        if status >= 400 and status != CALLER_LEFT:
            self._counter("errors", _CAUSES.get(status, "refused")).inc()
        for key, count in counts.metrics.items() if counts else ():
            self._counter(*key).inc(count)

    def render(self, forecaster: Forecaster) -> bytes:
        """The sums over every worker that there has been, and the models that this one holds now."""
        counts: CollectorRegistry | MultiProcessCollector = self._registry
        if METRICS_FOLDER in os.environ:
            counts = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
        labels = ["model", "folder", "step", "provider"]
        models = GaugeMetricFamily("spotcast_model_info", "The models in service.", labels=labels)
        held = ((bundle.manifest, bundle.path.name) for bundle in forecaster.bundles)
        for values in dict.fromkeys((of.id, folder, format_step(of.step)) for of, folder in held):
            models.add_metric([*values, forecaster.runtime.provider], 1)
        meaning = "Bundles that could not be loaded."
        refused = GaugeMetricFamily("spotcast_model_refused", meaning, labels=["folder"])
        for folder in sorted(forecaster.registry.refused):
            refused.add_metric([folder], 1)
        drift = GaugeMetricFamily("spotcast_drift", "How the last week went.", labels=["market", "measure"])
        for names, value in self.drift.items():
            drift.add_metric(names, value)
        return generate_latest(SimpleNamespace(collect=lambda: [*counts.collect(), models, refused, drift]))
