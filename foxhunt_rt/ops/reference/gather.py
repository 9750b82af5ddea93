"""Assemble the 128-slot state of each account. `docs/reference/state.md` describes the slots."""

import numpy as np

from foxhunt_rt.layout import (
    AUX_DIR_PROB_INDEX,
    FEATURE_LIMIT,
    FORECAST_DIM,
    FORECAST_START,
    NEUTRAL_PROB,
    PADDING_START,
    PORTFOLIO_START,
)
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.constants import ACCOUNT_FORGETTING, AGE_MIDPOINT
from foxhunt_rt.ops.reference.simulator import size_of, unit_cost


def describe_accounts(world: World, accounts: np.ndarray) -> list[np.ndarray]:
    """The ten portfolio slots and the seven plan_isv slots. All lie between -1 and 1."""
    rules, bar = world.rules[accounts["instrument"]], world.bars[accounts["bar"]]
    close, size = bar["close"], rules["largest_position"]
    bar_move = size_of(close, bar) * bar["sigma"]  # what the price typically moves in a bar
    horizon_move = bar_move * rules["root_horizon"]
    side = np.sign(accounts["position"])
    trading = np.abs(side)
    age = trading * (accounts["bar"] - accounts["entry_bar"] + 1)
    per_pnl = 1 / (size * horizon_move)
    to_target = (
        side * (accounts["target_price"] - close) / (rules["target_multiple"] * horizon_move)
    )
    to_stop = side * (close - accounts["stop_price"]) / (rules["stop_multiple"] * horizon_move)
    width = side * (accounts["target_price"] - accounts["stop_price"]) / horizon_move
    return [
        accounts["position"] / size,  # 104
        trading,  # 105
        np.tanh(trading * (accounts["position"] * close - accounts["basis"]) * per_pnl),  # 106
        age / (age + AGE_MIDPOINT),  # 107
        np.tanh(trading * accounts["best"] * per_pnl),  # 108
        np.tanh(trading * accounts["worst"] * per_pnl),  # 109
        np.tanh(accounts["drawdown"] / (size * rules["root_horizon"])),  # 110
        np.tanh(accounts["last_reward"] / (2 * size)),  # 111
        accounts["turnover"],  # 112
        np.tanh(accounts["last_trade"] * per_pnl),  # 113
        side,  # 114
        np.tanh(to_target / 2),  # 115
        np.tanh(to_stop / 2),  # 116
        trading * np.maximum(1 - age / rules["time_limit"], 0),  # 117
        np.tanh(width / (2 * (rules["target_multiple"] + rules["stop_multiple"]))),  # 118
        np.tanh(unit_cost(rules, close) / bar_move),  # 119
        np.tanh(accounts["mean_reward"] / (size * ACCOUNT_FORGETTING**0.5)),  # 120
    ]


def experience_state_gather(
    world: World, accounts: np.ndarray, aux_dir_prob_per_env: np.ndarray | None, states: np.ndarray
) -> None:
    mean, scale = world.scaler.astype(states.dtype, copy=False)
    scaled = (world.features[accounts["bar"]] - mean) / scale
    scaled[np.isnan(scaled)] = 0  # what is not known counts as average
    states[:, :PORTFOLIO_START] = scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    states[:, PORTFOLIO_START:PADDING_START] = np.array(describe_accounts(world, accounts)).T
    states[:, PADDING_START:] = 0
    states[:, AUX_DIR_PROB_INDEX] = (
        NEUTRAL_PROB if aux_dir_prob_per_env is None else aux_dir_prob_per_env
    )
    if world.forecast is not None:
        states[:, FORECAST_START:][:, :FORECAST_DIM] = world.forecast[accounts["bar"]]


def backtest_state_gather(
    world: World, accounts: np.ndarray, aux_dir_prob_per_env: np.ndarray | None, states: np.ndarray
) -> None:
    experience_state_gather(world, accounts, aux_dir_prob_per_env, states)
    states[accounts["bars_left"] == 0] = 0
