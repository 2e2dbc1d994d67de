"""Times a property under Hypothesis, without its start-up."""

import time
from collections.abc import Callable
from typing import Any

from hypothesis import HealthCheck, given, settings

SECONDS = 2.0


def cases_per_second(holds: Callable[..., None], examples: int = 100, **strategies: Any) -> float:
    """Runs tests of `examples` cases each, after one that loads the kernels."""
    cases = 0

    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(**strategies)
    def test(**drawn: Any) -> None:
        nonlocal cases
        cases += 1
        holds(**drawn)

    test()
    cases, start = 0, time.perf_counter()
    while time.perf_counter() - start < SECONDS:
        test()
    return cases / (time.perf_counter() - start)
