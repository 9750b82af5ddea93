"""An exported agent's decisions, made as docs/export.md tells. It imports nothing of ours."""

import json

import numpy as np
import pandas as pd

KEEP = 63 / 64


def decisions(session, symbol, features, bars, fills, trades):
    """For one instrument. `features` and `bars` start with its history, and `fills` with the
    first decision."""
    told = json.loads(session.get_modelmeta().custom_metadata_map["foxhunt_rt"])
    market = scaled(told, features, bars)
    shown, chances = forecast_of(told["forecast"], market, features)
    config = told["config"] | told["config"]["instruments"].get(symbol, {})
    account, bridge, made = Account(config), 0.5, []
    for fill in fills.itertuples():
        row = bars["time"].searchsorted(fill.time)
        slots = account.after(fill, bars.iloc[row - 1], bars.iloc[row], trades)
        state = np.float32([*market[row], *slots, bridge, *shown[row], 0, 0, 0])
        (q,), (p_up,) = session.run(["q", "p_up"], {"states": state[None]})
        bridge = {"p_up": p_up, "forecast": chances[row], None: 0.5}[told["bridge"]]
        by_position = {f"q_{action}": value for action, value in enumerate(q)}
        p_up = bridge if told["bridge"] else p_up
        made.append({"target": told["positions"][q.argmax()], "p_up": p_up, **by_position})
    return pd.DataFrame(made)


def scaled(told, features, bars):
    values = features.astype(float)
    for signal in told["signals"]:
        values[:, signal["slot"]] = bars[signal["name"]] - signal["origin"]
    return np.nan_to_num((values - told["scaler"]["mean"]) / told["scaler"]["scale"]).clip(-5, 5)


def forecast_of(forecast, market, features):
    """Slots 122..125, and the forecast's own p_up."""
    bars = len(market)
    if not forecast:
        return np.zeros((bars, 3)), np.full(bars, 0.5)
    day, week = (np.arctan2(*features[:, [at, at + 1]].T) / (2 * np.pi) + 1e-6 for at in (36, 38))
    inputs = np.column_stack([market, np.ones(bars), 24 * (day % 1) - 12, (7 * week + 3) % 7])
    expected = pd.Series(np.zeros(bars))
    for term in forecast["terms"]:
        gate, low, high = inputs[:, term["gate"]], term["low"], term["high"]
        is_open = (low <= gate) & (gate < high) if low <= high else (low <= gate) | (gate < high)
        values = np.append(0, inputs[:, term["first"]] * inputs[:, term["second"]] * is_open)
        means = pd.Series(values).ewm(span=term["span"], adjust=False).mean()
        expected += term["weight"] * means.to_numpy()[1:]
    means = np.column_stack([expected.ewm(span=span).mean() for span in (1, 8, 64)])
    shown = np.arcsinh(means / forecast["unit"]) * forecast["is_shown"]
    return shown, (1 + np.tanh(forecast["odds"] * expected.to_numpy())) / 2


class Account:
    """Slots 104..121, as docs/reference/state.md has them."""

    def __init__(self, config):
        self.config = config
        self.position = self.age = self.basis = self.best = self.worst = self.target = self.stop = 0
        self.last_trade = self.mean_reward = self.drawdown = self.turnover = 0

    def after(self, fill, previous, bar, trades):
        if fill.position:
            if (trades["entry_time"] == bar.time).any():
                self.enter(np.sign(fill.position), bar.open, previous.sigma)
            held = self.position if self.age else 0
            self.basis += (fill.position - held) * bar.open
            self.age += 1
        closed = trades["pnl"][trades["exit_time"] == bar.time]
        self.last_trade = KEEP * (closed.iloc[-1] if len(closed) else self.last_trade)
        reward = fill.pnl / previous.close / previous.sigma
        has_turned = np.sign(fill.position) != np.sign(self.position)
        self.mean_reward = KEEP * self.mean_reward + reward / 64
        self.turnover = KEEP * self.turnover + has_turned / 64
        self.drawdown = max(KEEP * self.drawdown - reward, 0)
        self.position = fill.position
        return self.slots(bar, reward)

    def enter(self, side, price, sigma):
        config, tick = self.config, self.config["tick_size"]
        move = price * sigma * config["horizon"] ** 0.5

        def level(distance):
            away = price + np.copysign(max(abs(distance), tick), distance)
            return round(away / tick) * tick if tick else away

        self.target = level(side * config["target_multiple"] * move)
        self.stop = level(-side * config["stop_multiple"] * move)
        self.age = self.basis = self.best = self.worst = 0

    def slots(self, bar, reward):
        config, close, side = self.config, bar.close, np.sign(self.position)
        largest, root = max(map(abs, config["positions"])), config["horizon"] ** 0.5
        move, is_open = close * bar.sigma * root, abs(side)
        target, stop = config["target_multiple"], config["stop_multiple"]
        gross, age = self.position * close - self.basis, self.age * is_open
        self.best, self.worst = max(self.best, gross), min(self.worst, gross)
        cost = close * config["cost_bps"] / 10_000 + config["cost_per_unit"]
        cost += config["slippage_ticks"] * config["tick_size"]
        return [
            self.position / largest,
            is_open,
            is_open * np.tanh(gross / (largest * move)),
            age / (age + 32),
            is_open * np.tanh(self.best / (largest * move)),
            is_open * np.tanh(self.worst / (largest * move)),
            np.tanh(self.drawdown / (largest * root)),
            np.tanh(reward / (2 * largest)),
            self.turnover,
            np.tanh(self.last_trade / (largest * move)),
            side,
            np.tanh(side * (self.target - close) / (2 * move * target)),
            np.tanh(side * (close - self.stop) / (2 * move * stop)),
            is_open * max(1 - age / (config["time_limit"] or config["horizon"]), 0),
            np.tanh(side * (self.target - self.stop) / (2 * move * (target + stop))),
            np.tanh(cost / (close * bar.sigma)),
            np.tanh(8 * self.mean_reward / largest),
        ]
