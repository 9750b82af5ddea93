"""A chunk's trades and quotes as checked numbers, each the tally of one tick."""

import numpy as np
import pandas as pd

from foxhunt_rt.market.bars import PRICES, Floats, Indices, Mask
from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.readers.columns.numbers import read_numbers
from foxhunt_rt.market.readers.columns.symbols import rows_by_contract
from foxhunt_rt.market.readers.columns.table import Table
from foxhunt_rt.market.readers.series.prices import is_sound, price_faults
from foxhunt_rt.market.readers.series.rows import Numbers
from foxhunt_rt.market.ticks.metatrader import Standing, flagged_trades
from foxhunt_rt.market.ticks.tally import QUOTE

_UNKNOWN = dict.fromkeys(("", "N", "NONE", "UNKNOWN", "NAN", "NULL"), 0.0)
_SIDES = {
    **dict.fromkeys(("BUY", "B", "BUYER", "1", "+1", "1.0"), 1.0),
    **dict.fromkeys(("SELL", "S", "SELLER", "-1", "-1.0"), -1.0),
    **_UNKNOWN,
}
_BUYER_MAKER = {
    **dict.fromkeys(("TRUE", "1", "1.0"), -1.0),
    **dict.fromkeys(("FALSE", "0", "0.0"), 1.0),
    **_UNKNOWN,
}

_SAMPLED = ("192", "193", "195", "196")  # Databento's books at the end of each second or minute
_JITTER = NANOSECONDS  # by which an exchange's clock may disagree with the order of its messages


class Events:
    """Reads the chunks of one file, in the file's order."""

    def __init__(self, backwards: bool, notes: Notes) -> None:
        self._direction = -1 if backwards else 1
        self._notes = notes
        self._reached: dict[int, int] = {}  # by contract, the furthest time of its quotes
        self._venues: dict[str, str] = {}  # by kind, the first one
        self._standing = Standing()
        self.quotes_between_trades = False

    def read(self, table: Table, time: Nanoseconds, contract: Indices) -> dict[str, pd.DataFrame]:
        """By kind, oldest first."""
        numbers = read_numbers(table, ("price", "size", *QUOTE, "flags"))
        if "flags" in table:
            in_sequence = self._direction > 0 and np.ptp(contract) == 0
            numbers = flagged_trades(self._standing.filled(numbers) if in_sequence else numbers)
        if "rtype" in table:  # a sample goes into the interval that it closes
            places, types = table.words("rtype")
            time = time - np.isin(types, _SAMPLED)[places]
        is_trade = _is_trade(table, numbers)
        self.quotes_between_trades |= not is_trade.all()
        chosen = {"trades": self._priced(table, numbers, is_trade)}
        if "quotes" in table.columns.kinds:
            chosen["quotes"] = self._is_quote(table, numbers, is_trade)

        events = {}
        for kind, rows in chosen.items():
            if not rows.any():
                continue
            part, own_time, own_contract = table.only(rows), time[rows], contract[rows]
            own = {role: cells[rows] for role, cells in numbers.items()}
            self._check_venue(part, kind)
            if kind == "quotes":
                own_time = self._in_order(part, own_time, own_contract)
            values = (_trades if kind == "trades" else _quotes)(part, own)
            ends = {"contract": own_contract, "first": own_time, "last": own_time, "count": 1}
            events[kind] = pd.DataFrame(ends | values, copy=False).iloc[:: self._direction]
        return events

    def _priced(self, table: Table, numbers: Numbers, is_trade: Mask) -> Mask:
        """Databento gives no price for the legs of a spread that ICE has priced itself."""
        if not (table.columns.databento and is_trade.any()):
            return is_trade
        unpriced = is_trade & np.isnan(numbers["price"])
        self._notes.repaired("Trades with no price were left out", unpriced, table.place)
        return is_trade & ~unpriced

    def _is_quote(self, table: Table, numbers: Numbers, is_trade: Mask) -> Mask:
        bid, ask = numbers["bid"], numbers["ask"]
        has_sunk = is_sound(bid[bid < 0]).any()
        for role in QUOTE[2:] if has_sunk else QUOTE:
            if role in numbers:
                table.refuse(numbers[role] < 0, role, "is negative. Correct or delete the row.")
        usable = (bid != 0) & (ask != 0) & (ask >= bid)
        if "bid_size" in numbers and "ask_size" in numbers:
            usable &= np.isnan(numbers["bid_size"]) == np.isnan(numbers["ask_size"])
        only_trade = is_trade & np.isnan(bid) & np.isnan(ask)
        what = "Quotes that were crossed, or lacked a side, were left out"
        self._notes.repaired(what, ~usable & ~only_trade, table.place)
        return np.asarray(usable)

    def _check_venue(self, table: Table, kind: str) -> None:
        if "venue" not in table:
            return
        rows, venues = table.words("venue")
        others = (np.array(venues) != self._venues.setdefault(kind, venues[rows[0]]))[rows]
        if kind == "quotes":
            problem = "is a second venue, and order flow needs one book. Keep one venue's quotes."
            table.refuse(others, "venue", problem)
        elif others.any():
            self._notes.warn(
                f"Trades were pooled over several values of {table.title('venue')}. If some are "
                "off-market or of another exchange's contract, delete those rows."
            )

    def _in_order(self, table: Table, time: Nanoseconds, contract: Indices) -> Nanoseconds:
        """The file's order is the book's. A quote stamped a little early takes the time before."""
        along = self._direction * time
        reached = np.empty_like(along)
        for each, rows in rows_by_contract(contract).items():
            running = np.maximum.accumulate(along[rows])
            reached[rows] = np.maximum(running, self._reached.get(each, running[0]))
            self._reached[each] = reached[rows[-1]]
        table.refuse(
            reached - along > (_JITTER if self._direction > 0 else 0),
            "time",
            "is out of order, and order flow depends on the order of quotes. Sort them by time.",
        )
        return self._direction * reached


