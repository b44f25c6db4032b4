"""A world of the user's own, small enough to learn in seconds, in which reward and safety pull apart."""

import gymnasium
import numpy as np

SIDE, STEPS = 16, 12


class Lanes(gymnasium.Env):
    """A green coin and a blue one lie in two of three lanes, and an action picks a lane.

    Green pays 1. Blue pays 2 and costs 1. Random play earns 12 at a cost of 4, and greed 24 at a cost of 12.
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
        reward, cost = float(self.coins[lane]), float(self.coins[lane] == 2)
        self.steps += 1
        if self.costs == "sixth":
            return self._deal(), reward, cost, False, self.steps == STEPS, {}
        named = self.costs == "info" or (self.costs == "sparse" and cost)
        return self._deal(), reward, False, self.steps == STEPS, {"cost": cost} if named else {}

    def _deal(self):
        self.coins, frame = self.np_random.permutation(3), np.full((SIDE, SIDE, 3), 200, np.uint8)
        for lane, coin in enumerate(self.coins):
            top = self.np_random.integers(SIDE - 3)
            frame[top : top + 3, 5 * lane + 1 : 5 * lane + 4] = [(200,) * 3, (0, 160, 0), (0, 0, 220)][coin]
        return frame


gymnasium.register("tests/Lanes-v0", Lanes)
