"""The rows of the tables of figures, which the terminal and the page share."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from foxhunt_rt.evaluation.baselines import BASELINES, momentum_bars
from foxhunt_rt.formatting import amount, minute, number
from foxhunt_rt.market.description import instruments_in
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.results.summary import trader_of

Figures = Mapping[str, Any]
Cell = Callable[[Figures], str]
Rows = Mapping[str, Cell]  # by label; one that is indented qualifies the row above


def rate(figures: Figures, key: str) -> str:
    """A rate is never shown without its interval."""
    if figures[key] is None:
        return "n/a"
    low, high = figures[f"{key}_interval"]
    return f"{figures[key]:.1%} ({100 * low:.1f}-{100 * high:.1f})".replace("100.0", "100")


def _shown(key: str, form: str) -> Cell:
    return lambda figures: number(figures[key], form)


def _return_of(baseline: str) -> Cell:
    def cell(figures: Figures) -> str:
        if baseline not in figures:  # only a test has them all
            return ""
        return _total_return(figures[baseline]) if figures[baseline] else "n/a"

    return cell


def _cost(kind: str) -> Cell:
    return lambda figures: amount(figures["costs"][kind])


def _traders_alone(rows: Rows) -> Rows:
    def blank_for_baselines(cell: Cell) -> Cell:
        return lambda figures: cell(figures) if "trades" in figures else ""

    return {label: blank_for_baselines(cell) for label, cell in rows.items()}


def _total_return(figures: Figures) -> str:
    return ("ruined, " if figures["ruined"] else "") + number(figures["total_return"], "+.2%")


_CAPITAL: Rows = {"capital": lambda figures: amount(figures["capital"])}
_RETURNS: Rows = {
    "total return": _total_return,
    "  buy-and-hold": _return_of("buy_and_hold"),
    "  momentum": _return_of("momentum"),
    "  ridge": _return_of("ridge"),
    "  forecast band": _return_of("banded"),
}
_RISK: Rows = {
    "max drawdown": _shown("equity_drawdown", ".2%"),
    "Sharpe ratio": _shown("sharpe", "+.2f"),
}
_TRADING: Rows = {
    "trades": _shown("trades", ","),
    "win rate": lambda figures: rate(figures, "win_rate"),
    "  before costs": lambda figures: rate(figures, "gross_win_rate"),
}
_CALLS: Rows = {
    "direction accuracy": lambda figures: rate(figures, "aux_dir_acc"),
    "  base rate": _shown("aux_dir_base_rate", ".1%"),
}

# A column for the agent, and one for each baseline.
_TEST: Rows = {
    **_CAPITAL,
    "profit": lambda figures: amount(figures["cash_pnl"], "+"),
    "  in price points": lambda figures: amount(figures["pnl"], "+"),
    "total return": _total_return,
    "annual return": _shown("annual_return", "+.2%"),
    **_RISK,
    **_traders_alone(_TRADING),
}
LIVE: Rows = {label: cell for label, cell in _TEST.items() if label != "  in price points"}
_COSTS: Rows = _traders_alone(
    {
        "costs": lambda figures: amount(sum(figures["costs"].values())),
        **{f"  {kind}": _cost(kind) for kind in COST_KINDS},
    }
)
# A column for each of a fold's windows.
WINDOW: Rows = {
    "from (UTC)": lambda figures: minute(figures["start"]),
    "to": lambda figures: minute(figures["end"]),
    **_CAPITAL,
    **_RETURNS,
    **_RISK,
    **_TRADING,
    **_CALLS,
}
ARM: Rows = {
    "seeds": lambda arm: f"{len(arm['replicates']):,}",
    **_CAPITAL,
    **_RETURNS,
    "annual return": _shown("annual_return", "+.2%"),
    **_RISK,
    "  deflated": _shown("deflated_sharpe", ".3f"),
    "break-even cost, bps": _shown("break_even_bps", "+.2f"),
    "trades": _shown("trades", ",.0f"),
    "win rate": _shown("win_rate", ".1%"),
    "  before costs": _shown("gross_win_rate", ".1%"),
    "direction accuracy": _shown("aux_dir_acc", ".1%"),
}

ABOUT_ARMS = (
    "These are of the tests, as means over the seeds that finished. The first arm is the "
    "reference. The deflated Sharpe ratio is the confidence that an arm beats the luckiest of this "
    "many arms with no skill. Direction accuracy is how often the agent foretold whether the price "
    "would rise."
)
ABOUT_BAND = (
    "The forecast band trades the agent's own forecast between two plain thresholds, so the "
    "difference is what the agent adds."
)
ABOUT_REWARDS = "A reward is a bar's return after costs, divided by the recent volatility."


def about_accounts(summary: Figures) -> str:
    config, data = summary["config"], summary["data"]
    is_portfolio = len(instruments_in(data)) > 1
    if config.get("sizing") == "risk":
        base, held = "equity", "a target of 1 in every instrument, sized by risk as the rest are"
    elif is_portfolio:
        base, held = "capital", "one unit of every instrument"
    else:
        base, held = "price", "one unit"
    currency = " All instruments are taken to be in one currency." * is_portfolio
    return (
        "Returns are shares of the capital, after costs, and the Sharpe ratio is of daily returns "
        f"on the {base}. An annual return needs half a year. Buy-and-hold is {held}. Momentum "
        f"follows the sign of the return over {momentum_bars(data['bar_seconds']):,} bars, and "
        "ridge is a linear model of the market's features. A baseline's profit can be luck too."
    ) + currency


def test_table(summary: Figures) -> tuple[Rows, dict[str, Figures], str]:
    """The rows, columns and caption of a whole test. Flat's column would be all zeros."""
    test, who = summary.get("test", summary), trader_of(summary)
    known = (key for key in BASELINES if key != "flat" and test[key])
    defaults = {"defaults": summary["defaults"]["test"]} if summary.get("defaults") else {}
    columns = {who: test, **defaults, **{BASELINES[key]: test[key] for key in known}}
    caption = f"{about_accounts(summary)} Parentheses hold 95% intervals."
    if test["banded"]:
        caption += f" {ABOUT_BAND}"
    if not test["ridge"]:
        caption += " There were too few earlier bars to fit ridge."
    if summary["config"].get("flat_at_close") or summary["config"].get("daily_loss_limit"):
        caption += " The baselines are made flat by the same rules, buy-and-hold too."
    rows = dict(_TEST)
    if paid := [f"  {kind}" for kind, money in (test["costs"] or {}).items() if money]:
        rows |= {label: _COSTS[label] for label in ("costs", *paid)}
    if len(instruments_in(summary["data"])) > 1:  # whose points do not add up
        del rows["  in price points"]
    if who != "agent":
        return rows, columns, caption
    caption += (
        " Direction accuracy is how often the agent foretold whether the price would be higher "
        f"{summary['config']['horizon']:,} bars later. Always naming the commoner direction would "
        "score the base rate."
    )
    return {**rows, **_traders_alone(_CALLS)}, columns, caption


def cells(rows: Rows, columns: Mapping[str, Figures]) -> Iterator[list[str]]:
    """Without the band's row where there is no forecast."""
    has_band = any(figures.get("banded") for figures in columns.values())
    shown = (row for row in rows.items() if has_band or row[0].strip() != BASELINES["banded"])
    return ([label, *map(cell, columns.values())] for label, cell in shown)
