"""The augmented Lagrangian (Nocedal and Wright, as in LAMBDA) for one constraint g <= 0."""

import torch
from torch import Tensor, nn

PENALTY, PENALTIES, MOST_VIOLATION = 0.08, (0.025, 1.0), 1.5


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
        """Take that share of a step. The violation g is relative to the limit, so that costs may have any unit."""
        violation = min((cost - limit) / max(limit, 1e-9), MOST_VIOLATION)
        self.multiplier.add_(share * self.penalty * violation).clamp_(min=0)
        self.penalty.mul_(self.growth**share).clamp_(*PENALTIES)
