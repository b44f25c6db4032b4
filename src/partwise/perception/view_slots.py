"""Slot Attention for a camera that moves, which sees one thing at any size.

Each pixel gets a code, and says how far from it the codes of its own object lie. Slots start one after another at the
surest foreground pixel that no earlier one claims, and then compete for all of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import each, fill, masked_mean, mlp, uniform_like
from partwise.core.objects import Objects
from partwise.core.protocols import Loss
from partwise.perception import blobs
from partwise.perception.colour_teacher import BACKGROUND, MOST_OBJECTS, ColourTeacher
from partwise.perception.images import Size, as_images
from partwise.perception.slot_attention import SlotAttention, weighted_mean
from partwise.perception.unet import UNet

BATCH, TAUGHT_PIXELS = 12, 256
CODE, WIDTH = 6, 8
CLAIM, LEAST_SURENESS = 3.0, 0.25
"""A start claims the pixels within this squared distance; and less sure pixels start no slot."""


class _Pixels(NamedTuple):
    """N of each frame's pixels."""

    codes: Tensor  # [B,N,3·CODE]: the squares of the codes, the codes and ones
    probes: Tensor  # [B,N,3·CODE]: times `codes`, minus the squared distance from this pixel
    sureness: Tensor  # [B,N]: the logit of the IoU that a start here can expect
    tokens: Tensor  # [B,N,WIDTH]


