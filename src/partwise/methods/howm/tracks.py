"""What HOWM learns from the tracked recording."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, Loss, unroll
from partwise.data.windows import Windows
from partwise.dynamics.losses import aligned_losses
from partwise.methods.howm.ruler import Ruler
from partwise.methods.tracks import Tracks


def transitions(tracks: Tracks) -> Objects:
    """[B,2,K], without appearances: before and after every step."""
    return replace(tracks.objects, appearance=tracks.objects.appearance[..., :0])[tracks.step_frames]


def variation(tracks: Tracks) -> float:
    """How far an object's appearance may change in a step, as it moves, hides and comes into view."""
    pairs = tracks.objects[tracks.step_frames[tracks.steps.draw(5000, np.random.default_rng(0))]]
    changes = pairs.appearance.diff(dim=1)[:, 0].norm(dim=-1)[pairs.present.all(1)]
    return float(changes.quantile(0.995)) if len(changes) else 0.0


def rollout_loss(
    tracks: Tracks, dynamics: Dynamics, ruler: Ruler, horizon: int, batch_size: int, state_noise: float
) -> Loss:
    """The aligned loss of `dynamics` over rollouts of up to `horizon` steps."""
    # Shorten the rollouts sooner than lose much of the data to them.
    lengths = np.array([len(episode) for episode in tracks.episodes])
    horizon = max(h for h in range(1, horizon + 1) if lengths[lengths >= h].sum() >= 0.9 * lengths.sum())
    windows, measured, device = Windows(tracks.episodes, horizon), ruler(tracks.objects), tracks.device

    def loss(rng: np.random.Generator) -> dict[str, Tensor]:
        drawn = windows.draw(batch_size, rng)
        clips = measured[torch.from_numpy(windows.frame_numbers(drawn)).to(device)]  # [B,T+1,K]
        actions = torch.from_numpy(windows.actions(drawn)).to(device)
        noise = torch.from_numpy(rng.standard_normal(clips.state[:, :1].shape, np.float32)).to(device)
        start = replace(clips[:, :1], state=clips.state[:, :1] + state_noise * noise)
        return aligned_losses(unroll(dynamics, start, actions), clips, start.state[:, 0])

    return loss
