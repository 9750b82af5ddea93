"""The one simulator, for many accounts at once. `docs/reference/simulator.md` gives its rules.

`cuda/simulator.cuh` does the same float64 operations in the same order, so the two agree to the
bit.
"""

import numpy as np

from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.constants import (
    ACCOUNT_FORGETTING,
    EXIT_END,
    EXIT_SIGNAL,
    EXIT_STOP,
    EXIT_TARGET,
    EXIT_TIMEOUT,
    NO_EXIT,
)


def unit_cost(rules: np.ndarray, price: np.ndarray) -> np.ndarray:
    cost: np.ndarray = rules["cost_rate"] * np.abs(price) + rules["cost_per_unit"]
    return cost


def greedy(q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best action by the mean of the members' Q-values, and that mean."""
    mean = q.sum(axis=1) / q.shape[1]
    return mean.argmax(axis=1), mean


class Simulator:
    """Moves `accounts` in place.

    `pnl` collects what they gain meanwhile, net, in price points, `costs` what they pay, and
    `realised` the whole net PnL of the trades that close.
    """

    def __init__(self, world: World, accounts: np.ndarray, trades: np.ndarray | None) -> None:
        self._bars = world.bars
        self._rules = world.rules[accounts["instrument"]]
        self._has_brackets = self._rules["brackets"] != 0
        self._accounts = accounts
        self._trades = trades
        self.pnl, self.costs, self.realised = np.zeros((3, len(accounts)))

    def step(self, order: np.ndarray) -> np.ndarray:
        """Trade the next bar, with an order for a target position. Returns its reward."""
        accounts = self._accounts
        previous = self._bars[accounts["bar"]]
        accounts["bar"] += 1
        bar = self._bars[accounts["bar"]]
        held = accounts["position"].copy()

        accounts["stop_price"] += bar["adjustment"]
        accounts["target_price"] += bar["adjustment"]
        accounts["basis"] += held * bar["adjustment"]
        self.pnl += held * (bar["open"] - (previous["close"] + bar["adjustment"]))

        # 1. An open through the stop or the target ends the trade, and drops the order.
        gapped = self._touched(bar["open"], bar["open"])
        order = np.where(gapped == NO_EXIT, order, 0.0)
        self._exit(gapped, bar["open"])

        # 2. The order fills at the open.
        turned = (accounts["position"] != 0) & (np.sign(order) != np.sign(accounts["position"]))
        self._exit(np.where(turned, EXIT_SIGNAL, NO_EXIT), bar["open"])
        self._enter(order, bar["open"], previous["sigma"])
        self._fill(order, bar["open"])

        # 3 and 4. The range may touch a level; failing that, time may be up.
        reason = self._touched(bar["low"], bar["high"])
        expired = accounts["bar"] - accounts["entry_bar"] + 1 >= self._rules["time_limit"]
        reason[self._has_brackets & (reason == NO_EXIT) & (order != 0) & expired] = EXIT_TIMEOUT
        price = np.where(reason == EXIT_TARGET, accounts["target_price"], bar["close"])
        price = np.where(reason == EXIT_STOP, accounts["stop_price"], price)
        self.pnl += order * (price - bar["open"])
        self._exit(reason, price)

        reward: np.ndarray = self.pnl / previous["close"] / previous["sigma"]
        self._remember(reward, held, bar["close"])
        return reward

    def finish(self) -> None:
        """5. The window ends: exit at this bar's close."""
        reason = np.where(self._accounts["position"] != 0, EXIT_END, NO_EXIT)
        self._exit(reason, self._bars["close"][self._accounts["bar"]])

    def _touched(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Which level of an enforced plan the prices from low to high reach; the stop first."""
        position = self._accounts["position"]
        stop, target = self._accounts["stop_price"], self._accounts["target_price"]
        reason = np.full(len(position), NO_EXIT)
        long, short = self._has_brackets & (position > 0), self._has_brackets & (position < 0)
        reason[long & (high >= target) | short & (low <= target)] = EXIT_TARGET
        reason[long & (low <= stop) | short & (high >= stop)] = EXIT_STOP
        return reason

    def _enter(self, order: np.ndarray, price: np.ndarray, sigma: np.ndarray) -> None:
        accounts = self._accounts
        (new,) = np.nonzero((accounts["position"] == 0) & (order != 0))
        if not len(new):
            return
        rules = self._rules[new]
        side, fill, width = np.sign(order[new]), price[new], sigma[new] * rules["root_horizon"]
        accounts["entry_bar"][new] = accounts["bar"][new]
        accounts["entry_price"][new] = fill
        accounts["target_price"][new] = fill * (1.0 + side * rules["target_multiple"] * width)
        accounts["stop_price"][new] = fill * (1.0 - side * rules["stop_multiple"] * width)
        for field in ("basis", "costs", "best", "worst"):
            accounts[field][new] = 0

    def _fill(self, position: np.ndarray, price: np.ndarray) -> None:
        accounts = self._accounts
        units = position - accounts["position"]
        cost = np.abs(units) * unit_cost(self._rules, price)
        accounts["position"] = position
        accounts["basis"] += units * price
        accounts["costs"] += cost
        self.pnl -= cost
        self.costs += cost

    def _exit(self, reason: np.ndarray, price: np.ndarray) -> None:
        accounts = self._accounts
        (closing,) = np.nonzero(reason != NO_EXIT)
        if not len(closing):
            return
        side = np.sign(accounts["position"][closing])
        self._fill(np.where(reason != NO_EXIT, 0.0, accounts["position"]), price)
        closed = accounts[closing]
        gross = 0.0 - closed["basis"]
        accounts["last_trade"][closing] = gross - closed["costs"]
        self.realised[closing] += accounts["last_trade"][closing]
        if self._trades is not None:
            trade = {
                "side": side,
                "exit_bar": closed["bar"],
                "exit_reason": reason[closing],
                "entry_price": closed["entry_price"],
                "exit_price": price[closing],
                "stop_price": closed["stop_price"],
                "target_price": closed["target_price"],
                "gross_pnl": gross,
                "pnl": gross - closed["costs"],
            }
            for field, values in trade.items():
                self._trades[field][closed["entry_bar"]] = values

    def _remember(self, reward: np.ndarray, held: np.ndarray, close: np.ndarray) -> None:
        """Update the figures that only the state reads."""
        accounts, keep = self._accounts, 1.0 - ACCOUNT_FORGETTING
        gross = accounts["position"] * close - accounts["basis"]
        changed = np.sign(accounts["position"]) != np.sign(held)
        accounts["best"] = np.maximum(accounts["best"], gross)
        accounts["worst"] = np.minimum(accounts["worst"], gross)
        accounts["last_trade"] *= keep
        accounts["last_reward"] = reward
        accounts["mean_reward"] = keep * accounts["mean_reward"] + ACCOUNT_FORGETTING * reward
        accounts["drawdown"] = np.maximum(keep * accounts["drawdown"] - reward, 0.0)
        accounts["turnover"] = keep * accounts["turnover"] + ACCOUNT_FORGETTING * changed
