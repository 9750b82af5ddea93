from collections.abc import Sequence

import numpy as np

def philox(key: int, first: int, step: int, purpose: int, fold: int, count: int) -> np.ndarray: ...
def fill_uniform(
    values: np.ndarray,
    key: int,
    purpose: int,
    fold: int,
    ranges: Sequence[tuple[int, int, int, float]],
) -> None: ...
