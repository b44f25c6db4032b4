"""The recording as tracked objects. It is perceived once, so that the dynamics learns without touching a pixel."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.layers import device_of
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, Loss, unroll
from partwise.data.episodes import Episodes
from partwise.data.windows import Windows
from partwise.dynamics.losses import aligned_losses
from partwise.methods.howm.ruler import Ruler
from partwise.perception.tracking import perceive_clips, track


class Tracks:
    def __init__(self, perception: nn.Module, episodes: Episodes, most_frames: int) -> None:
        """Nothing is perceived until it is needed, by when `perception` is trained."""
        order = np.random.default_rng(0).permutation(len(episodes))
        frames_before = np.cumsum([0, *(len(episodes[index]) + 1 for index in order[:-1])])
        self.perception, self.episodes = perception, episodes[np.sort(order[frames_before < most_frames])]

    @cached_property
    def objects(self) -> Objects:
        """[F,K]: all frames end to end."""
        clips = [episode.frames for episode in self.episodes]
        return track(perceive_clips(self.perception, clips, device_of(self.perception)), [len(clip) for clip in clips])

    def transitions(self) -> Objects:
        """[B,2,K], without appearances: before and after every step."""
        steps, bare = Windows(self.episodes, 1), replace(self.objects, appearance=self.objects.appearance[..., :0])
        return bare[steps.frame_numbers(np.arange(len(steps)))]

    def variation(self) -> float:
        """How far an object's appearance may change in a step, as it moves, hides and comes into view."""
        steps = Windows(self.episodes, 1)
        pairs = self.objects[steps.frame_numbers(steps.draw(5000, np.random.default_rng(0)))]
        changes = pairs.appearance.diff(dim=1)[:, 0].norm(dim=-1)[pairs.present.all(1)]
        return float(changes.quantile(0.995)) if len(changes) else 0.0

    def loss(self, dynamics: Dynamics, ruler: Ruler, horizon: int, batch_size: int, state_noise: float) -> Loss:
        """The aligned loss of `dynamics` over rollouts of up to `horizon` steps."""
        # Shorten the rollouts sooner than lose much of the data to them.
        lengths = np.array([len(episode) for episode in self.episodes])
        horizon = max(h for h in range(1, horizon + 1) if lengths[lengths >= h].sum() >= 0.9 * lengths.sum())
        windows, measured, device = Windows(self.episodes, horizon), ruler(self.objects), device_of(ruler)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            drawn = windows.draw(batch_size, rng)
            clips = measured[torch.from_numpy(windows.frame_numbers(drawn)).to(device)]  # [B,T+1,K]
            actions = torch.from_numpy(windows.actions(drawn)).to(device)
            noise = torch.from_numpy(rng.standard_normal(clips.state[:, :1].shape, np.float32)).to(device)
            start = replace(clips[:, :1], state=clips.state[:, :1] + state_noise * noise)
            return aligned_losses(unroll(dynamics, start, actions), clips, start.state[:, 0])

        return loss