class ViewSlots(nn.Module):
    state_size, appearance_size = blobs.STATE_SIZE, blobs.APPEARANCE_SIZE
    backdrop: Tensor
    fixed: Tensor

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self.unet = UNet(2 + CODE + 2, fine=24, coarse=32, inputs=4)  # foreground, sureness, the code, two scales
        self.shade = mlp(3, 12, 2 + CODE + 2)  # what a pixel's own colour says, at full resolution
        self.tokenise = mlp(CODE + 1, 2 * WIDTH, WIDTH)
        self.attention = SlotAttention(WIDTH, 2 * WIDTH)
        self.register_buffer("backdrop", torch.zeros(3, *size))
        self.register_buffer("fixed", torch.zeros(size, dtype=torch.bool))

    def teach(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> Loss:
        teacher = ColourTeacher(clips, self.size, rng)
        fill(self, backdrop=np.moveaxis(teacher.backdrop, -1, 0) / 255, fixed=teacher.fixed)
        return lambda rng: self.loss(*(torch.from_numpy(it).to(self.fixed.device) for it in teacher.scenes(BATCH, rng)))

    def forward(self, frames: Tensor, masks: bool = False) -> Objects:
        """frames [B,H,W,3] uint8 -> Objects [B,K], the largest first."""
        images = as_images(frames, self.size)
        maps = self._maps(images)
        foreground = (maps[..., 0] > 0).float()
        weight, index = foreground.topk(max(int(foreground.sum(1).max()), 1), sorted=False)
        pixels = self._pixels(images, maps, index)
        nearness, present = self._starts(pixels, weight)
        logits = self._compete(pixels, nearness, present, weight)
        won = (logits == logits.amax(1, keepdim=True)) * weight[:, None] * present[..., None]
        found = won.new_zeros(*present.shape, maps.shape[1]).scatter_(2, index[:, None].expand_as(won), won)
        return blobs.blobs_of(images, found.unflatten(2, self.size), frames, masks)

    def draw(self, scenes: Objects) -> Tensor:
        """scenes [B,K] -> images [B,3,*size]."""
        return blobs.draw_blobs(scenes, self.backdrop, self.fixed)

    def loss(self, frames: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """frames [B,H,W,3] and labels [B,H,W] as the teacher makes them."""
        images, labels = as_images(frames, self.size), labels.flatten(1)
        maps, owned = self._maps(images), labels >= 0
        # Small objects count for more than their pixels.
        areas = maps.new_zeros(len(maps), MOST_OBJECTS).scatter_add_(1, labels.relu(), owned.float())
        emphasis = owned * areas.gather(1, labels.relu()).clamp(min=1).rsqrt()
        index = (emphasis / uniform_like(emphasis).log().neg()).topk(min(TAUGHT_PIXELS, labels.shape[1]))[1]
        pixels, owner, weight = self._pixels(images, maps, index), labels.gather(1, index), owned.gather(1, index)
        members = (owner[:, None] == torch.arange(MOST_OBJECTS, device=owner.device)[:, None]).float()  # [B,K,N]
        starts, present = (members * uniform_like(members)).argmax(-1), members.any(-1)
        nearness = pixels.probes.take_along_dim(starts[..., None], 1) @ pixels.codes.mT
        claims = (CLAIM + nearness).sigmoid() * weight[:, None]
        overlap = (claims * members).sum(-1) / (claims + members - claims * members).sum(-1).clamp(min=1e-6)
        logits, cross_entropy = self._compete(pixels, nearness, present, weight), functional.cross_entropy
        binary = functional.binary_cross_entropy_with_logits
        wrong_claims = binary(CLAIM + nearness, members, reduction="none")
        return {
            "foreground": 10 * binary(maps[..., 0], (labels != BACKGROUND).float(), 1 + 3 * emphasis),
            "claims": masked_mean(1 - overlap, present)
            + masked_mean(wrong_claims, present[..., None] & weight[:, None]),
            "sureness": masked_mean(
                binary(pixels.sureness.gather(1, starts), overlap.detach(), reduction="none"), present
            ),
            "attention": masked_mean(cross_entropy(logits, owner.relu(), reduction="none"), weight),
        }

    def _maps(self, images: Tensor) -> Tensor:
        """[B,3,H,W] -> [B,H·W,C]. The network is told each pixel's row, as that says much about distance."""
        rows = torch.linspace(0, 1, self.size[0], device=images.device)[:, None].expand(len(images), 1, *self.size)
        with_rows = torch.cat([images, rows], 1).contiguous(memory_format=torch.channels_last)
        maps = self.unet(with_rows).permute(0, 2, 3, 1).flatten(1, 2)
        return maps + each(self.shade, _colours(images))

    def _pixels(self, images: Tensor, maps: Tensor, index: Tensor) -> _Pixels:
        picked = maps.take_along_dim(index[..., None], 1)
        colours, told = _colours(images).take_along_dim(index[..., None], 1), picked[..., 1 : 2 + CODE]
        places = torch.stack([index % self.size[1] - self.size[1] / 2, index // self.size[1] - self.size[0] / 2], -1)
        codes = torch.cat([told[..., 1:3] + places / 4, told[..., 3:]], -1)
        scales = functional.pad(picked[..., -2:].clamp(-6, 3).exp(), (0, CODE - 2), value=1)
        return _Pixels(
            torch.cat([codes.square(), codes, torch.ones_like(codes)], -1),
            torch.cat([-scales, 2 * scales * codes, -scales * codes.square()], -1),
            told[..., 0],
            self.tokenise(torch.cat([told[..., 3:], colours], -1)),
        )

    def _starts(self, pixels: _Pixels, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Minus the squared distance [B,K,N] from each start to each pixel, and which starts are real [B,K]."""
        free, nearness, present = pixels.sureness.sigmoid() * weight, list[Tensor](), list[Tensor]()
        while len(present) < MOST_OBJECTS:
            sureness, start = free.max(1)
            if not (real := sureness > LEAST_SURENESS).any() and present:
                break
            nearness.append(pixels.probes.take_along_dim(start[:, None, None], 1) @ pixels.codes.mT)
            present.append(real)
            free = free * (nearness[-1][:, 0] < -1.5 * CLAIM)
        return torch.cat(nearness, 1), torch.stack(present, 1)

    def _compete(self, pixels: _Pixels, nearness: Tensor, present: Tensor, weight: Tensor) -> Tensor:
        """The slots' logits [B,K,N] over the pixels, after a round of attention from their starts."""
        keys, values = self.attention.project(pixels.tokens)
        prior = nearness.masked_fill(~present[..., None], -1e6)
        attention = prior.softmax(1) * weight[:, None]
        slots = self.attention.update(weighted_mean(attention, pixels.tokens), attention, values)
        return prior + self.attention.attend(slots, keys)


def _colours(images: Tensor) -> Tensor:
    return 8 * images.permute(0, 2, 3, 1).flatten(1, 2) - 4
