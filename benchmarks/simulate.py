"""A moving-average rule through `simulate`, vectorbt and backtesting.py, on the same bars.

Each side is timed from bars and targets in memory to its figures, and prints its profit, which
should be the same. A side needs only its own library, so each may run in its own environment.
"""

import argparse
import logging
import statistics
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

CAPITAL, COST_BPS = 1e6, 1.0

Side = Callable[[], float]


def market(count: int) -> tuple[pd.DataFrame, pd.Series]:
    close = 100 * np.exp(np.random.default_rng(0).normal(0, 1e-4, count).cumsum())
    opens = np.append(100, close[:-1])
    prices = {"open": opens, "high": np.maximum(opens, close), "low": np.minimum(opens, close)}
    index = pd.date_range("2000", periods=count, freq="min")  # a time zone slows vectorbt greatly
    bars = pd.DataFrame(prices | {"close": close, "volume": 1.0}, index)
    fast, slow = (bars["close"].rolling(span, min_periods=1).mean() for span in (20, 100))
    targets = np.sign(fast - slow)
    targets.iloc[-3:] = 0  # so that no side is left to close the last trade in its own way
    return bars, targets


def foxhunt_rt(bars: pd.DataFrame, targets: pd.Series) -> Side:
    import foxhunt_rt

    loaded = foxhunt_rt.load_bars(bars)
    settings = {"capital": CAPITAL, "cost_bps": COST_BPS}
    return lambda: foxhunt_rt.simulate(targets, loaded, **settings)["cash_pnl"]


def vectorbt(bars: pd.DataFrame, targets: pd.Series) -> Side:
    import vectorbt

    def run() -> float:
        portfolio = vectorbt.Portfolio.from_orders(
            bars["close"],
            targets.shift(),
            size_type="targetamount",
            price=bars["open"],
            fees=COST_BPS / 1e4,
            init_cash=CAPITAL,
            freq="1min",
        )
        # Far fewer than its `stats`, and fewer than `simulate` gives.
        portfolio.sharpe_ratio(), portfolio.max_drawdown(), portfolio.trades.win_rate()
        return float(portfolio.total_profit())

    return run


def backtesting(bars: pd.DataFrame, targets: pd.Series) -> Side:
    from backtesting import Backtest, Strategy

    wanted, titled = targets.to_numpy(), bars.rename(columns=str.title)

    class Follow(Strategy):
        def init(self) -> None:
            self.held = 0.0

        def next(self) -> None:
            if (target := wanted[len(self.data) - 1]) != self.held:
                (self.buy if target > self.held else self.sell)(size=abs(target - self.held))
                self.held = target

    def run() -> float:
        figures = Backtest(titled, Follow, cash=CAPITAL, commission=COST_BPS / 1e4).run()
        return float(figures["Equity Final [$]"] - CAPITAL)

    return run


def main() -> None:
    sides = {side.__name__: side for side in (foxhunt_rt, vectorbt, backtesting)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    parser.add_argument("--bars", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")

    for name in options.sides:
        sides[name](*market(1000))()  # imports, and vectorbt's compilation
        for count in options.bars:
            run, seconds = sides[name](*market(count)), []
            for _ in range(options.repeats):
                start, profit = time.perf_counter(), run()
                seconds.append(time.perf_counter() - start)
            print(f"{name:12}{count:12,} bars{statistics.median(seconds):8.2f} s{profit:+14.4f}")


if __name__ == "__main__":
    main()
