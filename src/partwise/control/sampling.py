"""Planning by sampling, for continuous actions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from partwise.control.goals import Cost, costs_of
from partwise.core.actions import ActionRange
from partwise.core.errors import SettingsError
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, unroll

Proposal = Callable[[np.random.Generator, int], np.ndarray]
"""A generator and a number N -> actions [N,A] that are worth trying first."""


@dataclass(frozen=True)
class SearchSpace:
    propose: Proposal
    clip: Callable[[np.ndarray], np.ndarray]
    """Actions [...,A] -> the nearest that exist, float32."""
    scale: np.ndarray
    """[A]: a large change in each number."""
    allows: Callable[[np.ndarray], np.ndarray] = lambda actions: np.ones(len(actions), bool)
    """Actions [N,A] -> [N] bool: whether each may be the next one."""

    @staticmethod
    def within(actions: ActionRange, propose: Proposal) -> SearchSpace:
        return SearchSpace(propose, actions.clip, np.subtract(actions.high, actions.low) / 2)


@dataclass(frozen=True)
class CrossEntropyMethod:
    """Sample sequences of actions, roll them out in one batch, fit Gaussians to the best, and sample again."""

    samples: int
    rounds: int
    elite: float
    """The share of the samples that the Gaussians are fitted to."""
    floor: float
    """Added to their spread, as a share of the search space's scale."""
    horizon: int
    mixture: bool = False
    """One narrow Gaussian around each of the best, in place of one for all: those may address different objects."""

    def __post_init__(self) -> None:
        if self.elite > 1:
            raise SettingsError(f"elite is a share of the samples, so at most 1, not {self.elite}")

    @torch.no_grad()
    def __call__(
        self, dynamics: Dynamics, scene: Objects, cost: Cost, space: SearchSpace, rng: np.random.Generator
    ) -> tuple[np.ndarray, Objects, float]:
        """From scene [K]: the best actions [T,A] found, the scenes [T,K] that they lead to, and the last one's cost."""
        tried = space.clip(space.propose(rng, self.samples * self.horizon)).reshape(self.samples, self.horizon, -1)
        copies = scene.map(lambda field: field.expand(self.samples, 1, *field.shape))
        for round_ in range(1, self.rounds + 1):
            outcomes = unroll(dynamics, copies, torch.from_numpy(tried).to(scene.state.device))
            costs = costs_of(cost, outcomes[-1].objects).cpu().numpy()
            order = np.lexsort((costs, ~space.allows(tried[:, 0])))
            if round_ < self.rounds:
                best = tried[order[: max(int(self.elite * self.samples), 1)]]
                tried = space.clip(np.concatenate([best[:1], self._around(best, space.scale, round_, rng)]))
        winner = int(order[0])
        return tried[winner], Objects.stack([it.objects[winner] for it in outcomes]), float(costs[winner])

    def _around(self, best: np.ndarray, scale: np.ndarray, round_: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((self.samples - 1, *best.shape[1:]))
        if self.mixture:
            return best[np.arange(len(noise)) % len(best)] + self.floor * scale / round_ * noise
        return best.mean(0) + (best.std(0) + self.floor * scale) * noise
