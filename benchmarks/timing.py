"""Timing rivals fairly: in turn, in one process, after a warm-up."""

import time
from collections.abc import Callable, Mapping


def best_times(calls: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """The shortest time of each call, in seconds. Alternating them evens out a drifting machine."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            call()  # also outlasts threads that the previous rival left spinning
            start = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - start)
    return {name: min(own) for name, own in times.items()}
