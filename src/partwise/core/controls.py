"""A world's actions as the choices that a policy makes, and as the features that a network reads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.actions import ActionLayout, ActionRange

SHARPNESS = (5.0, 25.0)
"""Motors often saturate at a small share of their range, so an action is also shown magnified."""


class Controls(nn.Module):
    """A choice is [...,axes] whole numbers below `options`: a discrete action, or one of some levels for each motor."""

    values: Tensor
    """[axes,options]."""

    def __init__(self, actions: ActionLayout | ActionRange, levels: int) -> None:
        super().__init__()
        self.discrete = isinstance(actions, ActionLayout)
        if isinstance(actions, ActionLayout):
            values = torch.tensor([list(actions.seen)])
        else:
            low, high = (torch.tensor(it, dtype=torch.float32)[:, None] for it in (actions.low, actions.high))
            values = torch.lerp(low, high, torch.linspace(0, 1, levels))
        self.register_buffer("values", values, persistent=False)
        self.axes, self.options = values.shape
        self.size = self.options if self.discrete else self.axes * (1 + len(SHARPNESS))

    def actions(self, choices: Tensor) -> Tensor:
        """[...,axes] -> [...] or [...,axes], as the world takes them."""
        actions = self.values[torch.arange(self.axes, device=choices.device), choices]
        return actions[..., 0] if self.discrete else actions

    def features(self, actions: Tensor) -> Tensor:
        """[...] or [...,axes] -> [...,size]. Their mean describes several actions in a row."""
        if self.discrete:
            return (actions[..., None] == self.values[0]).float()
        low, high = self.values[:, 0], self.values[:, -1]
        scaled = ((2 * actions - low - high) / (high - low).clamp(min=1e-9)).clamp(-1, 1).float()
        return torch.cat([scaled, *(functional.tanh(it * scaled) for it in SHARPNESS)], -1)
