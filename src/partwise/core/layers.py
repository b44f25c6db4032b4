"""Layers that several parts share."""

from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers through `sizes`, with ReLU between them."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def each(layers: nn.Module, values: Tensor) -> Tensor:
    """[...,F] -> [...,G] by an `mlp`. With more than two axes its ReLUs would work on views, at twice the cost."""
    return layers(values.flatten(0, -2)).unflatten(0, values.shape[:-1])


def normed_mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """C-SWM's three-layer MLP, with LayerNorm before the second ReLU."""
    return nn.Sequential(*mlp(inputs, width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, outputs))


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """[2,H,W]: each pixel's x and y."""
    xs, ys = torch.arange(width, device=device), torch.arange(height, device=device)
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy")).float()


def with_products(values: Tensor) -> Tensor:
    """[...,F] -> [...,F+F²]: the values and their products, which a linear map needs in order to follow perspective."""
    return torch.cat([values, (values[..., None] * values[..., None, :]).flatten(-2)], dim=-1)


def device_of(module: nn.Module) -> torch.device:
    first = next(chain(module.parameters(), module.buffers()), None)
    return torch.device("cpu") if first is None else first.device


def masked_mean(values: Tensor, counted: Tensor) -> Tensor:
    """The mean of the values that are `counted`; 0 if there are none."""
    return (values * counted).sum() / counted.sum().clamp(min=1)


def fill(module: nn.Module, **values: Any) -> None:
    """Set buffers of `module` to numbers or arrays."""
    for name, value in values.items():
        module.get_buffer(name).copy_(torch.as_tensor(value))


class Arrays(nn.Module):
    """Named NumPy arrays that are saved with a model, though their sizes are only known once it is fitted."""

    carries_over = False
    """Whether a run that starts from another takes them over, whatever their sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.arrays: dict[str, np.ndarray] = {}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination |= {prefix + name: torch.from_numpy(array) for name, array in self.arrays.items()}

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        stored = {name: value for name, value in state_dict.items() if name.startswith(prefix)}
        self.arrays = {name.removeprefix(prefix): value.cpu().numpy() for name, value in stored.items()}


def uniform_like(like: Tensor, rng: torch.Generator | None = None) -> Tensor:
    """Strictly between 0 and 1, and drawn on the CPU so that one seed serves every device."""
    return torch.rand(like.shape, generator=rng).clamp(1e-6, 1 - 1e-6).to(like.device)


def choose(logits: Tensor, rng: torch.Generator | None = None) -> Tensor:
    """[...,N] -> [...]: a draw from their softmax."""
    return (logits - uniform_like(logits, rng).log().neg().log()).argmax(-1)
