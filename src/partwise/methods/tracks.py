"""The recording as tracked objects. It is perceived once, so that later stages learn without touching a pixel."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from partwise.core.objects import Objects
from partwise.data.episodes import Episodes
from partwise.data.windows import Windows
from partwise.perception.tracking import perceive_clips, track


class Tracks:
    def __init__(
        self, perceive: Callable[[Tensor], Objects], episodes: Episodes, most_frames: int, device: torch.device
    ) -> None:
        """Nothing is perceived until it is needed, by when the perception is trained."""
        order = np.random.default_rng(0).permutation(len(episodes))
        frames_before = np.cumsum([0, *(len(episodes[index]) + 1 for index in order[:-1])])
        self.perceive, self.device = perceive, device
        self.episodes = episodes[np.sort(order[frames_before < most_frames])]

    @cached_property
    def objects(self) -> Objects:
        """[F,K]: all frames end to end."""
        clips = [episode.frames for episode in self.episodes]
        return track(perceive_clips(self.perceive, clips, self.device), [len(clip) for clip in clips])

    @cached_property
    def steps(self) -> Windows:
        return Windows(self.episodes, 1)

    @cached_property
    def step_frames(self) -> np.ndarray:
        """[N,2]: the frames before and after every step."""
        return self.steps.frame_numbers(np.arange(len(self.steps)))
