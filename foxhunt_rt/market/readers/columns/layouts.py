"""The layouts of files that have no header, told apart by their first row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Each column's title, and a pattern that its first cell matches."""

    vendor: str
    columns: tuple[tuple[str, str], ...]
    caution: str = ""  # a warning, unless the user has said that times are bar ends

    @property
    def titles(self) -> list[str]:
        return [title for title, _ in self.columns]

    def matches(self, cells: Sequence[str]) -> bool:
        if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
            return False
        pairs = zip(self.columns, cells, strict=False)
        return all(re.fullmatch(pattern, cell, re.IGNORECASE) for (_, pattern), cell in pairs)


def _any(*titles: str) -> tuple[tuple[str, str], ...]:
    """Prices do not help to tell layouts apart, and a bad one gets a better message later."""
    return tuple((title, ".*") for title in titles)


_OHLC = _any("open", "high", "low", "close")
_OHLCV = (*_OHLC, *_any("volume"))
_TIME = ("time", r"\d.{7,}")
_SECONDS = ("time", r"\d{10}(\.\d+)?")
_EPOCH = ("time", r"(\d{13}|\d{16})(\.0)?")
_DATE_AND_CLOCK = (("date", r"[\d./-]{8,10}"), ("time", r"\d\d?:[\d:]+( ?[AP]M)?"))
_COUNT = ("count", r"\d+(\.0)?")
_FILL = (("id", r"\d+(\.0)?"), *_any("price", "size"))
_MAKER, _BEST = ("buyer_maker", "true|false"), ("best_match", "true|false")
_TRADE = (*_FILL, *_any("cost"), _EPOCH, _MAKER)
_AGGREGATED = (*_FILL, *_any("first_id", "last_id"), _EPOCH, _MAKER)
_TICK_VOLUME = ("tick volume", r"\d+(\.0)?")

# The first that matches is taken.
_HEADERLESS = (
    Layout(
        "Binance klines",
        (
            *(_EPOCH, *_OHLCV, ("close_time", _EPOCH[1]), *_any("cost", "count")),
            *_any("taker_buy_volume", "taker_buy_cost", "ignore"),
        ),
    ),
    *(Layout("Binance trades", columns) for columns in (_TRADE, (*_TRADE, _BEST))),
    *(Layout("Binance aggTrades", columns) for columns in (_AGGREGATED, (*_AGGREGATED, _BEST))),
    Layout(
        "freqtrade trades",
        (_EPOCH, *_any("id", "type"), ("side", "buy|sell"), *_any("price", "size", "cost")),
    ),
    Layout("OKX candles", (_EPOCH, *_OHLCV, *_any("in_currency", "cost"), ("finished", "[01]"))),
    Layout("Bybit klines", (_EPOCH, *_OHLCV, *_any("cost"))),
    Layout("HistData ticks", (("time", r"\d{8} \d{9}"), *_any("bid", "ask"), ("ignore", "0"))),
    Layout(
        "QuantConnect Lean",
        (
            ("time", r"\d{8} \d\d:\d\d"),
            *((title, r"\d{4,}") for title, _ in _OHLC),
            *_any("volume"),
        ),
        "This looks like Lean's layout, whose prices may be 10,000 times the dollar price. Returns "
        "are right, but money is not: if so, set point_value=0.0001.",
    ),
    Layout("Kraken OHLCVT", (_SECONDS, *_OHLCV, _COUNT)),
    Layout("Kraken OHLC", (_SECONDS, *_OHLC, *_any("vwap", "volume"), _COUNT)),
    Layout(
        "Kraken trades",
        (_SECONDS, *_any("price", "size")),
        "Three columns with no header were taken as the time, price and size of trades, as Kraken "
        "writes them. If they are not, pass --columns.",
    ),
    Layout("plain trades", (_TIME, *_any("price", "size"), ("side", "buy|sell|b|s"))),
    Layout("MetaTrader 4", (*_DATE_AND_CLOCK, *_OHLCV)),
    Layout("MetaTrader 5", (*_DATE_AND_CLOCK, *_OHLC, _TICK_VOLUME, *_any("volume", "spread"))),
    Layout(
        "MetaTrader 5",
        (("time", r"\d{4}\.\d\d\.\d\d [\d:]+"), *_OHLC, _TICK_VOLUME, *_any("volume")),
    ),
    Layout(
        "HistData or NinjaTrader",
        (("time", r"\d{8} \d{6}"), *_OHLCV),
        "HistData and NinjaTrader share this layout. Times were taken as bar starts, as HistData "
        "writes them on a clock near New York's; for NinjaTrader, in UTC, pass --stamped end.",
    ),
    Layout("MetaStock", (("symbol", r"[A-Z][\w.]*"), ("time", r"\d{8}(\d{4})?"), *_OHLCV)),
    # Futures vendors' days. Yahoo's sixth column is a price, but it writes its dates with dashes.
    Layout(
        "daily OHLCV with open interest",
        (
            ("time", r"\d\d?/\d\d?/\d{4}|\d{8}"),
            *_OHLC,
            ("volume", r"\d+"),
            ("open interest", r"\d+"),
        ),
    ),
    Layout("plain OHLCV", (("date", r"\d{8}"), ("time", r"\d{6}"), *_OHLCV)),
    Layout("plain OHLC", (*_DATE_AND_CLOCK, *_OHLC)),
    Layout("plain OHLCV", (_TIME, *_OHLCV)),
    Layout("plain OHLC", (_TIME, *_OHLC)),
)


def headerless_layout(cells: Sequence[str]) -> Layout | None:
    return next((layout for layout in _HEADERLESS if layout.matches(cells)), None)
