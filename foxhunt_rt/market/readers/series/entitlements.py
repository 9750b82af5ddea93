"""What passes between two bars that is no price move: a roll's gap, a dividend or a split."""

from collections.abc import Collection, Mapping

import numpy as np

from foxhunt_rt.market.bars import ROLL_TOTALS, Floats
from foxhunt_rt.market.clocks import DAY, Nanoseconds
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.payouts import PAYOUT_ROLES, look_adjusted, payouts_in
from foxhunt_rt.market.readers.columns.numbers import ROUNDING
from foxhunt_rt.market.readers.series.rows import Rows

_ALREADY_ADJUSTED = (
    "The closes look adjusted for dividends already, so their returns are total returns, and the "
    "dividends beside them were not paid again. If the closes are as traded, name that column, "
    "like --columns dividend=Dividends."
)
_NO_PAYMENTS = (
    "The dividend column is filled on bar after bar, like a yield or a running figure, and was not "
    "used. It must be the cash paid for a share on the first bar without the right to it, and zero "
    "or blank elsewhere."
)
_RESTATED = (
    " Earlier prices are restated in the last bar's shares, and cost_per_unit and tick_size are "
    "of those, which overcharges the years before a split. cost_bps does not."
)
UNPAID = (_ALREADY_ADJUSTED, _NO_PAYMENTS)  # the warnings that stated dividends were left out

_HIGHEST_YIELD = 0.2  # a year, of dividends that come on every bar
_EXACT = 1e-12
_FEW_FALLS = 2  # as where files that were downloaded on different days meet


def restore_rolls(pile: Rows, remembered: Collection[tuple[int, float]], notes: Notes) -> None:
    """Give the gap of a roll whose row was filtered out to the next row. See `Bars.to_frame`."""
    adjustment = restored_adjustment(values := pile.values)
    adjustment = adjustment + _lost_gaps(pile.time, adjustment, remembered)
    what = "Bars that took over the adjustment of a futures roll whose own bar was left out"
    notes.repaired(what, adjustment != values["adjustment"], pile.place)
    values["adjustment"] = adjustment
    for role in ROLL_TOTALS:
        values.pop(role, None)


def restored_adjustment(values: Mapping[str, Floats]) -> Floats:
    if not values.keys() >= {*ROLL_TOTALS}:
        return values["adjustment"]
    count, continuous = (values[role] for role in ROLL_TOTALS)
    gaps = np.diff(values["close"] - continuous, prepend=0)  # none, if prices were back-adjusted
    lost = np.append(False, np.floor(count[1:]) > np.ceil(count[:-1]))
    return np.where(
        lost & (np.abs(gaps) > _EXACT * np.abs(values["close"])), gaps, values["adjustment"]
    )


def _lost_gaps(
    time: Nanoseconds, adjustment: Floats, rolls: Collection[tuple[int, float]]
) -> Floats:
    """None if the rows have an adjustment at another time, as after resampling or a shift."""
    lost = np.zeros(len(time))
    if rolls and set(time[adjustment != 0]) <= {at for at, _ in rolls}:
        for at, gap in sorted(rolls):
            row = time.searchsorted(at)
            if 0 < row < len(time) and time[row] != at:
                lost[row] += gap
    return lost


def pop_payout_factor(pile: Rows, notes: Notes) -> Floats | None:
    """None if there was no dividend or split."""
    given = {role: pile.values.pop(role) for role in PAYOUT_ROLES if role in pile.values}
    values = pile.values | {role: cells for role, cells in given.items() if (cells > 0).any()}
    if values.keys() == pile.values.keys():
        return None
    if pile.values["low"].min() <= 0:
        notes.warn(
            "Dividends, splits and any adjusted close were not used: some prices are below zero."
        )
        return None
    values |= {"split": given["split"]} if "split" in given else {}
    if "dividend" in values and _is_no_payment(values["dividend"] / values["close"], pile.time):
        notes.warn(_NO_PAYMENTS)
        del values["dividend"]
    if look_adjusted(values):
        notes.warn(_ALREADY_ADJUSTED)
        del values["dividend"]
    payouts, close = payouts_in(values), values["close"]
    dividends, splits = payouts.dividends.sum(), payouts.splits.sum()
    if payouts.falls.sum() > max(_FEW_FALLS, dividends / 4):
        notes.warn(
            "The close was taken, and the adjusted close differs from it in a way that dividends "
            "and splits do not explain. It was not used, so returns leave those out."
        )
        return None
    if not dividends + splits:
        if (np.abs(values.get("adj_close", close) - close) > ROUNDING * close).any():
            notes.warn(
                "The close was taken. Its Adj Close differs, but shows no dividend or split "
                "within these bars."
            )
        return None
    if "payout_factor" not in values:  # or it was said when they were first read
        notes.warn(
            f"Dividends in the data: {dividends:,}, and splits: {splits:,}. Longs receive them and "
            "shorts pay, so returns are total returns, unless dividends=false, as it is for an "
            "agent that was stored without that setting." + _RESTATED * bool(splits)
        )
    return np.cumprod(np.append(1, payouts.steps))


def _is_no_payment(shares: Floats, time: Nanoseconds) -> bool:
    """`shares` is each bar's dividend over its close."""
    paid, years = shares > 0, np.ptp(time) / (365 * DAY)
    is_repeated = 2 * np.count_nonzero(paid[1:] & paid[:-1]) > np.count_nonzero(paid)
    return bool(is_repeated and shares[paid].sum() > _HIGHEST_YIELD * years)
