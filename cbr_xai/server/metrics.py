"""Counts and times for Prometheus. A label is a route or a status, never a user's value."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from cbr_xai.explanation import Explanation, Failure


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self._requests = Counter(
            "cbr_xai_requests", "Requests answered", ["route", "status"], registry=own
        )
        self._seconds = Histogram(
            "cbr_xai_request_seconds", "Time to answer a request", ["route"], registry=own
        )
        self._rows = Counter("cbr_xai_rows", "Rows asked about", ["result"], registry=own)
        self._batches = Counter("cbr_xai_batches", "Groups of rows answered together", registry=own)
        self.open_requests = Gauge(
            "cbr_xai_open_requests", "Requests that wait or are being answered", registry=own
        )

    def requested(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def answered(self, results: Sequence[Explanation | Failure]) -> None:
        failed = sum(isinstance(result, Failure) for result in results)
        self._batches.inc()
        self._rows.labels("failed").inc(failed)
        self._rows.labels("explained").inc(len(results) - failed)

    def text(self) -> bytes:
        return generate_latest(self._registry)
