"""Figures as text that fits 80 columns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rich import box
from rich.table import Table

from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.formatting import listed, number
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.times import iso
from foxhunt_rt.results.outputs import REPORT
from foxhunt_rt.results.summary import RunSummary

T = TypeVar("T")
Rows = tuple[tuple[str, Callable[[T], str]], ...]  # each label, and how to write its cell


def rate(figures: Mapping[str, Any], key: str) -> str:
    """A rate is never shown without its interval."""
    if figures[key] is None:
        return "n/a"
    low, high = figures[f"{key}_interval"]
    return f"{figures[key]:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def minute(time: str) -> str:
    return time[: len("2025-01-01T00:00")].replace("T", " ")


def _amount(value: float) -> str:
    """Two decimals would show nothing of a currency pair's points."""
    return format(value, "+,.2f" if abs(value) >= 10 else "+.4g")


_ROWS: Rows[Figures] = (
    ("from (UTC)", lambda f: minute(f["start"])),
    ("to", lambda f: minute(f["end"])),
    ("net return", lambda f: number(f["net_return"], "+.2%")),
    ("  buy-and-hold", lambda f: number(f["buy_and_hold"]["net_return"], "+.2%")),
    ("PnL, points", lambda f: _amount(f["pnl"])),
    ("PnL, cash", lambda f: _amount(f["cash_pnl"])),
    ("  buy-and-hold", lambda f: _amount(f["buy_and_hold"]["cash_pnl"])),
    ("Sharpe", lambda f: number(f["sharpe"], "+.2f")),
    ("  buy-and-hold", lambda f: number(f["buy_and_hold"]["sharpe"], "+.2f")),
    ("max drawdown", lambda f: number(f["max_drawdown"], ".2%")),
    ("  buy-and-hold", lambda f: number(f["buy_and_hold"]["max_drawdown"], ".2%")),
    ("trades", lambda f: number(f["trades"], ",")),
    ("  WR, net", lambda f: rate(f, "win_rate")),
    ("  WR, gross", lambda f: rate(f, "gross_win_rate")),
    ("aux_dir_acc", lambda f: rate(f, "aux_dir_acc")),
    ("  base rate", lambda f: number(f["aux_dir_base_rate"], ".1%")),
    ("  samples", lambda f: number(f["aux_dir_samples"], ",")),
)


def side_by_side(rows: Rows[T], columns: Mapping[str, T]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    table.add_column()
    for name in columns:
        table.add_column(name, justify="right", overflow="fold")
    for label, cell in rows:
        table.add_row(label, *map(cell, columns.values()))
    return table


def show_figures(title: str, windows: Mapping[str, Figures]) -> None:
    say()
    say(title, "bold")
    stdout.print(side_by_side(_ROWS, windows))


def show_run(summary: RunSummary) -> None:
    folds = summary["folds"]
    for fold in folds:
        show_figures(
            f"Fold {fold['fold']}: epoch {fold['best_epoch']} of {len(fold['epochs'])} was kept",
            {"in-fold": fold["train"], "validation": fold["validation"], "test": fold["test"]},
        )
        if (names := fold["selected_features"]) is not None:
            stdout.print(f"Selected features: {listed(names)}")
    if len(folds) > 1:
        show_figures(f"All {len(folds)} test windows, end to end", {"test": summary["test"]})
    say()
    stdout.print(
        "Judge by the test alone: the agent was fitted in-fold and picked on validation. "
        + legend(summary["config"]["horizon"])
    )
    if not summary["test"]["trades"]:
        say()
        stdout.print(f"The test made no trades. {why_flat(Config(**summary['config']))}")


def legend(horizon: int) -> str:
    return (
        "Buy-and-hold is one unit, whatever the agent's positions. Parentheses hold 95% "
        "intervals. aux_dir_acc is how often p_up called the direction "
        f"{horizon} bars ahead. Those labels overlap, so they count as one sample in {horizon}. "
        "Always calling the commoner direction would score the base rate."
    )


def show_data(bars: Bars) -> None:
    span = " to ".join(minute(iso(time)) for time in bars.time[[0, -1]])
    say(f"Data: {bars.source}: {len(bars):,} bars of {bars.bar_seconds} s, {span} UTC")


def show_saved(out: Path) -> None:
    say(f"Saved in {out}")
    say(f"Report: {out / REPORT}")
