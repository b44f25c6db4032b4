"""Where actions land in the picture. No method is told the camera, so this is learned from what the actions moved."""

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.errors import DataError
from partwise.core.fitting import robust_fit
from partwise.core.layers import fill, with_products

LEAST_EXPLAINED = 0.6


class ActionFrame(nn.Module):
    """An action starts with a point in the robot's own coordinates, and its other half says where that goes.

    A state is such a point, shifted and scaled on each axis so that 1 is about an object's width in the picture.
    A position is x, y in the picture, as a share of its longer side.
    """

    width: Tensor
    origin: Tensor
    scale: Tensor
    aim: Tensor
    view: Tensor

    def __init__(self, axes: int) -> None:
        super().__init__()
        self.axes = axes
        self.register_buffer("width", torch.tensor(0.1))  # of a typical object, as positions measure
        self.register_buffer("origin", torch.zeros(axes))
        self.register_buffer("scale", torch.ones(axes))
        self.register_buffer("aim", torch.zeros(2 * axes + 1, axes))
        self.register_buffer("view", torch.zeros(axes + axes**2 + 1, 2))

    def fit_picks(self, actions: np.ndarray, positions: np.ndarray, width: float) -> None:
        """From actions [N,A] and the positions [N,2] of the objects that they picked."""
        picks = actions[:, : self.axes]
        slope = (weights := robust_fit(picks, positions))[:-1]
        missed = np.linalg.norm(picks @ slope + weights[-1] - positions, axis=1)
        spread = np.linalg.norm(positions - positions.mean(0), axis=1)
        if np.median(missed) > (1 - LEAST_EXPLAINED) * np.median(spread):
            raise DataError(
                f"the first {self.axes} numbers of an action do not tell where the object that it moves stands; give "
                "the pick point first, and make sure that action t leads from frame t to frame t+1"
            )
        fill(self, width=width, origin=picks.mean(0), scale=np.linalg.norm(slope, axis=1) / width)

    def fit_states(self, actions: np.ndarray, states: np.ndarray, positions: np.ndarray) -> None:
        """From actions [N,A] and the states [N,S] and positions [N,2] in which they left their objects."""
        terms = with_products(torch.from_numpy(states)).numpy()
        fill(self, aim=robust_fit(actions, states), view=robust_fit(terms, positions))

    def pick(self, actions: Tensor) -> Tensor:
        """[...,A] -> [...,S]: the state of an object that it would pick squarely."""
        return (actions[..., : self.axes] - self.origin) * self.scale

    def points(self, actions: Tensor) -> Tensor:
        """[...,A] -> [...,2S]: that state, and about the one in which it would leave the object."""
        return torch.cat([self.pick(actions), actions @ self.aim[:-1] + self.aim[-1]], dim=-1)

    def locate(self, state: Tensor) -> Tensor:
        """[...,S] -> the position [...,2]."""
        return with_products(state) @ self.view[:-1] + self.view[-1]
