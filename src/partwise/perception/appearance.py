"""What an object looks like, wherever it is."""

import torch
from torch import Tensor
from torch.nn import functional

from partwise.core.layers import pixel_grid

SIDE = 6
APPEARANCE_SIZE = 4 * SIDE * SIDE + 3
COLOUR_WEIGHT = 4
"""The mean colour survives occlusion better than the thumbnail does, so it counts for more."""


def describe(images: Tensor, masks: Tensor, centres: Tensor, reach: float) -> Tensor:
    """images [B,3,H,W], masks [B,K,H,W], centres [B,K,2] -> [B,K,APPEARANCE_SIZE].

    A thumbnail of the masked object out to `reach` pixels from its centre, with its silhouette, and its mean colour.
    """
    (batch, slots, height, width), fine = masks.shape, 2 * SIDE
    offsets = (pixel_grid(fine, fine, masks.device).permute(1, 2, 0) + 0.5) * (2 * reach / fine) - reach
    points = (2 * (centres[:, :, None, None] + offsets) + 1) / centres.new_tensor([width, height]) - 1  # [B,K,f,f,2]
    colours = functional.grid_sample(2 * images - 1, points.flatten(1, 2), align_corners=False)
    colours = colours.unflatten(2, (slots, fine)).transpose(1, 2)  # [B,K,3,f,f]
    shape = functional.grid_sample(masks.flatten(0, 1)[:, None], points.flatten(0, 1), align_corners=False)
    shape = shape.unflatten(0, (batch, slots))
    thumbnail = functional.avg_pool2d(torch.cat([colours * shape, shape], dim=2).flatten(0, 1), 2)
    weights = masks.flatten(2)
    mean = weights @ (2 * images - 1).flatten(2).mT / weights.sum(-1, keepdim=True).clamp(min=1e-3)
    return torch.cat([thumbnail.reshape(batch, slots, -1), COLOUR_WEIGHT * mean], dim=-1)
