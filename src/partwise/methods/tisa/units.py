"""Between the world's units and the networks'."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.objects import Objects

MOST_DEVIATIONS, LEAST_DEVIATION = 8.0, 0.02


class Units(nn.Module):
    mean: Tensor
    deviation: Tensor
    greatest: Tensor
    """[3]: the largest reward and cost of a decision so far, and 1."""
    repeat: Tensor
    """The steps for which a decision is held; 0 until the units are fitted."""
    episode_length: Tensor
    """In decisions, lately."""
    rounds: Tensor
    """Of practice, so far."""

    def __init__(self, slots: int, state_size: int, appearance_size: int) -> None:
        super().__init__()
        self.slot_count, self.sizes = slots, [1, state_size, appearance_size]
        self.register_buffer("mean", torch.zeros(state_size + appearance_size))
        self.register_buffer("deviation", torch.ones(state_size + appearance_size))
        self.register_buffer("greatest", torch.tensor([0.0, 0.0, 1.0]))
        self.register_buffer("repeat", torch.tensor(0))
        self.register_buffer("episode_length", torch.tensor(1.0))
        self.register_buffer("rounds", torch.tensor(0))

    @property
    def scale(self) -> Tensor:
        """[3]: what signals are divided by."""
        return torch.where(self.greatest > 0, self.greatest, 1)

    def fit(self, scenes: Objects) -> None:
        if len(latents := torch.cat([scenes.state, scenes.appearance], -1)[scenes.present]) > 1:
            self.mean.copy_(latents.mean(0))
            self.deviation.copy_(latents.std(0).clamp(min=LEAST_DEVIATION))

    def notice(self, signals: Tensor) -> None:
        """signals [T,3]."""
        self.greatest.copy_(torch.cat([signals.abs(), self.greatest[None]]).amax(0))

    def slots(self, scenes: Objects) -> Tensor:
        """scenes [...,J] -> [...,K,1+D]. Perception puts the slots that matter most first."""
        scenes = scenes.pad(self.slot_count)
        latents = (torch.cat([scenes.state, scenes.appearance], -1) - self.mean) / self.deviation
        slots = functional.pad(bounded(latents), (1, 0), value=1) * scenes.present[..., None]
        return slots[..., : self.slot_count, :]

    def objects(self, slots: Tensor, frame_size: tuple[int, int]) -> Objects:
        latents = (slots[..., 1:] * self.deviation + self.mean) * slots[..., :1]
        state, appearance = latents.split(self.sizes[1:], -1)
        return Objects((state[..., :2] * max(frame_size) - 0.5) * slots[..., :1], slots[..., 0] > 0, appearance, state)


def bounded(latents: Tensor) -> Tensor:
    return latents.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
