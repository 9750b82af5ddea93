import numpy as np
from numpy.typing import ArrayLike

def walk(
    bars: np.ndarray,
    rules: np.ndarray,
    targets: ArrayLike,
    *,
    trades: np.ndarray | None = None,
    accounts: np.ndarray | None = None,
) -> np.ndarray: ...
