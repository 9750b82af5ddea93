"""From targets to the tables of their test."""

import numpy as np
import pandas as pd

from foxhunt_rt.agent.break_even import zero_break_evens
from foxhunt_rt.evaluation.baselines import TRADING
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.ops.records import TRADE
from foxhunt_rt.results.tables import Tables, in_utc

_TRADED = ("side", "entry_price", "exit_price", "stop_price", "target_price", "gross_pnl", "pnl")


def tabulate(
    targets: Floats,
    simulation: Simulation,
    baselines: dict[str, Floats],
    forecasts: Forecasts | None = None,
) -> Tables:
    window, config, names = simulation.window, simulation.config, simulation.market.universe.names
    by_entry = np.zeros(len(window), TRADE)
    fills = simulation.sized(targets, by_entry)
    quantity, pnl = np.array(fills["position"]), np.array(fills["pnl"])
    account = simulation.account(pnl)
    time = in_utc(window.column("time"))
    instrument = window.spread(np.arange(len(names), dtype=np.min_scalar_type(-len(names))))
    symbol = pd.Categorical.from_codes(instrument, names)

    decided = {
        "time": time,
        "target": targets,
        "position": np.where(quantity != 0, np.roll(targets, 1), 0.0),
        "pnl": pnl,
        "net_return": simulation.returns(pnl, account),
        **(forecasts.known() if forecasts else {}),
        "symbol": symbol,
        "quantity": quantity,
        "cash_pnl": simulation.cash(pnl),
    }
    hindsight = {
        "time": time,
        "symbol": symbol,
        "close": window.column("close").copy(),
        "gross_return": simulation.returns(pnl + fills["costs"], account),
        "turnover": simulation.returns(fills["traded"], account),
        **{name: simulation.cash(fills[name]) for name in ("costs", "traded")},
        **(forecasts.answers() if forecasts else {}),
    }
    for key in TRADING:
        hindsight[key] = hindsight[f"{key}_cash"] = np.nan
        if (made := baselines.get(key)) is not None:
            hindsight[key] = simulation.returns(made, simulation.account(made))
            hindsight[f"{key}_cash"] = simulation.cash(made)

    (entries,) = np.nonzero(by_entry["side"])
    entries = entries[time[entries].argsort(kind="stable")]
    size = fills["traded"][entries] / by_entry["entry_price"][entries]
    trades = zero_break_evens(by_entry[entries], size.clip(config.largest_position))
    point_value = simulation.point_values[instrument[entries]]
    traded = {
        "entry_time": time[entries],
        "exit_time": time[trades["exit_bar"]],
        **{name: trades[name] for name in _TRADED},
        "exit_reason": np.array(EXIT_REASONS)[trades["exit_reason"]],
        "gross_cash_pnl": point_value * trades["gross_pnl"],
        "cash_pnl": point_value * trades["pnl"],
        "symbol": symbol[entries],
    }

    mark = {"leak": True} if config.bridge == "leak" else {}
    bars, seen = (
        pd.DataFrame(each | mark, copy=False).iloc[window.by_time].reset_index(drop=True)
        for each in (decided, hindsight)
    )
    return Tables(bars, pd.DataFrame(traded | mark), seen, config)
