"""Slot Attention (Locatello et al., 2020): slots compete to explain tokens."""

import torch
from torch import Tensor, nn

from partwise.core.layers import mlp


class SlotAttention(nn.Module):
    """One round is `attend`, a softmax over slots, and `update`. Callers may bias the logits between the two."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.keys_and_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width, bias=False))
        self.queries = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width, bias=False))
        self.gru = nn.GRUCell(width, width)
        self.refine = nn.Sequential(nn.LayerNorm(width), mlp(width, hidden, width))

    def project(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """tokens [B,N,D] -> keys and values, each [B,N,D]."""
        return self.keys_and_values(tokens).chunk(2, dim=-1)

    def attend(self, slots: Tensor, keys: Tensor) -> Tensor:
        """slots [B,K,D] -> logits [B,K,N]."""
        return (self.queries(slots) * keys.shape[-1] ** -0.5) @ keys.mT

    def update(self, slots: Tensor, attention: Tensor, values: Tensor) -> Tensor:
        """attention [B,K,N] -> the next slots [B,K,D]."""
        slots = self.gru(weighted_mean(attention, values).flatten(0, 1), slots.flatten(0, 1)).view_as(slots)
        return slots + self.refine(slots)

    def forward(self, tokens: Tensor, slots: Tensor, rounds: int) -> tuple[Tensor, Tensor]:
        """tokens [B,N,D], starting slots [B,K,D] -> slots [B,K,D] and their attention [B,K,N]."""
        keys, values = self.project(tokens)
        for _ in range(rounds):
            attention = self.attend(slots, keys).softmax(dim=1)
            slots = self.update(slots, attention + 1e-8, values)
        return slots, attention


def weighted_mean(weights: Tensor, values: Tensor) -> Tensor:
    """weights [B,K,N], values [B,N,D] -> [B,K,D]."""
    return weights @ values / weights.sum(-1, keepdim=True).clamp(min=1e-6)


class RandomStart(nn.Module):
    """Starting slots drawn from one Gaussian, so that any number of them can be used."""

    def __init__(self, width: int, learned: bool) -> None:
        super().__init__()
        self.mean, self.log_spread = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(1, width)), requires_grad=learned) for _ in range(2)
        )

    def forward(self, noise: Tensor) -> Tensor:
        """Standard normal noise [B,K,D] -> slots [B,K,D]. Written out so that gradients reach both parameters."""
        return self.mean + self.log_spread.exp() * noise
