"""A Gymnasium environment of one's own. `python -m prl.run jobs/examples/windy-corridor.toml`"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class WindyCorridor(gymnasium.Env):
    """Walk from the left end to the right, against gusts. Each step costs 1."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)  # left, right

    def __init__(self, wind: float = 0.02, stride: float = 0.05) -> None:
        self.wind, self.stride = wind, stride
        self.place = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        # All chance must come from self.np_random, which this seeds.
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0, 0.2)
        return np.float32([self.place]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        gust = self.np_random.uniform(0, 2 * self.wind)
        self.place = min(1.0, max(0.0, self.place + (2 * action - 1) * self.stride - gust))
        return np.float32([self.place]), -1.0, self.place == 1, False, {}
