"""Goals in hindsight: whatever a recording went on to show may be taken as what was wanted."""

import numpy as np

from partwise.data.episodes import Episodes
from partwise.data.windows import Windows


class Hindsight:
    def __init__(self, episodes: Episodes, horizon: int) -> None:
        """A step's goal is one of the `horizon` frames that follow it."""
        self.steps, self.horizon = Windows(episodes, 1), horizon
        self.frames = [frame for episode in episodes for frame in episode.frames]
        self.actions = np.concatenate(episodes.vector_actions())
        self.left = np.array([len(episode) for episode in episodes])[self.steps.episode] - self.steps.start

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The frames before a step, after it and of its goal [3,B,H,W,3], and its action [B,A]."""
        drawn = self.steps.draw(count, rng)
        before, after = self.steps.frame_numbers(drawn).T
        goal = after + rng.integers(np.minimum(self.left[drawn], self.horizon))
        return np.array([[self.frames[number] for number in it] for it in (before, after, goal)]), self.actions[drawn]
