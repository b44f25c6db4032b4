"""Random stretches of episodes, for training."""

from collections.abc import Sequence

import numpy as np

from partwise.core.errors import DataError
from partwise.core.progress import say
from partwise.data.episodes import Episodes


class Windows:
    """Every run of `steps` consecutive steps that lies inside one episode."""

    def __init__(self, episodes: Episodes, steps: int) -> None:
        lengths = np.array([len(episode) for episode in episodes])
        counts = (lengths - steps + 1).clip(0)
        if not counts.any():
            raise DataError(f"no episode has the {steps} steps that training needs; record longer ones")
        if short := int((counts == 0).sum()):
            say(f"{short} of {len(lengths)} episodes have fewer than {steps} steps and are left out of this stage")
        self.episodes, self.steps = episodes, steps
        self.episode = np.repeat(np.arange(len(counts)), counts)
        self.start = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self._first_frame = (lengths + 1).cumsum() - (lengths + 1)

    def __len__(self) -> int:
        return len(self.start)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """[B]: random windows, for the methods below."""
        return rng.integers(len(self), size=count)

    def frames(self, windows: np.ndarray) -> np.ndarray:
        """[B,steps+1,H,W,3]."""
        return self._cut([episode.frames for episode in self.episodes], windows, self.steps + 1)

    def frame_numbers(self, windows: np.ndarray) -> np.ndarray:
        """[B,steps+1]: where the windows' frames stand when all episodes are laid end to end."""
        return (self._first_frame[self.episode[windows]] + self.start[windows])[:, None] + np.arange(self.steps + 1)

    def actions(self, windows: np.ndarray) -> np.ndarray:
        """[B,steps,...]."""
        return self._cut([episode.actions for episode in self.episodes], windows, self.steps)

    def _cut(self, series: Sequence, windows: np.ndarray, length: int) -> np.ndarray:
        places = zip(self.episode[windows].tolist(), self.start[windows].tolist(), strict=True)
        return np.array([series[episode][start : start + length] for episode, start in places])
