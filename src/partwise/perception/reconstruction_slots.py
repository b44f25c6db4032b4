"""Slots learned by reconstruction alone, with the networks that HOWM published."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import device_of, pixel_grid
from partwise.core.objects import Objects
from partwise.core.protocols import Loss
from partwise.perception.images import as_images, centres_of, draw_frames, found_objects
from partwise.perception.slot_attention import RandomStart, SlotAttention

SIZE, TOKENS_A_SIDE = (50, 50), 10
WIDTH, CHANNELS, ROUNDS = 16, 32, 3


class _PositionCode(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(4, WIDTH)

    def forward(self) -> Tensor:
        """[10,10,WIDTH]."""
        grid = pixel_grid(TOKENS_A_SIDE, TOKENS_A_SIDE, self.linear.weight.device).permute(1, 2, 0) / (
            TOKENS_A_SIDE - 1
        )
        return self.linear(torch.cat([grid, 1 - grid], dim=-1))


class ReconstructionSlots(nn.Module):
    """A fixed number of slots, each decoded to a picture and a mask. The appearance is the slot's vector."""

    appearance_size = WIDTH

    def __init__(self, slots: int, batch_size: int) -> None:
        super().__init__()
        self.slots, self.batch_size = slots, batch_size
        convs = (
            nn.Conv2d(3, CHANNELS, 5, 5),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            nn.Conv2d(CHANNELS, CHANNELS, 1),
        )
        self.encoder = nn.Sequential(
            *(layer for conv in convs for layer in (conv, nn.BatchNorm2d(CHANNELS), nn.LeakyReLU(inplace=True))),
            nn.Conv2d(CHANNELS, WIDTH, 1),
        )
        self.tokenise = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.LeakyReLU(), nn.Linear(WIDTH, WIDTH))
        self.encoder_code, self.decoder_code = _PositionCode(), _PositionCode()
        self.start, self.attention = RandomStart(WIDTH, learned=False), SlotAttention(WIDTH, 128)
        # At stride 1 a transposed convolution is a convolution, and at its own width it is a 1×1 and a shuffle.
        convs = (
            nn.Conv2d(WIDTH, CHANNELS, 1),
            nn.Conv2d(CHANNELS, CHANNELS, 1),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
        )
        self.decoder = nn.Sequential(*(layer for conv in convs for layer in (conv, nn.LeakyReLU(inplace=True))))
        self.paint, self.cover = nn.Conv2d(CHANNELS, 3 * 25, 1), nn.Conv2d(CHANNELS, 25, 1)

    def teach(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Loss:
        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            frames = torch.from_numpy(np.stack(draw_frames(clips, self.batch_size, rng))).to(device_of(self))
            images = as_images(frames, SIZE)
            slots = self._encode(images, len(images), rng)
            # On a CPU, decoding a few frames at a time stays in the cache.
            drawn = torch.cat(list(map(self._patches, slots.split(32 if slots.is_cpu else len(slots)))))
            target = functional.pixel_unshuffle(images, 5).permute(0, 2, 3, 1).unflatten(-1, (3, 25))
            return {"reconstruction": functional.mse_loss(drawn, target)}

        return loss

    def forward(self, frames: Tensor, masks: bool = False) -> Objects:
        """frames [B,H,W,3] uint8 -> Objects [B,K]. Every frame starts from the same noise, so results repeat."""
        slots = self._encode(as_images(frames, SIZE), 1, np.random.default_rng(0))
        shares = functional.pixel_shuffle(self._decode(slots)[1].movedim(-1, 2), 5)[:, :, 0]  # [B,K,50,50]
        won = (shares == shares.amax(1, keepdim=True)).float()
        area = won.mean((2, 3))
        present = (area > 0.002) & (area < area.amax(1, keepdim=True))  # the largest slot is the background
        found = found_objects(
            centres_of(won * shares), present, slots, shares * present[..., None, None], frames, masks
        )
        # Spare slots take part in the published dynamics, so they keep their vectors.
        return Objects(found.position, present, slots, found.state, found.masks)

    def _encode(self, images: Tensor, draws: int, rng: np.random.Generator) -> Tensor:
        """[B,3,50,50] -> slots [B,K,WIDTH]."""
        tokens = self.tokenise((self.encoder(images).permute(0, 2, 3, 1) + self.encoder_code()).flatten(1, 2))
        noise = torch.from_numpy(rng.standard_normal((draws, self.slots, WIDTH), np.float32)).to(images.device)
        return self.attention(tokens, self.start(noise.expand(len(images), -1, -1)), ROUNDS)[0]

    def _patches(self, slots: Tensor) -> Tensor:
        """[B,K,WIDTH] -> the picture that they make together, as [B,10,10,3,25]."""
        colours, shares = self._decode(slots)
        return (colours * shares[..., None, :]).sum(1)

    def _decode(self, slots: Tensor) -> tuple[Tensor, Tensor]:
        """[B,K,WIDTH] -> colours [B,K,10,10,3,25] and each slot's share [B,K,10,10,25] of every 5×5 patch."""
        features = self.decoder((slots.flatten(0, 1)[:, None, None] + self.decoder_code()).permute(0, 3, 1, 2))
        colours, logits = (
            head(features).permute(0, 2, 3, 1).unflatten(0, slots.shape[:2]) for head in (self.paint, self.cover)
        )
        return colours.unflatten(-1, (3, 25)), logits.softmax(dim=1)


class SlotAutoencoder(ReconstructionSlots):
    """For a dynamics that predicts every slot's vector, the background's too, and has its scenes decoded."""

    state_size = 2

    def forward(self, frames: Tensor, masks: bool = False) -> Objects:
        found = super().forward(frames, masks)
        return replace(found, present=torch.ones_like(found.present))

    def draw(self, scenes: Objects) -> Tensor:
        """scenes [B,K] -> images [B,3,*SIZE]."""
        return functional.pixel_shuffle(self._patches(scenes.appearance).flatten(-2).permute(0, 3, 1, 2), 5)
