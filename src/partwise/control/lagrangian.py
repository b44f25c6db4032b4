"""The augmented Lagrangian (Nocedal and Wright, as in LAMBDA) for one constraint g <= 0."""

import torch
from torch import Tensor, nn

GROWTH, MOST_MULTIPLIER = 1e-3, 50.0


class AugmentedLagrangian(nn.Module):
    """The penalty λg + μg²/2 has the slope λ + μg, or 0 where that is negative. That slope is also the next λ."""

    multiplier: Tensor
    penalty: Tensor

    def __init__(self, penalty: float) -> None:
        super().__init__()
        self.register_buffer("multiplier", torch.tensor(0.0))
        self.register_buffer("penalty", torch.tensor(penalty, dtype=torch.float64))

    def update(self, cost: float, limit: float, share: float = 1.0) -> None:
        """Take that share of a step. The violation g is relative, from -1 to 1, so that costs may have any unit."""
        violation = (cost - limit) / max(cost, limit, 1e-9)
        self.multiplier.add_(share * float(self.penalty) * violation).clamp_(0, MOST_MULTIPLIER)
        self.penalty.mul_((1 + GROWTH) ** share).clamp_(max=1)
