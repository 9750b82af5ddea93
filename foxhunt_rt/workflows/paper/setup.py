"""All that a trader is started with, and that no bar changes."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.reuse import ADJUSTABLE
from foxhunt_rt.agent.rules import venue_of
from foxhunt_rt.config import Config
from foxhunt_rt.market.conditions import Venue
from foxhunt_rt.workflows.paper.clock import Clock
from foxhunt_rt.workflows.paper.funding import Funding
from foxhunt_rt.workflows.paper.inputs import Inputs

_TRADING_SETTINGS = {*ADJUSTABLE, "positions", "horizon", "bridge", "order_flow"}


@dataclass(frozen=True, eq=False)
class Setup:
    checkpoint: Checkpoint
    config: Config
    clock: Clock
    inputs: Inputs
    funding: Funding | None

    @cached_property
    def venue(self) -> Venue:
        return venue_of(self.config, self.checkpoint.config)

    @property
    def is_sized(self) -> bool:
        return self.config.sizing == "risk"

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that bear on trading."""
        has_capital = self.is_sized or self.config.daily_loss_limit
        kept = _TRADING_SETTINGS - (set() if has_capital else {"capital"})
        funding = {"funding": "rates"} if self.funding else {}
        return self.config.model_dump(mode="json", include=kept) | funding

    @cached_property
    def digest(self) -> str:
        """Of the numbers alone, so that an agent saved again by a later release is the same."""
        agent, digest = self.checkpoint, hashlib.sha256()
        for array in (agent.weights, agent.scaler.mean, agent.scaler.scale):
            digest.update(array.tobytes())
        return f"sha256:{digest.hexdigest()}"
