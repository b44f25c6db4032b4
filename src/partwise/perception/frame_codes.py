"""One latent for the whole frame, learned by redrawing it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from partwise.core.layers import device_of
from partwise.core.objects import Objects
from partwise.core.protocols import Loss
from partwise.perception import convnets
from partwise.perception.convnets import MAP_SIDE, SIZE
from partwise.perception.images import as_images, draw_frames

CODE, CHANNELS, HIDDEN, BATCH, NOISE = 32, 8, 96, 32, 0.1


class FrameCodes(nn.Module):
    """Its scenes have one slot, whose state is the code."""

    state_size, appearance_size = CODE, 0

    def __init__(self) -> None:
        super().__init__()
        flat = CHANNELS * MAP_SIDE**2 // 4
        self.encoder = nn.Sequential(
            convnets.encoder(2 * CHANNELS),
            *(nn.LeakyReLU(0.2), nn.Conv2d(2 * CHANNELS, CHANNELS, 4, 2, 1), nn.Flatten()),
            *(nn.Linear(flat, HIDDEN), nn.LeakyReLU(0.2), nn.Linear(HIDDEN, CODE), nn.BatchNorm1d(CODE, affine=False)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(CODE, HIDDEN), nn.LeakyReLU(0.2), nn.Linear(HIDDEN, flat), nn.LeakyReLU(0.2)),
            nn.Unflatten(1, (CHANNELS, MAP_SIDE // 2, MAP_SIDE // 2)),
            nn.ConvTranspose2d(CHANNELS, 2 * CHANNELS, 4, 2, 1),
            convnets.decoder(2 * CHANNELS),
        )
        self.usual = nn.Parameter(torch.zeros(3, *SIZE), requires_grad=False)

    def teach(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Loss:
        def images(count: int, rng: np.random.Generator) -> Tensor:
            return as_images(torch.from_numpy(np.stack(draw_frames(clips, count, rng))).to(device_of(self)), SIZE)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            unusual = 4 * (images(BATCH, rng) - self.usual)
            noise = torch.from_numpy(rng.standard_normal((BATCH, CODE), np.float32)).to(unusual)
            # Noise keeps like frames close together, which the dynamics relies on.
            return {"reconstruction": (self.decoder(self.encoder(unusual) + NOISE * noise) - unusual).square().mean()}

        self.usual.copy_(images(8 * BATCH, rng).mean(0))
        return loss

    def forward(self, frames: Tensor, masks: bool = False) -> Objects:
        codes = self.encoder(4 * (as_images(frames, SIZE) - self.usual))[:, None]
        return Objects(0 * codes[..., :2], torch.ones_like(codes[..., 0], dtype=torch.bool), codes[..., :0], codes)

    def draw(self, scenes: Objects) -> Tensor:
        """scenes [B,1] -> images [B,3,*SIZE]."""
        return self.usual + self.decoder(scenes.state[:, 0]) / 4
