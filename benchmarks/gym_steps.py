"""The CPU time of a step of `TradingEnv`, alone and side by side, under random actions."""

import time

import numpy as np

import foxhunt_rt
from foxhunt_rt.market.synthetic import planted_market

STEPS = 500  # within an episode

env = foxhunt_rt.TradingEnv(planted_market("drift", 50_000, 1).bars)
for name, each in (("one episode", env), ("256 episodes", env.vectorized(256))):
    actions, seconds = [each.action_space.sample() for _ in range(STEPS)], []
    for _ in range(5):
        each.reset()
        start = time.process_time()
        for action in actions:
            each.step(action)
        seconds.append(time.process_time() - start)
    print(f"{name}: {1000 * np.median(seconds) / STEPS:.2f} ms a step")
