"""Perception without slot extraction, for comparison: each "object" is whatever lies in one fixed tile of the frame."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.layers import pixel_grid
from partwise.core.objects import Objects
from partwise.perception.appearance import APPEARANCE_SIZE, describe
from partwise.perception.background import estimate_background
from partwise.perception.images import as_images, centres_of, found_objects

SIDE, TILES_A_SIDE = 50, 3


class Tiles(nn.Module):
    appearance_size = APPEARANCE_SIZE
    background: Tensor
    threshold: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("background", torch.zeros(3, SIDE, SIDE))
        self.register_buffer("threshold", torch.tensor(0.0))

    def teach(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> None:
        background = estimate_background(clips, (SIDE, SIDE), rng)
        self.background.copy_(torch.from_numpy(background.image / 255).permute(2, 0, 1))
        self.threshold.fill_(background.threshold / 255)

    def forward(self, frames: Tensor, masks: bool = False) -> Objects:
        images = as_images(frames, (SIDE, SIDE))
        column, row = pixel_grid(SIDE, SIDE, frames.device) * TILES_A_SIDE // SIDE
        tiles = TILES_A_SIDE * row + column == torch.arange(TILES_A_SIDE**2, device=frames.device)[:, None, None]
        contents = (tiles & ((images - self.background).abs().amax(1, keepdim=True) > self.threshold)).float()
        centres = centres_of(contents)
        appearance = describe(images, contents, centres, SIDE / TILES_A_SIDE / 2)
        return found_objects(centres, contents.sum((2, 3)) > 0, appearance, contents, frames, masks).compact()
