"""What the tests of paper trading share."""

import json
from dataclasses import replace

import numpy as np

import foxhunt_rt
from foxhunt_rt.agent.agent import unwrap
from foxhunt_rt.ops.reference.device import ReferenceOps
from support.runs import TINY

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