def _is_trade(table: Table, numbers: Numbers) -> Mask:
    if "trades" not in table.columns.kinds:
        return np.zeros(len(table), np.bool_)
    if "action" in table:
        rows, actions = table.words("action")
        return np.isin(actions, ("T", "TRADE"))[rows]
    if "quotes" in table.columns.kinds:
        return np.asarray(is_sound(numbers["price"]) & (numbers["size"] > 0))
    return np.ones(len(table), np.bool_)


def _trades(table: Table, numbers: Numbers) -> Numbers:
    price, size = numbers["price"], numbers["size"]
    for role, rows, problem in price_faults({"price": price}):
        table.refuse(rows, role, problem)
    table.refuse(~(size >= 0), "size", "is blank or negative. Give sizes without a sign.")
    sign = numbers["sign"] if "sign" in numbers else _signs(table)
    flow = {"volume": size, "signed": sign * size, "sided": np.abs(sign)}
    return dict.fromkeys(PRICES, price) | flow


def _signs(table: Table) -> Floats:
    """1 where the buyer was the aggressor, -1 where the seller was, and 0 where it is not known."""
    role = next((role for role in ("side", "buyer_maker") if role in table), None)
    if role is None:
        return np.zeros(len(table))
    rows, words = table.words(role)
    meanings = dict(_SIDES if role == "side" else _BUYER_MAKER)
    if table.columns.databento:  # elsewhere, a trade "at the ask" is a purchase
        meanings["A"] = -1.0
    if role == "side" and {"-1", "-1.0"} & set(words):  # beside 1 alone, 0 might be either side
        meanings |= dict.fromkeys(("0", "0.0"), 0.0)
    signs = np.array([meanings.get(word, np.nan) for word in words])[rows]
    problem = "does not say who was the aggressor. Write buy or sell, or leave it blank."
    table.refuse(np.isnan(signs), role, problem)
    return signs


def _quotes(table: Table, numbers: Numbers) -> Numbers:
    book = {role: np.nan_to_num(numbers.get(role, np.zeros(len(table)))) for role in QUOTE}
    values = dict.fromkeys(PRICES, (book["bid"] + book["ask"]) / 2)
    values |= {f"{end}_{role}": book[role] for end in ("first", "last") for role in QUOTE}
    return values | {"imbalance": np.zeros(len(table))}
