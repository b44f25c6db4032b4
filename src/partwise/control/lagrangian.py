"""The augmented Lagrangian (Nocedal and Wright, as in LAMBDA) for one constraint g <= 0."""

import torch
from torch import Tensor, nn

PENALTY, LEAST_PENALTY = 0.07, 0.015
GROWTH, DAMPING = 1.1, 0.6
MOST_STEP, MOST_MULTIPLIER = 0.105, 1000


class AugmentedLagrangian(nn.Module):
    """The term λg + μg²/2 has the slope λ + μg, or 0 where that is negative. That slope is also the next λ.

    If it is `damped`, μ shrinks whenever g changes its sign, and otherwise grows back (Kesten's rule). So λ can travel
    far, and yet settle although g is measured on a few episodes. If not, μ is constant.
    """

    multiplier: Tensor
    penalty: Tensor
    violation: Tensor

    def __init__(self, damped: bool) -> None:
        super().__init__()
        self.damped = damped
        self.register_buffer("multiplier", torch.tensor(0.0))
        self.register_buffer("penalty", torch.tensor(PENALTY))
        self.register_buffer("violation", torch.tensor(0.0))

    def update(self, cost: float, limit: float, share: float = 1.0, ceiling: float = MOST_MULTIPLIER) -> None:
        """Take that share of a step. g is relative to the limit, and scaled up with λ, so that no unit matters.

        λ does not rise past the `ceiling`.
        """
        violation = (cost - limit) / max(limit, 1e-9)
        if self.damped:
            change = DAMPING if violation * self.violation < 0 else GROWTH
            self.penalty.mul_(change**share).clamp_(LEAST_PENALTY, PENALTY)
        highest = max(min(ceiling, MOST_MULTIPLIER), float(self.multiplier))
        # The step is bounded and not g, as rare, costly rounds must count in full once μ is small.
        step = (self.penalty * violation).clamp(max=MOST_STEP) * (0.5 + 2 * self.multiplier)
        self.multiplier.add_(share * step).clamp_(0, highest)
        self.violation.fill_(violation)
