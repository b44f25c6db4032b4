"""A policy that gives a mixture of Gaussians over actions."""

import math

import numpy as np
from torch import Tensor, nn

from partwise.core.layers import mlp


class MixturePolicy(nn.Module):
    """With one mode this is regression. With more, it need not average moves of different objects into a miss."""

    def __init__(self, width: int, action_size: int, modes: int) -> None:
        super().__init__()
        self.modes, self.layers = modes, mlp(width, width, modes * (1 + 2 * action_size))

    def log_likelihood(self, features: Tensor, actions: Tensor) -> Tensor:
        """features [B,W], actions [B,A] -> [B]."""
        weights, means, log_spreads = self._mixture(features)
        each = -0.5 * ((actions[:, None] - means) / log_spreads.exp()).square() - log_spreads - 0.5 * math.log(math.tau)
        return (weights + each.sum(-1)).logsumexp(-1)

    def draw(self, features: Tensor, rng: np.random.Generator) -> np.ndarray:
        """features [W] -> [A]: near the middle of a random mode. The noise gets it out of repeating a miss."""
        weights, means, log_spreads = (it[0].cpu().numpy() for it in self._mixture(features[None]))
        mode = np.argmax(weights + rng.gumbel(size=self.modes))
        return rng.normal(means[mode], 0.3 * np.exp(log_spreads[mode]))

    def _mixture(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.layers(features).unflatten(-1, (self.modes, -1))
        means, spreads = outputs[..., 1:].chunk(2, dim=-1)
        return outputs[..., 0].log_softmax(-1), means, 2 * spreads.tanh() - 2
