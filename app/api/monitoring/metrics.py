"""Prometheus metrics. Every label value comes from the code or from a bundle, never from a caller."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.multiprocess import MultiProcessCollector

from spotcast.app.api.errors import CALLER_LEFT
from spotcast.app.api.monitoring.counts import Counts
from spotcast.app.settings import METRICS_FOLDER
from spotcast.model.data.duration import format_step
from spotcast.model.forecaster import Forecaster

_SECONDS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_STATES = ("used", "filled", "masked")
# The warnings that deploy/alerts.yml watches.
_ALERTED = (
    "stale_prices",
    "stale_data",
    "no_weather",
    "no_cache",
    "model_refused",
    "feed_fault",
    "prices_stuck",
)
_CAUSES = {401: "unauthorized", 500: "internal", 503: "unavailable"}

disable_created_metrics()  # type: ignore[no-untyped-call]  # several workers could not give them


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "spotcast", registry=registry)

        self._requests = counter("requests", "Requests answered.", "method", "route", "status")
        self._errors = counter("errors", "Failed requests, and failed results of batches.", "cause")
        self._forecasts = counter("forecasts", "Forecasts given.", "model")
        self._warnings = counter("warnings", "Warnings given with forecasts.", "code")
        self._steps = counter("input_steps", "Steps of input that forecasts read.", "input", "state")
        self.dropped = counter("log_lines_dropped", "Log lines that could not be written.")
        self._child = cache(Counter.labels)
        self._latency = cache(
            Histogram(
                "spotcast_request_duration_seconds",
                "From a request's headers to the end of its answer.",
                ["route"],
                buckets=_SECONDS,
                registry=registry,
            ).labels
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
            self._errors.labels(cause)
        for labels in product(["price"], _STATES):
            self._steps.labels(*labels)
        for code in _ALERTED:
            self._warnings.labels(code)

    def count(self, method: str, route: str, status: int, seconds: float, counts: Counts | None) -> None:
        self._latency(route).observe(seconds)
        self._child(self._requests, method, route, status).inc()
        if status >= 400 and status != CALLER_LEFT:
            self._errors.labels(_CAUSES.get(status, "refused")).inc()
        if counts is None:
            return
        if counts.failures:
            self._errors.labels("batch_result").inc(counts.failures)
        for model, forecasts in counts.models.items():
            self._child(self._forecasts, model).inc(forecasts)
        for code, warnings in counts.warnings.items():
            self._child(self._warnings, code).inc(warnings)
        for labels, steps in counts.steps.items():
            self._child(self._steps, *labels).inc(steps)

    def render(self, forecaster: Forecaster) -> bytes:
        """The sums over every worker that there has been, and the models that this one holds now."""
        counts: CollectorRegistry | MultiProcessCollector = self._registry
        if METRICS_FOLDER in os.environ:
            counts = MultiProcessCollector(None)  # type: ignore[no-untyped-call]
        refused = forecaster.registry.refused
        return generate_latest(_Scrape([*counts.collect(), _models(forecaster), _refused(refused)]))


class _Scrape:
    def __init__(self, metrics: Sequence[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterator[Metric]:
        return iter(self._metrics)


def _models(forecaster: Forecaster) -> Metric:
    labels = ["model", "folder", "step", "provider"]
    family = GaugeMetricFamily("spotcast_model_info", "The models in service.", labels=labels)
    provider = forecaster.runtime.provider
    for values in dict.fromkeys(
        (bundle.manifest.id, bundle.path.name, format_step(bundle.manifest.step), provider)
        for bundle in forecaster.bundles
    ):
        family.add_metric(values, 1)
    return family


def _refused(folders: frozenset[str]) -> Metric:
    family = GaugeMetricFamily(
        "spotcast_model_refused", "Bundles that could not be loaded.", labels=["folder"]
    )
    for folder in sorted(folders):
        family.add_metric([folder], 1)
    return family
