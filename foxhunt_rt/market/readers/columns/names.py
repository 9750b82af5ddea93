"""What headers call each column. Case, spaces and punctuation do not count."""

import re
from collections.abc import Iterable
from functools import lru_cache

from foxhunt_rt.market.bars import BOOK, PRICES, ROLL_TOTALS, SELDOM

TIME_INDEX = "time index"  # what a DataFrame's DatetimeIndex is called once it is a column
OFFSET = "offset"  # a column that reading adds: how far the clock was ahead of UTC
# The roles of a user's own numbers begin with these, and go on with a name.
SIGNAL, TARGET = "signal:", "target:"

# Each role's names, best first. Many sites head their files in the reader's language.
_DATES = (
    "date, dates, trade date, dtyyyymmdd, datum, fecha, data, tarih, дата, 日期, 日付, 날짜, 일자"
)
_NAMES = {
    "time": "ts recv, ts event, open time, start time, window start, unix, "
    "unix timestamp, transact time, transaction time, time msc, datetime, timestamp, time, "
    "gmt time, utc time, local time, utc, etc utc, trade time, czas, время, 时间, 日時, "
    f"{TIME_INDEX}, ts, t, {_DATES}",
    "date": _DATES,  # read only where the time column holds just a time of day
    "symbol": "symbol, ticker, pair, contract, instrument, instrument name, inst id, product id, "
    "trading symbol, ts code, security, 股票代码, 代码, тикер, name",
    "expiry": "contract month, delivery month, expiry, expiry date, expiry dt, expiration, "
    "expiration date, maturity, contract",
    "open": "open, open price, px open, o, eröffn, eröffnung, apertura, ouv, ouverture, abertura, "
    "otwarcie, açılış, откр, открытие, 开盘, 开盘价, 開盤價, 始値, 시가, bid open, open bid, bid o",
    "high": "high, high price, px high, h, hoch, máximo, plus haut, máxima, massimo, najwyzszy, "
    "yüksek, макс, максимум, 最高, 最高价, 最高價, 高値, 고가, bid high, high bid, bid h",
    "low": "low, low price, px low, l, tief, mínimo, plus bas, mínima, minimo, najnizszy, düşük, "
    "мин, минимум, 最低, 最低价, 最低價, 安値, 저가, bid low, low bid, bid l",
    "close": "close, close price, close last, px last, last, latest, price, c, zuletzt, schluss, "
    "schlusskurs, último, cierre, dernier, clôture, ultimo, chiusura, fechamento, zamkniecie, "
    "şimdi, kapanış, закрытие, цена, 收盘, 收盘价, 收盤價, 終値, 종가, bid close, close bid, bid c",
    **{f"ask_{part}": f"ask {part}, {part} ask, ask {part[0]}" for part in PRICES},
    "adj_close": "adj close, adjusted close, close adj",
    "dividend": "dividend, dividends, dividend amount, div cash, ex dividend",
    "split": "stock splits, split coefficient, split factor, split ratio",
    # Binance's coin-margined klines count contracts, and give a base asset volume beside them.
    "volume": "base volume, volume base, volume, base asset volume, px volume, vol, real volume, "
    "total volume, v, volumen, wolumen, hac, объём, объем, 成交量, 出来高, 거래량, shares traded, "
    "no of shares, total traded quantity, traded quantity, traded qty, tottrdqty, tick volume, "
    "tick vol",
    "running_volume": "running volume, cumulative volume, cum volume, cum vol, volume cum, "
    "accumulated volume, acc volume",
    "taker_buy_volume": "taker buy volume, taker buy base asset volume, taker buy base volume, "
    "taker buy base",
    "adjustment": "adjustment",
    **{role: role for role in (*BOOK, *SELDOM, *ROLL_TOTALS)},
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

# Keys of one letter, which mean what they do only together, and whose case counts.
TERSE = {"p": "price", "q": "size", "T": "time", "m": "buyer_maker"}  # Binance's trades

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
