"""Stable-Baselines3's DQN and PPO, trained on a `TradingEnv` as our agent is on its own."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, EveryNTimesteps
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from foxhunt_rt import TradingEnv
from foxhunt_rt.agent.weights import _DECISIVE, _SELECTED_GATE

ENVS, EPOCHS = 256, 6
STEPS = EPOCHS * 8 * 64 * ENVS  # those of our default agent
VALIDATION_EPISODES = 256

Policy = Callable[[np.ndarray], np.ndarray]


class Decisive(BaseFeaturesExtractor):
    """The slots that a forecast's reward depends on, as our agent's first gate lets them in."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, len(_DECISIVE))

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return _SELECTED_GATE * states[:, _DECISIVE]


def settings_of(algorithm: str, reward: str) -> dict[str, Any]:
    """Those that did best on the validation bars of `drift` with seed 101, of the few tried."""
    is_told = reward == "forecast"
    if algorithm == "ppo":
        rate, own = 1e-3, {"n_steps": 32, "batch_size": 1024, "n_epochs": 4 if is_told else 2}
    else:
        rate, own = 1e-3 if is_told else 2e-4, {"batch_size": 256, "train_freq": 1}
        own |= {"buffer_size": STEPS // 4, "learning_starts": 16 * ENVS}
        own |= {"target_update_interval": 10 * ENVS}
    network = {"features_extractor_class": Decisive} if is_told else {}
    return own | {"learning_rate": LinearSchedule(rate, 0, 1), "policy_kwargs": network}


class Vectorized(VecEnv):
    """`TradingEnv.vectorized` behind Stable-Baselines3's own interface, which resets at once."""

    def __init__(self, env: TradingEnv, num_envs: int) -> None:
        self._envs = env.vectorized(num_envs)
        super().__init__(num_envs, env.observation_space, env.action_space)

    def reset(self) -> np.ndarray:
        states, _ = self._envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        return states

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        states, rewards, _, truncated, _ = self._envs.step(self._actions)
        if not truncated.any():
            return states, rewards, truncated, [{}] * self.num_envs
        infos = [{"terminal_observation": each, "TimeLimit.truncated": True} for each in states]
        return self.reset(), rewards, truncated, infos

    def get_attr(self, name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, name)] * self.num_envs

    def env_is_wrapped(self, wrapper: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self._envs.close()

    set_attr = env_method = None  # which learning does not call


class KeepBest(BaseCallback):
    """Every epoch meets the same validation episodes."""

    def __init__(self, env: TradingEnv) -> None:
        super().__init__()
        self._envs = env.validation().vectorized(VALIDATION_EPISODES)
        self.epochs: list[tuple[float, Policy]] = []

    def _on_step(self) -> bool:
        network = deepcopy(self.model.policy)

        def policy(states: np.ndarray) -> np.ndarray:
            with torch.inference_mode():
                return network._predict(torch.from_numpy(states), deterministic=True).numpy()

        (states, _), total, truncated = self._envs.reset(seed=0), 0.0, [False]
        while not truncated[0]:
            states, rewards, _, truncated, _ = self._envs.step(policy(states))
            total += rewards.sum()
        self.epochs.append((total, policy))
        return True


def learned(algorithm: str, env: TradingEnv, seed: int) -> Policy:
    torch.set_num_threads(1)
    gamma, envs = env.config.gamma, Vectorized(env, ENVS)
    if algorithm == "ppo":  # whose value loss shares a gradient norm with its policy's
        envs = VecNormalize(envs, norm_obs=False, gamma=gamma)
    model = {"dqn": DQN, "ppo": PPO}[algorithm](
        "MlpPolicy",
        envs,
        gamma=gamma,
        seed=seed,
        device="cpu",
        **settings_of(algorithm, env.config.reward),
    )
    best = KeepBest(env)
    model.learn(STEPS, EveryNTimesteps(STEPS // EPOCHS, best), log_interval=None)
    return max(best.epochs, key=lambda epoch: epoch[0])[1]
