"""The one stopwatch, for our side and for every peer."""

import statistics
import time
from collections.abc import Callable

# A benchmark is a function that does all its preparing, then returns one of these to be called on
# an idle machine. The result is in microseconds.
Measure = Callable[[], float]


def median_microseconds(
    work: Callable[[], object], wait: Callable[[], object], *, calls: int = 4, samples: int = 11
) -> float:
    """Of one call of `work`, by the host's clock.

    A sample queues several calls before it waits for the device, so that dispatch hides behind
    the work, as it does in training. One more sample comes first, and is dropped.
    """
    times = []
    for _ in range(1 + samples):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:]) / calls
