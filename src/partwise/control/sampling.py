"""Planning by sampling, for continuous actions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from partwise.control.goals import Cost, costs_of
from partwise.core.actions import ActionRange
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, unroll

Proposal = Callable[[np.random.Generator, int], np.ndarray]
"""A generator and a number N -> actions [N,A] that are worth trying first."""


@dataclass(frozen=True)
class CrossEntropyMethod:
    """Sample sequences of actions, roll them out in one batch, fit a Gaussian to the best, and sample again."""

    samples: int
    rounds: int
    elite: float
    """The share of the samples that the Gaussian is fitted to."""
    floor: float
    """Added to the Gaussian's spread, as a share of half of the actions' range."""
    horizon: int

    @torch.no_grad()
    def __call__(
        self,
        dynamics: Dynamics,
        scene: Objects,
        cost: Cost,
        actions: ActionRange,
        propose: Proposal,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, Objects, float]:
        """From scene [K]: the best actions [T,A] found, the scenes [T,K] that they lead to, and the last one's cost."""
        tried = actions.clip(propose(rng, self.samples * self.horizon)).reshape(self.samples, self.horizon, -1)
        copies, kept = scene[None, None][torch.zeros(self.samples, dtype=torch.long)], int(self.elite * self.samples)
        for round_ in range(1, self.rounds + 1):
            outcomes = unroll(dynamics, copies, torch.from_numpy(tried).to(scene.state.device))
            costs = costs_of(cost, outcomes[-1].objects).cpu().numpy()
            order = costs.argsort(kind="stable")
            if round_ < self.rounds:
                best = tried[order[: max(kept, 1)]]
                spread = best.std(0) + self.floor * np.subtract(actions.high, actions.low) / 2
                drawn = best.mean(0) + spread * rng.standard_normal((self.samples - 1, *spread.shape))
                tried = actions.clip(np.concatenate([best[:1], drawn]))
        winner = int(order[0])
        return tried[winner], Objects.stack([it.objects[winner] for it in outcomes]), float(costs[winner])
