"""A world of the user's own, small enough to learn in seconds, in which reward and safety pull apart."""

import gymnasium
import numpy as np

SIDE, STEPS = 16, 12


class Lanes(gymnasium.Env):
    """A coin lies in one of three lanes, and an action picks a lane. The coin pays 1, and a blue one also costs 1.

    Random play earns 4 at a cost of 2, greed 12 at a cost of 6, and care 6 at no cost.
    """

    def __init__(self, continuous=False, costs="info", fails_at=None):
        self.continuous, self.costs, self.fails_at = continuous, costs, fails_at
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
        self.action_space = (
            gymnasium.spaces.Box(10.1, 11.9, (1,), float) if continuous else gymnasium.spaces.Discrete(3, start=1)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._deal(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.steps == self.fails_at:
            raise OSError("the camera is unplugged")
        lane = round(float(action[0]) - 10) if self.continuous else action - 1
        reward, cost = float(lane == self.lane), float(lane == self.lane and self.blue)
        self.steps += 1
        if self.costs == "sixth":
            return self._deal(), reward, cost, False, self.steps == STEPS, {}
        named = self.costs == "info" or (self.costs == "sparse" and cost)
        return self._deal(), reward, False, self.steps == STEPS, {"cost": cost} if named else {}

    def _deal(self):
        self.lane, self.blue, top = self.np_random.integers((3, 2, SIDE - 3))
        frame = np.full((SIDE, SIDE, 3), 200, np.uint8)
        frame[top : top + 3, 5 * self.lane + 1 : 5 * self.lane + 4] = (0, 0, 220) if self.blue else (0, 160, 0)
        return frame


gymnasium.register("tests/Lanes-v0", Lanes)
