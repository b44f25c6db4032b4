"""What a transformer foresees of one step, as distributions that can be scored and drawn from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from partwise.core.layers import choose, uniform_like
from partwise.core.matching import assign

MODES, LEAST_SPREAD = 4, 0.02
RARE_COST, RARE_END = -3, -5
"""The logits that an untrained network gives."""

REWARD_BINS, FINEST_REWARD = 23, 0.005
"""Rewards are scaled to at most 1. The bins lie ever further apart from 0, as a bonus may dwarf the other rewards."""

_MAGNITUDES = np.geomspace(FINEST_REWARD, 1, REWARD_BINS // 2)
BINS = torch.tensor(np.r_[-_MAGNITUDES[::-1], 0, _MAGNITUDES], dtype=torch.float32)


class NextSlots(NamedTuple):
    """For each slot, whether it will hold something, and a mixture of Laplace distributions over its latent.

    A mixture, because what comes into view may be of any kind and at either edge.
    """

    presence: Tensor  # [...,K], a logit
    weights: Tensor  # [...,K,MODES], logarithms
    centres: Tensor  # [...,K,MODES,D]
    raw_spreads: Tensor

    @staticmethod
    def size(latent_size: int) -> int:
        return 1 + MODES * (1 + 2 * latent_size)

    @staticmethod
    def of(outputs: Tensor, slots: Tensor) -> NextSlots:
        """A network's outputs [...,K,size] for slots [...,K,1+D], each of which is a presence and a latent."""
        size = slots.shape[-1] - 1
        weights, changes, spreads = outputs[..., 1:].unflatten(-1, (MODES, -1)).split([1, size, size], -1)
        return NextSlots(outputs[..., 0], weights[..., 0].log_softmax(-1), slots[..., None, 1:] + changes, spreads)

    def draw(self, rng: torch.Generator | None) -> Tensor:
        """Slots [...,K,1+D] at the centre of a drawn mode. Its spread is mostly perception's, and would add up."""
        return self._slots(uniform_like(self.presence, rng) < self.presence.sigmoid(), choose(self.weights, rng))

    def likeliest(self) -> Tensor:
        return self._slots(self.presence > 0, self.weights.argmax(-1))

    def surprise(self, slots: Tensor) -> Tensor:
        """[...]: nats for slots [...,K,1+D] in any order. Each is put down to the forecast that suits it best."""
        spreads = functional.softplus(self.raw_spreads) + LEAST_SPREAD
        peaks = self.weights - (2 * spreads).log().sum(-1)
        slots = slots.take_along_dim(self._order(slots, spreads, peaks)[..., None], -2)
        density = (peaks - ((slots[..., None, 1:] - self.centres).abs() / spreads).sum(-1)).logsumexp(-1)
        return (functional.softplus(self.presence) - slots[..., 0] * (self.presence + density)).sum(-1)

    @torch.no_grad()
    def _order(self, slots: Tensor, spreads: Tensor, peaks: Tensor) -> Tensor:
        """[...,K]: each forecast's slot. Squared distances stand in for absolute ones, as one product gives all."""
        latents, precisions, every = slots[..., 1:], spreads**-2, np.ones(self.presence.shape, bool)
        terms = torch.cat([precisions, -2 * precisions * self.centres], -1).flatten(-3, -2)
        squares = (terms @ torch.cat([latents.square(), latents], -1).mT).unflatten(-2, (-1, MODES))
        squares = (squares + (precisions * self.centres.square()).sum(-1, keepdim=True)).relu()
        density = (peaks[..., None] - (0.6 * latents.shape[-1] * squares).sqrt()).amax(-2)
        costs = -slots[..., None, :, 0] * (self.presence[..., None] + density)
        return torch.from_numpy(assign(costs.nan_to_num().cpu().numpy(), every, every)).to(slots.device)

    def _slots(self, present: Tensor, mode: Tensor) -> Tensor:
        latents = self.centres.take_along_dim(mode[..., None, None], -2)[..., 0, :]
        return functional.pad(latents, (1, 0), value=1) * present[..., None]


class NextSignals(NamedTuple):
    """Logits [...] of the step's cost as a share of the greatest and of its ending the episode; and over BINS."""

    cost_logit: Tensor
    end_logit: Tensor
    reward_logits: Tensor

    @staticmethod
    def of(outputs: Tensor) -> NextSignals:
        return NextSignals(outputs[..., 0] + RARE_COST, outputs[..., 1] + RARE_END, outputs[..., 2:])

    def expected(self) -> Tensor:
        """[...,3]: the reward, the cost and the chance that the episode ends."""
        reward = self.reward_logits.softmax(-1) @ BINS.to(self.cost_logit.device)
        return torch.stack([reward, self.cost_logit.sigmoid(), self.end_logit.sigmoid()], -1)

    def surprise(self, signals: Tensor) -> dict[str, Tensor]:
        """Nats [...] for signals [...,3]. A reward is shared between its two bins so as to keep its mean."""
        (reward, cost, ended), bins = signals.unbind(-1), BINS.to(signals.device)
        below = (torch.bucketize(reward.contiguous(), bins) - 1).clamp(0, REWARD_BINS - 2)
        upper = (reward - bins[below]) / (bins[below + 1] - bins[below])
        chances = self.reward_logits.log_softmax(-1).gather(-1, torch.stack([below, below + 1], -1))
        return {
            "reward": -chances[..., 0].lerp(chances[..., 1], upper),
            "cost": functional.binary_cross_entropy_with_logits(self.cost_logit, cost.relu(), reduction="none"),
            "discount": functional.binary_cross_entropy_with_logits(self.end_logit, ended, reduction="none"),
        }
