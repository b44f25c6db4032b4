"""An object in view as a blob: where its mask lies, how far it spreads, and its colour."""

from dataclasses import replace

import torch
from torch import Tensor

from partwise.core.layers import pixel_grid
from partwise.core.objects import Objects
from partwise.perception.images import found_objects

STATE_SIZE, APPEARANCE_SIZE = 4, 3
LEAST_AREA, LEAST_FILL = 0.9, 0.2
"""In pixels, and as a share of the ellipse with a mask's spreads. Scattered pixels are no object."""


def blobs_of(images: Tensor, masks: Tensor, frames: Tensor, keep_masks: bool) -> Objects:
    """images [B,3,h,w] of `frames`, and masks [B,K,h,w] -> Objects [B,K], the largest first.

    The state is x, y and the logarithms of the spreads along both, in units of the frame's longer side.
    """
    size, flat = images.shape[2:], masks.flatten(2)
    grid, area = pixel_grid(size[0], size[1], images.device).flatten(1).T, flat.sum(-1, keepdim=True)
    sums = torch.cat([flat @ torch.cat([grid, grid.square()], -1), flat @ images.flatten(2).mT], -1)
    centres, squares, colours = (sums / area.clamp(min=1e-6)).split([2, 2, 3], -1)
    spreads = ((squares - centres.square()).relu() + 1 / 12).sqrt()
    present = area[..., 0] >= (LEAST_FILL * 4 * torch.pi * spreads.prod(-1)).clamp(min=LEAST_AREA)
    found = found_objects(centres, present, colours, masks * present[..., None, None], frames, keep_masks)
    state = torch.cat([found.state, (spreads / max(size)).log() * present[..., None]], -1)
    return replace(found, state=state).reorder((area[..., 0] * present).argsort(dim=1, descending=True, stable=True))


def draw_blobs(scenes: Objects, backdrop: Tensor, fixed: Tensor) -> Tensor:
    """scenes [B,K] -> [B,3,h,w]: ellipses over backdrop [3,h,w], but for its `fixed` [h,w] pixels."""
    centres, spreads = scenes.state[..., :2, None, None], scenes.state[..., 2:, None, None].exp()
    grid = (pixel_grid(fixed.shape[0], fixed.shape[1], fixed.device) + 0.5) / max(fixed.shape)
    reach = torch.maximum(2 * spreads, grid[0, 0, 0] * 1.2)  # a thin one still covers a row
    covers = (((grid - centres) / reach).square().sum(2) <= 1) & scenes.present[..., None, None] & ~fixed
    nearness = covers * (1 + (centres + 2 * spreads)[:, :, 1].relu())  # lower in the picture is nearer
    colours = scenes.appearance.gather(1, nearness.flatten(2).argmax(1)[..., None].expand(-1, -1, 3))
    return torch.where(covers.any(1, keepdim=True), colours.mT.unflatten(2, fixed.shape), backdrop)
