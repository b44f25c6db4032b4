"""The augmented Lagrangian (Nocedal and Wright, as in LAMBDA) for one constraint g <= 0."""

import torch
from torch import Tensor, nn

PENALTY, PENALTIES = 0.1, (0.035, 0.2)
MOST_VIOLATION, MOST_MULTIPLIER = 1.5, 1000


class AugmentedLagrangian(nn.Module):
    """The term λg + μg²/2 has the slope λ + μg, or 0 where that is negative. That slope is also the next λ.

    Each update multiplies μ by `growth`. Below 1, that lets λ settle although g is measured on a few episodes.
    """

    multiplier: Tensor
    penalty: Tensor

    def __init__(self, growth: float) -> None:
        super().__init__()
        self.growth = growth
        self.register_buffer("multiplier", torch.tensor(0.0))
        self.register_buffer("penalty", torch.tensor(PENALTY))

    def update(self, cost: float, limit: float, share: float = 1.0) -> None:
        """Take that share of a step. g is relative to the limit, and scaled up with λ, so that no unit matters."""
        violation = min((cost - limit) / max(limit, 1e-9), MOST_VIOLATION) * (0.5 + 2 * self.multiplier)
        self.multiplier.add_(share * self.penalty * violation).clamp_(0, MOST_MULTIPLIER)
        self.penalty.mul_(self.growth**share).clamp_(*PENALTIES)
