"""What the tests of paper trading share."""

import json
from dataclasses import replace

import numpy as np
import pytest

import foxhunt_rt
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.ops.constants import COST_KINDS
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.results.journal import JOURNAL
from foxhunt_rt.results.record import Record
from support.runs import TINY, read_tables

FIRST = 850  # the feed's first bar, in the test window of an agent trained on `market()`


def trained(bars, folder, **settings):
    foxhunt_rt.train(bars, folder, device="cpu", **TINY | settings)
    return folder / "fold-0" / "agent.safetensors"


def altered(agent, **changes):
    """An agent with those fields of its checkpoint replaced."""
    return foxhunt_rt.Agent(replace(unwrap(agent)[0], **changes), ReferenceOps())


def with_quotes(bars):
    imbalance, spread, queue = np.random.default_rng(0).uniform(-1, 1, (3, len(bars)))
    return replace(
        bars, order_flow_imbalance=imbalance, quoted_spread=1 + spread, queue_imbalance=queue
    )


def messages(bars):
    return [bar | {"time": bar["time"].isoformat()} for bar in bars.to_frame().to_dict("records")]


def lines(feed):
    return b"".join(json.dumps(bar).encode() + b"\n" for bar in feed)


def without(bar, *names):
    return {name: value for name, value in bar.items() if name not in names}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def entries(folder):
    return [json.loads(line) for line in (folder / JOURNAL).read_text().splitlines()]


def journal(folder):
    return [entry for entry in entries(folder) if entry["kind"] == "bar"]


def assert_same_money(folder, backtest):
    """The backtest has one more step, in which it closes its positions."""
    live = Record.of(entries(folder)).tables
    test = read_tables(backtest, json.loads((backtest / "summary.json").read_text()))
    rows, end = len(live.bars), test.bars["time"][-1]
    assert rows == np.count_nonzero(test.bars["time"] < end)
    assert live.accounts.agent.equity == pytest.approx(test.accounts.agent.equity[:-1], rel=1e-12)
    for column in ("target", "position", "quantity", "cash_pnl"):
        assert live.bars[column] == pytest.approx(test.bars[column][:rows], abs=1e-9), column
    for column in {"costs", "traded", *COST_KINDS} & {*test.hindsight.columns}:
        assert live.hindsight[column] == pytest.approx(test.hindsight[column][:rows]), column

    columns = ["entry_time", "symbol", "exit_time", "side", "exit_reason", "exit_price", "cash_pnl"]
    ours, theirs = (
        trades[columns].sort_values(columns[:2]).to_numpy().tolist()
        for trades in (
            live.trades.frame(),
            test.trades.rows(test.trades["exit_time"] < end).frame(),
        )
    )
    assert ours and [each[:5] for each in ours] == [each[:5] for each in theirs]
    np.testing.assert_allclose(
        [each[5:] for each in ours], [each[5:] for each in theirs], atol=1e-9
    )
