"""Backtests whose decisions are given, to try the simulator without a network."""

import numpy as np

from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.rules import trading_rules
from foxhunt_rt.ops.records import ACCOUNT


def run_script(ops, market, config, lanes, q_by_step):
    """Lanes are ranges of rows. Returns every bar's DECISION and TRADE."""
    e = Evaluator(ops, DeviceMarket(ops, market), config)
    ops.upload(e.world.rules, trading_rules(config, market.universe.names))
    count = len(lanes)
    accounts = np.zeros(count, ACCOUNT)
    accounts["bar"] = [lane.start for lane in lanes]
    instruments = market.universe.whole.spread(np.arange(len(market.universe.names)))
    accounts["instrument"] = instruments[accounts["bar"]]
    accounts["bars_left"] = [len(lane) for lane in lanes]
    ops.upload(e.accounts[:count], accounts)
    for q in q_by_step:
        q = np.broadcast_to(q, e.predictor.q[:count].shape).astype(np.float32)
        ops.upload(e.predictor.q[:count], q)
        ops.upload(e.prev_aux_dir_prob[:count], q[:, 0, 0].copy())
        ops.backtest_step(
            e.world,
            e.predictor.q[:count],
            e.prev_aux_dir_prob[:count],
            e.accounts[:count],
            e.ledger,
        )
    return ops.download(e.ledger.decisions), ops.download(e.ledger.trades)
