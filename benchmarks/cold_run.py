"""From a new process to the end of 32 default cycles. The process's exit is not counted."""

import statistics
import time
from collections.abc import Mapping
from pathlib import Path

from child import Child
from timing import Measure

BARS = 100_000
CYCLES = 32
REPEATS = 3


def _microseconds(target: str, environment: Mapping[str, str] = {}) -> float:
    """`target` trains while it prepares, and what it then measures is its own check."""
    start = time.perf_counter()
    with Child(target, [BARS, CYCLES], environment) as child:
        child.wait_until_ready()
        elapsed = time.perf_counter() - start
        child.measure()
    return 1e6 * elapsed


def _jax(cache: str) -> float:
    environment = {
        "JAX_COMPILATION_CACHE_DIR": cache,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return _microseconds("peers.jax_workloads:train", environment)


def foxhunt_rt() -> Measure:
    return lambda: statistics.median(_microseconds("ours:train") for _ in range(REPEATS))


def jax_cold(cache: str) -> Measure:
    """One run, since it is long. `cache` must not exist yet."""
    Path(cache).mkdir()
    return lambda: _jax(cache)


def jax_warm(cache: str) -> Measure:
    """One run, on the cache that `jax_cold` has left."""

    def measure() -> float:
        assert any(Path(cache).iterdir()), "the cold run left nothing in JAX's cache"
        return _jax(cache)

    return measure
