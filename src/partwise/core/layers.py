"""Layers that several parts share."""

from itertools import chain, pairwise

import torch
from torch import Tensor, nn


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers through `sizes`, with ReLU between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def normed_mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """C-SWM's three-layer MLP, with LayerNorm before the second ReLU."""
    return nn.Sequential(*mlp(inputs, width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs))


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """[2,H,W]: each pixel's x and y."""
    xs, ys = torch.arange(width, device=device), torch.arange(height, device=device)
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy")).float()


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.parameters(), module.buffers(), [torch.empty(0)])).device
