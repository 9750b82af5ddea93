"""Time and peak memory from a Parquet file of trades to 1-minute bars, as the trades grow."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from scale import in_new_process, peak_bytes

DAYS = 30  # whatever the count, so that the bars stay the same


def write_trades(path: Path, count: int) -> None:
    """In one row group, which is the hardest for a reader to take in chunks."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    rng = np.random.default_rng(0)
    offsets = np.sort(rng.integers(0, DAYS * 86_400_000, count)).astype("m8[ms]")
    trades = {
        "time": pa.array(np.datetime64("2024-01-01") + offsets, pa.timestamp("ms", "UTC")),
        "price": np.round(40_000 * np.exp(np.cumsum(rng.normal(0, 2e-5, count))), 1),
        "size": rng.geometric(0.02, count) / 1000,
        "side": pa.array(["buy", "sell"]).take(rng.integers(0, 2, count)),
    }
    pyarrow.parquet.write_table(pa.table(trades), path, row_group_size=count)


def read(path: Path) -> tuple[int, float, int]:
    """The bars, the seconds, and the process's peak bytes."""
    from foxhunt_rt.market.load import load_bars

    start = time.perf_counter()
    bars = load_bars(path, bar="1m")
    return len(bars), time.perf_counter() - start, peak_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trades", type=int, nargs="+", default=[2 * 10**6, 2 * 10**7])
    print(f"{'trades':>12}{'bars':>9}{'seconds':>9}{'peak GB':>9}")
    for count in parser.parse_args().trades:
        with TemporaryDirectory() as folder:
            path = Path(folder, "trades.parquet")
            in_new_process(write_trades, path, count)
            bars, seconds, peak = in_new_process(read, path)
        print(f"{count:12,}{bars:9,}{seconds:9.2f}{peak / 1e9:9.2f}")


if __name__ == "__main__":
    main()
