"""The files of a run or a backtest. Each appears whole, and `summary.json` comes last."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from foxhunt_rt.agent.evaluator import Backtest
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import written_whole
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.research.summary import Header

SUMMARY = "summary.json"
AGENT = "agent.safetensors"
BARS = "bars.parquet"
TRADES = "trades.csv"


def fold_folder(run: Path, fold: int) -> Path:
    return run / f"fold-{fold}"


def check_folder(out: Path) -> None:
    """Refuse a folder that holds results or cannot be written, and leave no trace either way."""
    try:
        for pattern in (SUMMARY, BARS, TRADES, f"fold-*/{AGENT}"):
            for found in sorted(out.glob(pattern)):
                raise InputError(
                    f"{out} already holds results ({found.relative_to(out)}), which are never "
                    "overwritten. Choose another --out, or delete them."
                )
        nearest = next(path for path in (out, *out.parents) if path.exists() or path.is_symlink())
        tempfile.TemporaryDirectory(dir=nearest).cleanup()
    except OSError as problem:
        raise InputError(
            f"Cannot write in {out}: {problem.strerror}. Choose another folder for --out."
        ) from None


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keep other runs out of the folder meanwhile. Folders made here go again if left empty."""
    made = [path for path in (out, *out.parents) if not path.exists()]
    out.mkdir(parents=True, exist_ok=True)
    folder = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            made = []
            raise InputError(f"Another run is writing in {out}. Choose another --out.") from None
        except OSError:
            pass  # some network filesystems have no locks
        check_folder(out)  # one may have come and gone since the first check
        yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        os.close(folder)


def write_tables(folder: Path, backtest: Backtest, bars: Bars, config: Config) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with written_whole(folder / BARS) as draft:
        _bars_table(backtest, bars, len(config.positions)).to_parquet(draft, index=False)
    with written_whole(folder / TRADES) as draft:
        _trades_table(backtest, bars, config.point_value).to_csv(draft, index=False)


def write_summary(folder: Path, summary: Header) -> None:
    with written_whole(folder / SUMMARY) as draft:
        draft.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")


def _bars_table(backtest: Backtest, bars: Bars, actions: int) -> pd.DataFrame:
    window, decisions = backtest.window, backtest.decisions
    columns = ("target", "position", "pnl", "net_return", "p_up")
    return pd.DataFrame(
        {
            "time": pd.to_datetime(bars.time[window.start : window.stop], utc=True),
            **{name: decisions[name] for name in columns},
            **{f"q_{action}": decisions["q"][:, action] for action in range(actions)},
        }
    )


def _trades_table(backtest: Backtest, bars: Bars, point_value: float) -> pd.DataFrame:
    trades = backtest.trades
    prices = ("entry_price", "exit_price", "stop_price", "target_price")
    return pd.DataFrame(
        {
            "entry_time": pd.to_datetime(bars.time[backtest.entry_bars], utc=True),
            "exit_time": pd.to_datetime(bars.time[trades["exit_bar"]], utc=True),
            **{name: trades[name] for name in ("side", *prices, "gross_pnl", "pnl")},
            "exit_reason": np.array(EXIT_REASONS)[trades["exit_reason"]],
            "gross_cash_pnl": point_value * trades["gross_pnl"],
            "cash_pnl": point_value * trades["pnl"],
        }
    )
