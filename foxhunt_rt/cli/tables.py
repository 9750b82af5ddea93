"""Figures as text that fits 80 columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.table import Table

from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Accounts
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.formatting import listed, minute
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.report import rows
from foxhunt_rt.report.forecast import skill
from foxhunt_rt.report.verdict import CAVEATS, verdict_of
from foxhunt_rt.results.outputs import REPORT
from foxhunt_rt.results.reading import tables_in
from foxhunt_rt.results.summary import RunSummary, trader_of

_CROWDED = 5  # columns
_Column = tuple[str, ...]  # its title, and then its cells


def show_table(title: str | None, labels: rows.Rows, columns: Mapping[str, rows.Figures]) -> None:
    show_rows(title, columns, rows.cells(labels, columns))


def show_rows(title: str | None, columns: Collection[str], cells: Iterable[Iterable[str]]) -> None:
    """Columns go on in a table below, where they would fit only with a number cut in two."""
    labels, *shown = zip(["", *columns], *cells, strict=True)
    gap = 2 if len(columns) < _CROWDED else 1
    say()
    if title:
        say(title, "bold")
    for index, part in enumerate(_fitting(shown, stdout.width - max(map(cell_len, labels)), gap)):
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, gap - 1), pad_edge=False
        )
        table.add_column(no_wrap=True)
        for column in part:
            table.add_column(column[0], justify="right", overflow="fold")
        for row in [*zip(labels, *part, strict=True)][1:]:
            if any(row[1:]):
                table.add_row(*row)
        if index:
            say()
        stdout.print(table)


def _fitting(columns: Iterable[_Column], room: int, gap: int) -> Iterator[list[_Column]]:
    part: list[_Column] = []
    left = room
    for column in columns:
        width = gap + max(map(cell_len, " ".join(column).split()), default=0)
        if part and width > left:
            yield part
            part, left = [], room
        part.append(column)
        left -= width
    yield part


def show_run(folder: Path, run: RunSummary) -> None:
    for fold in run["folds"]:
        show_table(
            f"Fold {fold['fold']}: epoch {fold['best_epoch']} of {len(fold['epochs'])} was kept",
            rows.WINDOW,
            {"training": fold["train"], "validation": fold["validation"], "test": fold["test"]},
        )
        if (names := fold["selected_features"]) is not None:
            stdout.print(f"Selected features: {listed(names)}")
        if forecast := fold["forecast"]:
            stdout.print(f"The forecast's held-out skill: {skill(forecast['skill'])}")
            stdout.print(f"  and in the test: {skill(forecast['test_skill'])}")
    say()
    stdout.print(
        "Judge by the test alone: the agent learned in training, and validation "
        f"picked the epoch. {rows.ABOUT_REWARDS} Each window's returns are on its own capital."
    )
    folds = len(run["folds"])
    show_test({1: "The test", 2: "Both tests"}.get(folds, f"All {folds} tests"), folder, run)
    if not run["test"]["trades"]:
        stdout.print(why_flat(Config(**run["config"])))


def show_test(name: str, folder: Path, summary: Mapping[str, Any]) -> Accounts:
    """Returns the accounts that it had to read."""
    test, (labels, columns, caption) = summary.get("test", summary), rows.test_table(summary)
    show_table(f"{name}, {minute(test['start'])} to {minute(test['end'])} UTC", labels, columns)
    say()
    stdout.print(caption)
    accounts = tables_in(folder, summary).accounts
    verdict = verdict_of(summary, accounts)
    say()
    stdout.print(verdict.headline, style="bold")
    if test["trades"]:
        stdout.print(verdict.balance, CAVEATS[trader_of(summary)])
    return accounts


def show_data(universe: Universe) -> None:
    span = " to ".join(minute(iso(time)) for time in universe.time[[0, -1]])
    count, size = len(universe.instruments), duration(universe.first.bar_seconds)
    among = f"{count:,} instruments, " if count > 1 else ""
    say(f"Data: {universe.source}: {among}{universe.rows:,} bars of {size}, {span} UTC")
    if universe.signal_lags:
        stdout.print(f"Signals: {listed(list(universe.signal_lags))}")


def show_saved(out: Path) -> None:
    say()
    say(f"Saved in {out}")
    say(f"Report: {out / REPORT}")
