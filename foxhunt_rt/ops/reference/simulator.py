"""The one simulator, for many accounts at once. `docs/reference/simulator.md` gives its rules.

`cuda/simulator.cuh` does the same float64 operations in the same order, so the two agree to the
bit.
"""

from functools import partial

import numpy as np

from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.constants import (
    ACCOUNT_FORGETTING,
    EXIT_END,
    EXIT_LOSS_LIMIT,
    EXIT_SESSION,
    EXIT_SIGNAL,
    EXIT_STOP,
    EXIT_TARGET,
    EXIT_TIMEOUT,
    LIMIT_REACHED,
    NO_EXIT,
)


def size_of(price: np.ndarray, bar: np.ndarray) -> np.ndarray:
    """What stands for a price where a move is a share of it, even at zero or below."""
    return np.asarray(np.maximum(np.abs(price), bar["floor"]))


def in_sigmas(points: np.ndarray, bar: np.ndarray) -> np.ndarray:
    """Price points as a reward: in typical moves, as they were known at that bar's close."""
    return np.asarray(points / size_of(bar["close"], bar) / bar["sigma"])


def unit_cost(rules: np.ndarray, price: np.ndarray) -> np.ndarray:
    return np.asarray(_unit_fee(rules, price) + rules["slippage"])


def greedy(q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best action by the mean of the members' Q-values, and that mean."""
    mean = q.sum(axis=1) / q.shape[1]
    return mean.argmax(axis=1), mean


class Simulator:
    """Moves `accounts` in place.

    `pnl` collects what they gain meanwhile, net, in price points, `costs` what they pay, and
    `realised` the whole net PnL of the trades that close. `allowed` is each one's order, or what
    the market or the loss limit made of that.
    """

    def __init__(self, world: World, accounts: np.ndarray, trades: np.ndarray | None) -> None:
        self._bars = world.bars
        self._rules = world.rules[accounts["instrument"]]
        self._has_brackets = self._rules["brackets"] != 0
        self._accounts = accounts
        self._trades = trades
        self.pnl, self.costs, self.realised, self.allowed = np.zeros((4, len(accounts)))

    def step(self, order: np.ndarray) -> np.ndarray:
        """Trade the next bar, with an order for a target position. Returns its reward."""
        accounts, rules = self._accounts, self._rules
        previous, bar = self._bars[accounts["bar"]], self._bars[accounts["bar"] + 1]
        held = accounts["position"].copy()

        # Only its next bar shows a feed that a session has ended early.
        is_late = previous["is_last"] & ~previous["is_shut"] & (held != 0)
        self._exit(np.where(is_late, EXIT_SESSION, NO_EXIT), previous["close"])
        accounts["bar"] += 1
        self._carry(previous, bar)

        accounts["day_loss"][bar["day"] != previous["day"]] = 0
        is_locked = accounts["day_loss"] >= LIMIT_REACHED
        self.allowed = np.where(bar["is_shut"], accounts["position"], np.where(is_locked, 0, order))
        self._at_open(previous, bar, is_locked)
        self._through_range(bar)

        limit = rules["loss_points"] + rules["loss_share"] * size_of(previous["close"], previous)
        counts = (limit > 0) & ~is_locked
        accounts["day_loss"][counts] -= self.pnl[counts] / limit[counts]
        reward = in_sigmas(self.pnl, previous)
        self._remember(reward, held, bar["close"])
        return reward

    def finish(self) -> None:
        """6. The window ends: exit at this bar's close."""
        reason = np.where(self._accounts["position"] != 0, EXIT_END, NO_EXIT)
        self._exit(reason, self._bars["close"][self._accounts["bar"]])

    def _carry(self, previous: np.ndarray, bar: np.ndarray) -> None:
        """1. From the previous close to this open."""
        accounts, rules, gap = self._accounts, self._rules, bar["adjustment"]
        position = accounts["position"]
        if len(moved := np.flatnonzero(gap)):
            for field in ("stop_price", "target_price"):
                accounts[field][moved] = _on_tick(rules[moved], (accounts[field] + gap)[moved])
            accounts["basis"] += position * gap
        self.pnl += position * (bar["open"] - (previous["close"] + gap))
        self._charge(position * bar["funding"])
        borrowed = np.maximum(-position, 0) * np.abs(previous["close"])
        self._charge(borrowed * rules["borrow_rate"] * (bar["day"] - previous["day"]))
        if (rolled := np.abs(position) * bar["is_roll"] * rules["roll_cost"]).any():
            sold, bought = bar["open"] - gap, bar["open"]
            self._charge(rolled * (unit_cost(rules, sold) + unit_cost(rules, bought)))

    def _at_open(self, previous: np.ndarray, bar: np.ndarray, is_locked: np.ndarray) -> None:
        accounts, price = self._accounts, bar["open"]
        # 2. A plan that has ended since the last fill was possible ends the trade, and drops the
        # order.
        ended = self._touched(price, price)
        ended[self._has_expired(accounts["bar"] - 1)] = EXIT_TIMEOUT
        ended[bar["is_shut"]] = NO_EXIT
        self._exit(ended, price)
        order = np.where(ended == NO_EXIT, self.allowed, 0.0)

        # 3. The order fills.
        turned = (accounts["position"] != 0) & (np.sign(order) != np.sign(accounts["position"]))
        reason = np.where(is_locked, EXIT_LOSS_LIMIT, EXIT_SIGNAL)
        self._exit(np.where(turned, reason, NO_EXIT), price)
        self._enter(order, price, previous)
        self._fill(order, price)

    def _through_range(self, bar: np.ndarray) -> None:
        """4 and 5. The range may touch a level; failing that, the plan's time or the session's may
        be up."""
        accounts = self._accounts
        reason = self._touched(bar["low"], bar["high"])
        reason[(reason == NO_EXIT) & self._has_expired(accounts["bar"])] = EXIT_TIMEOUT
        reason[(reason == NO_EXIT) & bar["is_last"]] = EXIT_SESSION
        reason[(accounts["position"] == 0) | bar["is_shut"]] = NO_EXIT
        price = np.where(reason == EXIT_TARGET, accounts["target_price"], bar["close"])
        price = np.where(reason == EXIT_STOP, accounts["stop_price"], price)
        self.pnl += accounts["position"] * (price - bar["open"])
        self._charge(accounts["position"] * bar["funding_within"])
        self._exit(reason, price)

    def _touched(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Which level of an enforced plan the prices from low to high reach; the stop first."""
        position = self._accounts["position"]
        stop, target = self._accounts["stop_price"], self._accounts["target_price"]
        reason = np.full(len(position), NO_EXIT)
        long, short = self._has_brackets & (position > 0), self._has_brackets & (position < 0)
        reason[long & (high >= target) | short & (low <= target)] = EXIT_TARGET
        reason[long & (low <= stop) | short & (high >= stop)] = EXIT_STOP
        return reason

    def _has_expired(self, bar: np.ndarray) -> np.ndarray:
        """Whether an enforced plan's time is up by the close of that bar."""
        is_up = bar - self._accounts["entry_bar"] + 1 >= self._rules["time_limit"]
        return np.asarray(self._has_brackets & (self._accounts["position"] != 0) & is_up)

    def _enter(self, order: np.ndarray, price: np.ndarray, decided: np.ndarray) -> None:
        accounts = self._accounts
        (new,) = np.nonzero((accounts["position"] == 0) & (order != 0))
        if not len(new):
            return
        rules, fill, decided = self._rules[new], price[new], decided[new]
        side, width = np.sign(order[new]), decided["sigma"] * rules["root_horizon"]
        accounts["entry_bar"][new] = accounts["bar"][new]
        accounts["entry_price"][new] = fill
        level = partial(_level, rules, fill, size_of(fill, decided))
        accounts["target_price"][new] = level(side, rules["target_multiple"] * width)
        accounts["stop_price"][new] = level(-side, rules["stop_multiple"] * width)
        for field in ("basis", "costs", "best", "worst"):
            accounts[field][new] = 0

    def _fill(self, position: np.ndarray, price: np.ndarray) -> None:
        accounts = self._accounts
        units = position - accounts["position"]
        accounts["position"] = position
        accounts["basis"] += units * price
        self._charge(np.abs(units) * _unit_fee(self._rules, price))
        self._charge(np.abs(units) * self._rules["slippage"])

    def _charge(self, cost: np.ndarray) -> None:
        self._accounts["costs"] += cost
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


def _unit_fee(rules: np.ndarray, price: np.ndarray) -> np.ndarray:
    return np.asarray(rules["cost_rate"] * np.abs(price) + rules["cost_per_unit"])


def _level(
    rules: np.ndarray, fill: np.ndarray, size: np.ndarray, direction: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """That share of its size away from the fill, and at least a tick."""
    tick = rules["tick_numerator"] / rules["tick_denominator"]
    price = size * (1.0 + direction * share) + (fill - size)
    apart = direction * np.maximum(direction * price, direction * fill + tick)
    return np.where(tick == 0, price, _on_tick(rules, apart))


def _on_tick(rules: np.ndarray, price: np.ndarray) -> np.ndarray:
    numerator, denominator = rules["tick_numerator"], rules["tick_denominator"]
    ticks = np.rint(price * denominator / np.maximum(numerator, 1))
    return np.where(numerator == 0, price, ticks * numerator / denominator)
