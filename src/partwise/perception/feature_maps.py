"""C-SWM's encoder (Kipf et al., 2020): one feature map for each slot, and a shared MLP over each map."""

from torch import Tensor, nn

from partwise.core.errors import unknown
from partwise.core.layers import normed_mlp
from partwise.perception.images import as_images

SIZE, CHANNELS = (50, 50), 32


def _patches(slots: int) -> list[nn.Module]:
    """The paper's extractor for flat worlds."""
    return [nn.Conv2d(3, CHANNELS, 10, 10), nn.BatchNorm2d(CHANNELS), nn.ReLU(), nn.Conv2d(CHANNELS, slots, 1)]


def _deep(slots: int) -> list[nn.Module]:
    """The paper's extractor for its 3D view."""
    layers: list[nn.Module] = []
    for inputs in (3, CHANNELS, CHANNELS):
        layers += [nn.Conv2d(inputs, CHANNELS, 3, padding=1), nn.BatchNorm2d(CHANNELS), nn.ReLU()]
    return [*layers, nn.Conv2d(CHANNELS, slots, 3, padding=1)]


EXTRACTORS = {"patches": (_patches, 5 * 5), "deep": (_deep, 50 * 50)}
"""Each extractor's layers and the size of one of its maps."""


class FeatureMaps(nn.Module):
    """frames [B,H,W,3] uint8 -> latents [B,slots,latent_size]."""

    def __init__(self, extractor: str, slots: int, width: int, latent_size: int) -> None:
        super().__init__()
        if extractor not in EXTRACTORS:
            raise unknown("extractor", extractor, EXTRACTORS)
        layers, map_size = EXTRACTORS[extractor]
        self.maps = nn.Sequential(*layers(slots), nn.Sigmoid())
        self.encode = normed_mlp(map_size, width, latent_size)
        for layer in self.maps:
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def forward(self, frames: Tensor) -> Tensor:
        return self.encode(self.maps(as_images(frames, SIZE)).flatten(2))


class Roster(nn.Module):
    """frames [B,H,W,3] uint8 -> logits [B,N] of which library objects are in view, to be learned from the actions."""

    def __init__(self, library_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*_patches(2 * CHANNELS), nn.ReLU(), nn.Conv2d(2 * CHANNELS, library_size, 1))

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(as_images(frames, SIZE)).amax((2, 3))
