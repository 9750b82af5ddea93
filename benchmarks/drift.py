"""Count how often paper trading's drift warning fires: on made-up markets that keep their laws, and
on the same markets with one law changed from the first live bar on.

The warning depends on an agent only through its scaler, so none is trained.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from foxhunt_rt.evaluation import drift
from foxhunt_rt.market.bars import PRICES, Bars
from foxhunt_rt.market.features import WARMUP_BARS, compute_features
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.features.stream import feature_names
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.synthetic import planted_market

# All have slow swings of volatility and of flow. Not "switch", whose regimes are themselves shifts.
KINDS = ("noise", "drift", "revert")
TRAINING = (1_000, 5_000, 20_000)
LIVE, SHIFTED_LIVE, EVERY = 1_000, 250, 10  # bars


def wilder(bars: Bars, first: int, times: float = 3) -> Bars:
    base = bars.close[first - 1]
    columns = {name: getattr(bars, name).copy() for name in PRICES}
    for column in columns.values():
        column[first:] = base * (column[first:] / base) ** times
    return replace(bars, **columns)


def busier(bars: Bars, first: int, times: float = 4) -> Bars:
    factor = np.where(np.arange(len(bars)) < first, 1, times)
    return replace(
        bars, volume=bars.volume * factor, taker_buy_volume=bars.taker_buy_volume * factor
    )


def one_sided(bars: Bars, first: int) -> Bars:
    """A quarter of the selling becomes buying."""
    turned = (bars.volume - bars.taker_buy_volume) * (np.arange(len(bars)) >= first) / 4
    return replace(bars, taker_buy_volume=bars.taker_buy_volume + turned)


SHIFTS: dict[str, Callable[[Bars, int], Bars]] = {
    "volatility x 2": lambda bars, first: wilder(bars, first, 2),
    "volatility x 4": lambda bars, first: wilder(bars, first, 4),
    "volume x 4": busier,
    "no volume": lambda bars, first: busier(bars, first, 0),
    "one-sided flow": one_sided,
}


def looks(bars: Bars, first: int) -> Iterator[list[drift.Shift]]:
    """What a report would name, every few bars from `first` on."""
    features, memory = compute_features(bars).values, Rolling({})
    scaled = Scaler.fit(features[WARMUP_BARS:first]).apply(features[first:])
    for count, row in enumerate(scaled, 1):
        drift.remember(memory, row, bars.bar_seconds)
        if count >= drift.FEWEST_BARS and not count % EVERY:
            seconds = (first - WARMUP_BARS) * bars.bar_seconds
            yield drift.shifts([memory], feature_names(False), seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--markets", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2000, help="the first market's")
    options = parser.parse_args()
    for training in TRAINING:
        first, warned, caught = WARMUP_BARS + training, [], {name: [] for name in SHIFTS}
        for seed in range(options.seed, options.seed + options.markets):
            bars = planted_market(KINDS[seed % len(KINDS)], first + LIVE, seed).bars
            warned.append([bool(each) for each in looks(bars, first)])
            for name, shift in SHIFTS.items():
                named = (each for each in looks(shift(bars[: first + SHIFTED_LIVE], first), first))
                caught[name].append(next(filter(None, named), None))
        print(f"{training:,} bars of training")
        print(
            f"  no shift: {np.mean(warned):.1%} of the looks, and "
            f"{np.any(warned, axis=1).mean():.0%} of the markets at some time in {LIVE:,} bars"
        )
        for name, found in caught.items():
            leading = Counter(each[0].name for each in found if each)
            print(
                f"  {name}: {leading.total() / len(found):.0%} within {SHIFTED_LIVE} bars, first "
                f"naming {', '.join(key for key, _ in leading.most_common(3))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
