"""NCS's first level: each slot split into a type, which never changes, and a state, which actions change."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import fill, masked_mean, mlp, with_products
from partwise.core.objects import Objects
from partwise.core.transformer import SpatialTransformer

TYPE_SIZE, CUES = 16, 12
APPEARANCE_NOISE = 0.1
"""Types are learned under this much noise, so that differences too small to rely on do not count."""

CHANCE_LIKENESS = 0.025
"""Types are scaled so that this share of the pairs of different objects lie within 1 of each other."""


class Entities(nn.Module):
    """Slots -> the same objects, with the type in `appearance` and the point that picks each in `state`.

    One picture does not say whether an object is far back or high up. Its neighbours and what they hide of it do, so
    the state attends to them.
    """

    type_scale: Tensor
    type_noise: Tensor

    def __init__(self, appearance_size: int, axes: int) -> None:
        super().__init__()
        self.types = mlp(appearance_size, 128, 64, TYPE_SIZE)
        self.cues = mlp(appearance_size, 48, CUES)
        self.context = SpatialTransformer(CUES, 2, axes, width=32)
        self.unproject = nn.Linear(2 + axes + (2 + axes) ** 2, axes)
        self.register_buffer("type_scale", torch.tensor(1.0))
        self.register_buffer("type_noise", torch.tensor(0.0))  # the squared change of a type that a move may bring

    def forward(self, slots: Objects, width: Tensor) -> Objects:
        """slots [B,K], whose state is their position; `width` is an object's, in the same measure."""
        places, there = (slots.state - 0.5) / width, slots.present[..., None]
        # The context is blind to where in the picture it is, so that it also holds where things were seldom seen.
        context = self.context(self.cues(slots.appearance), places, slots.present)
        linear, products = with_products(torch.cat([places, context], dim=-1)).tensor_split([2 + context.shape[-1]], -1)
        state = self.unproject(torch.cat([linear, 0.02 * products], dim=-1))
        return replace(slots, appearance=self.types(slots.appearance) * self.type_scale * there, state=state * there)

    def loss(
        self, pairs: Objects, width: Tensor, moved: Tensor, picks: Tensor, rng: np.random.Generator
    ) -> dict[str, Tensor]:
        """pairs [B,2,K] are tracked slots before and after a move of those marked in moved [B,K].

        picks [B,2,K,S] are the points at which objects were later picked from where they stand, or NaN.
        """
        noise = torch.from_numpy(rng.standard_normal(pairs.appearance.shape, np.float32)).to(width.device)
        strength = torch.from_numpy(rng.random((*pairs.present.shape, 1), np.float32)).to(noise)
        noisy = replace(pairs, appearance=pairs.appearance + 2 * APPEARANCE_NOISE * strength * noise)
        found = self(noisy.map(lambda it: it.flatten(0, 1)), width).map(lambda it: it.unflatten(0, (-1, 2)))
        both, picked = pairs.present.all(1), pairs.present & picks[..., 0].isfinite()
        before, after = (found.appearance[:, time][both] / self.type_scale for time in (0, 1))
        likeness = 2 * before @ after.T - after.square().sum(-1)
        return {
            "type": 0.2 * functional.cross_entropy(likeness, torch.arange(len(before), device=before.device)),
            "pick": masked_mean((found.state - picks.nan_to_num()).abs().sum(-1), picked),
            "at rest": masked_mean(found.state.diff(dim=1)[:, 0].abs().sum(-1), both & ~moved),
        }

    def calibrate(self, types: np.ndarray) -> None:
        """From the types [N,2,D] of objects before and after they moved."""
        before, after = types[:, 0], types[:, 1]
        same = np.linalg.norm(before - after, axis=1)
        others = np.linalg.norm(before - np.random.default_rng(0).permutation(after), axis=1)
        # In a recording of a few objects, many chance pairs are the same one.
        usual = np.quantile(same, 0.95)
        different = others[others > 2 * usual]
        limit = max(np.quantile(different, CHANCE_LIKENESS) if len(different) else 0, 2 * usual, 1e-6)
        fill(self, type_scale=float(self.type_scale) / limit, type_noise=(np.median(same) / limit) ** 2)
