"""A frame and its goal as one vector, with no notion of objects."""

import torch
from torch import Tensor, nn

from partwise.core.layers import pixel_grid
from partwise.perception.images import as_images

SIZE, KEYPOINTS = (64, 64), 32


class GoalEncoder(nn.Module):
    """frames and goals [B,H,W,3] uint8 -> [B,width]. A spatial softmax makes places easy to read off."""

    def __init__(self, width: int) -> None:
        super().__init__()
        convs = nn.Conv2d(9, 32, 4, 4), nn.Conv2d(32, 32, 3, padding=1), nn.Conv2d(32, 48, 3, 2, 1)
        self.fine, self.middle, self.coarse = (
            nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.ReLU(inplace=True)) for conv in convs
        )
        self.keypoints = nn.Conv2d(32, KEYPOINTS, 1)
        self.merge = nn.Sequential(nn.Linear(48 * 8 * 8 + 2 * KEYPOINTS, width), nn.LayerNorm(width), nn.ReLU())
        self.to(memory_format=torch.channels_last)

    def forward(self, frames: Tensor, goals: Tensor) -> Tensor:
        now, wanted = as_images(frames, SIZE), as_images(goals, SIZE)
        features = self.middle(self.fine(torch.cat([now, wanted, (now - wanted).abs()], dim=1)))
        grid = (pixel_grid(16, 16, frames.device).flatten(1).T - 7.5) / 2
        places = (3 * self.keypoints(features)).flatten(2).softmax(-1) @ grid
        return self.merge(torch.cat([0.2 * self.coarse(features).flatten(1), places.flatten(1)], dim=-1))
