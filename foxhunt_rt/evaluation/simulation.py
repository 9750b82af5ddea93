"""Given targets through the simulator on the host, many stretches of the window at a time.

An account soon forgets how it started. So all stretches are run at once, each from where the one
before it ended on the previous pass, until no start changes. That is the continuous path.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from foxhunt_rt.agent.market import DeviceMarket
from foxhunt_rt.config import Config
from foxhunt_rt.layout import FEATURE_DIM
from foxhunt_rt.market.bars import Bars, Floats, Mask
from foxhunt_rt.market.features import Features
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.ops.buffers import World
from foxhunt_rt.ops.memory import Memory
from foxhunt_rt.ops.records import ACCOUNT
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.ops.reference.simulator import Simulator, unit_cost

_STRETCH = 256  # bars
_BARS_AT_ONCE = 1 << 19  # over all candidates; each takes 160 bytes
_BYTES = np.dtype(f"V{ACCOUNT.itemsize}")  # which NumPy copies whole, and not field by field
_UNSCALED = Scaler(np.zeros(FEATURE_DIM, np.float32), np.ones(FEATURE_DIM, np.float32))

# Only the state reads these. They fade and never vanish, so they are settled to within a tolerance.
_RUNNING = ("mean_reward", "drawdown", "turnover")
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Fills:
    """For each bar. Amounts are in price points."""

    accounts: np.ndarray  # at its close, before deciding
    pnl: Floats  # net
    costs: Floats
    traded: Floats  # the value bought and sold


class _Metered(Simulator):
    def __init__(self, world: World, accounts: np.ndarray) -> None:
        super().__init__(world, accounts, None)
        self.costs, self.traded = np.zeros((2, len(accounts)))

    def _fill(self, position: np.ndarray, price: np.ndarray) -> None:
        units = np.abs(position - self._accounts["position"])
        self.costs += units * unit_cost(self._rules, price)
        self.traded += units * np.abs(price)
        super()._fill(position, price)


class Simulation:
    """One window under one config. It runs on the host, whatever device an agent ran on."""

    def __init__(self, bars: Bars, features: Features, window: range, config: Config) -> None:
        ops, rows = ReferenceOps(), slice(window.start, window.stop)
        self.window, self.config, self.bars = window, config, bars[rows]
        market = DeviceMarket(ops, self.bars, Features(features.values[rows], features.sigma[rows]))
        self.world = market.world(Memory(ops), config, lambda: _UNSCALED)
        self.outcomes, self.outcome_bars = market.outcomes(config)

    def run(self, targets: Floats) -> Fills:
        """`targets` has the position decided at each close."""
        accounts, (pnl, costs, traded) = self._walk(targets[None], _RUNNING)
        return Fills(accounts[0], pnl[0], costs[0], traded[0])

    def total_rewards(self, candidates: Iterable[Floats]) -> list[float]:
        """What each series of targets earns, net, in sigmas. They run side by side."""
        moves = (self.bars.close * self.world.bars["sigma"])[:-1]
        waiting, totals = iter(candidates), []
        while some := list(islice(waiting, max(_BARS_AT_ONCE // len(self.bars), 1))):
            _, (pnl, _, _) = self._walk(np.array(some), running=())
            totals += (pnl[:, 1:] / moves).sum(axis=1).tolist()
        return totals

    def _walk(self, targets: Floats, running: Sequence[str]) -> tuple[np.ndarray, Floats]:
        """The accounts, and the PnL, costs and value traded, of each row and bar of `targets`."""
        path, amounts = np.zeros(targets.shape, ACCOUNT), np.zeros((3, *targets.shape))
        cuts = [self._cuts(row) for row in targets]
        rows = np.arange(len(cuts)).repeat(list(map(len, cuts)))
        stops = np.concatenate([[*each[1:], len(self.bars) - 1] for each in cuts])
        starts = np.zeros(len(rows), ACCOUNT)
        starts["bar"] = np.concatenate(cuts)

        stale, brackets, may_rejoin = np.ones(len(starts), np.bool_), self.config.brackets, False
        while stale.any():
            accounts, row, until = starts[stale], rows[stale], stops[stale]
            while len(accounts):
                simulator = _Metered(self.world, accounts)
                simulator.step(targets[row, accounts["bar"]])
                here, going = (row, accounts["bar"]), accounts["bar"] < until
                if may_rejoin:
                    going &= _differ(accounts, path[here], brackets, running)
                path.view(_BYTES)[here] = accounts.view(_BYTES)
                amounts[:, *here] = simulator.pnl, simulator.costs, simulator.traded
                if not going.all():
                    accounts, row, until = accounts.compress(going), row[going], until[going]
            # From where it meets its path of the previous pass, a stretch earns what it did then.
            reached, may_rejoin = path[rows, starts["bar"]], not running
            stale = _differ(starts, reached, brackets, running)
            starts[stale] = reached[stale]

        closing = _Metered(self.world, path[:, -1].copy())
        closing.finish()
        amounts[:, :, -1] += closing.pnl, closing.costs, closing.traded
        return path, amounts

    def _cuts(self, targets: Floats) -> Sequence[int]:
        """Where the stretches start, which bears on speed alone."""
        if self.config.brackets:
            return _between_trades(targets, self.outcome_bars)
        return range(0, len(targets) - 1, _STRETCH)


def _between_trades(targets: Floats, ends: np.ndarray) -> list[int]:
    """Closes, a stretch or more apart, at which an account should be flat or about to turn.

    One that stays on a side and only times out never forgets when it first entered. Cut anywhere
    else, it would take as many passes as there are stretches.
    """
    sides, bars = np.sign(targets[:-1]), np.arange(len(targets) - 1)
    turns = np.append(np.flatnonzero(np.diff(sides)) + 1, len(bars))
    exits = np.where(sides == 0, bars + 1, ends[bars + 1, (sides > 0).astype(np.intp)])
    following = np.minimum(exits, turns[turns.searchsorted(bars, "right")])
    cuts, bar = [0], 0
    while (bar := following.item(bar)) < len(bars):
        if bar - cuts[-1] >= _STRETCH:
            cuts.append(bar)
    return cuts


def _differ(one: np.ndarray, other: np.ndarray, brackets: bool, running: Sequence[str]) -> Mask:
    differ = one["position"] != other["position"]
    if brackets:
        differ |= (one["position"] != 0) & (one["entry_bar"] != other["entry_bar"])
    for field in running:
        differ |= np.abs(one[field] - other[field]) > _TOLERANCE
    return np.asarray(differ)
