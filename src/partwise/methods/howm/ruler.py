"""Dynamics and planners measure in typical moves, whatever the frame's size; callers measure in pixels."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.errors import DataError
from partwise.core.objects import Objects


class Ruler(nn.Module):
    """Between a perception's state (position as a share of the frame's side) and typical moves from the middle."""

    origin: Tensor
    unit: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("origin", torch.full((2,), 0.5))
        self.register_buffer("unit", torch.tensor(0.2))

    def fit(self, steps: Objects) -> None:
        """Measure tracked transitions [B,2,K]."""
        shifts = steps.state.diff(dim=1)[:, 0].norm(dim=-1) * steps.present.all(1)
        largest = np.sort(shifts.amax(-1).cpu().numpy())
        if largest[-1] == 0:
            raise DataError(
                "none of the objects that were found ever moves; record more play or train longer, with a new --out"
            )
        # The median by distance travelled: blocked moves, however many, weigh nothing.
        self.unit.fill_(float(largest[np.searchsorted(largest.cumsum(), largest.sum() / 2)]))
        self.origin.copy_(steps.state[steps.present].mean(0))

    def forward(self, objects: Objects) -> Objects:
        return replace(objects, state=(objects.state - self.origin) / self.unit * objects.present[..., None])

    def locate(self, state: Tensor) -> Tensor:
        """[...,2] in typical moves -> as a share of the frame's side."""
        return state * self.unit + self.origin
