"""Dynamics update `state`; callers and their costs want positions in pixels too."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, Memory, Outcome


@dataclass(frozen=True)
class Located:
    dynamics: Dynamics
    locate: Callable[[Tensor], Tensor]
    """A state [...,S] -> x, y from the frame's corner [...,2], as a share of its longer side."""
    side: int
    """That side in pixels."""
    translate: Callable[[Tensor], Tensor] = torch.as_tensor
    """Actions as callers give them -> as the dynamics takes them."""

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Memory:
        return self.dynamics.start(context, None if past_actions is None else self.translate(past_actions))

    def step(self, memory: Memory, action: Tensor, rng: torch.Generator | None = None) -> tuple[Memory, Outcome]:
        memory, outcome = self.dynamics.step(memory, self.translate(action), rng)
        position = (self.locate(outcome.objects.state) * self.side - 0.5) * outcome.objects.present[..., None]
        return memory, replace(outcome, objects=replace(outcome.objects, position=position))
