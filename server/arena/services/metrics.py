"""Prometheus metrics. Each node counts its own work."""

from collections.abc import Callable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._matches = Counter("cogmatch_matches", "Matches ended", ["game", "ending"], registry=registry)
        self._orders = Counter("cogmatch_orders", "Orders played in finished matches", registry=registry)
        self._fallbacks = Counter(
            "cogmatch_fallbacks", "Fallback orders played in finished matches", registry=registry
        )
        self.rejected_requests = Counter(
            "cogmatch_refused", "Requests over a limit", ["limit"], registry=registry
        )

    def add_gauge(self, name: str, description: str, get_value: Callable[[], float]) -> None:
        Gauge(f"cogmatch_{name}", description, registry=self.registry).set_function(get_value)

    def count_match(self, game: str, ending: str, results: Mapping[str, Any] | None) -> None:
        self._matches.labels(game, ending).inc()
        if results:
            self._orders.inc(results["turns"] * len(results["scores"]))
            self._fallbacks.inc(sum(results["fallbacks"]))
