import numpy as np
from numpy.typing import ArrayLike

def walk(
    bars: np.ndarray,
    rules: np.ndarray,
    targets: ArrayLike,
    *,
    trades: np.ndarray | None = None,
    accounts: np.ndarray | None = None,
    only_pnl: bool = False,
    by_kind: bool = False,
) -> dict[str, np.ndarray]: ...
def walk_book(
    bars: np.ndarray,
    rules: np.ndarray,
    sizing: np.ndarray,
    marks: np.ndarray,
    book: np.ndarray,
    holdings: np.ndarray,
    accounts: np.ndarray,
    *,
    trades: np.ndarray | None = None,
    by_kind: bool = False,
) -> dict[str, np.ndarray]: ...
def deepest_fall(changes: np.ndarray, start: float) -> tuple[float, float]: ...
