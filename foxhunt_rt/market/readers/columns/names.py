"""What headers call each column. Case, spaces and punctuation do not count."""

import re
from collections.abc import Iterable
from functools import lru_cache

from foxhunt_rt.market.bars import BOOK

TIME_INDEX = "time index"  # what a DataFrame's DatetimeIndex is called once it is a column
# The roles of a user's own numbers begin with these, and go on with a name.
SIGNAL, TARGET = "signal:", "target:"

# Each role's names, best first. Investing and Stooq head their files in the reader's language.
_DATES = "date, trade date, dtyyyymmdd, datum, fecha, data"
_NAMES = {
    "time": "ts recv, ts event, open time, start time, window start, unix, unix timestamp, "
    "transact time, transaction time, time msc, datetime, timestamp, time, gmt time, utc time, "
    f"local time, utc, etc utc, trade time, czas, {TIME_INDEX}, ts, t, {_DATES}",
    "date": _DATES,  # read only where the time column holds just a time of day
    "symbol": "symbol, ticker, pair, contract, instrument",
    "open": "open, open price, o, eröffn, apertura, ouv, abertura, otwarcie",
    "high": "high, high price, h, hoch, máximo, plus haut, máxima, massimo, najwyzszy",
    "low": "low, low price, l, tief, mínimo, plus bas, mínima, minimo, najnizszy",
    "close": "close, close price, close last, last, latest, price, c, zuletzt, último, dernier, "
    "ultimo, zamkniecie",
    "adj_close": "adj close, adjusted close",
    # Binance's coin-margined klines count contracts, and give a base asset volume beside them.
    "volume": "base volume, volume base, volume, base asset volume, vol, real volume, "
    "total volume, v, volumen, wolumen, tick volume, tick vol",
    "taker_buy_volume": "taker buy volume, taker buy base asset volume, taker buy base volume, "
    "taker buy base",
    "adjustment": "adjustment",
    **{role: role for role in BOOK},
    "price": "price, trade price, px, last",
    "size": "size, qty, quantity, trade size, last size, last qty, sz, volume real, volume, vol, "
    "amount",
    "side": "side, taker side, aggressor side, aggressor, direction",
    "buyer_maker": "buyer maker, is buyer maker",
    "bid": "bid, bid price, bid px 00, bid px, best bid, best bid price, bids 0 price",
    "ask": "ask, ask price, ask px 00, ask px, best ask, best ask price, asks 0 price",
    "bid_size": "bid size, bid sz 00, bid sz, bid amount, bid qty, best bid qty, bid volume, "
    "bids 0 amount",
    "ask_size": "ask size, ask sz 00, ask sz, ask amount, ask qty, best ask qty, ask volume, "
    "asks 0 amount",
    "venue": "publisher id, exchange",
    "flags": "flags",
    "instrument_id": "instrument id",
    "action": "action",
    "rtype": "rtype",
}

# A number before a name, as in "1. open", and a zone after one, as in "Time (EET)".
_DECORATION = re.compile(r"^\d\. |(?:(?<=time)|(?<=date)|(?<=timestamp))[ _]?(\(.*\)|utc|gmt)$")


@lru_cache(maxsize=1 << 14)
def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", _DECORATION.sub("", title[:100].strip().lower()))


NAMES = {role: tuple(map(plain, names.split(","))) for role, names in _NAMES.items()}
_ROLES = {name: role for role, names in reversed(NAMES.items()) for name in names}


def role_of(title: str) -> str | None:
    return _ROLES.get(plain(title))


def recognised(cells: Iterable[str], also: Iterable[str] = ()) -> int:
    """How many known columns a row of text names: the mark of a header."""
    names = set(map(plain, cells))
    return len(names & _ROLES.keys() | names & set(map(plain, also)))
