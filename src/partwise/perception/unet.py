"""A small U-net that is quick on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * ((kernel - 1) // 2), dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """images [B,inputs,H,W] -> [B,outputs,H,W]. It works at half size and below, and unfolds its answer."""

    def __init__(self, outputs: int, fine: int = 32, coarse: int = 48, inputs: int = 3) -> None:
        super().__init__()
        self.stem = nn.Sequential(_block(inputs, fine, kernel=4, stride=2), _block(fine, fine))
        self.context = nn.Sequential(
            _block(fine, coarse, stride=2),
            _block(coarse, coarse),
            _block(coarse, coarse, dilation=2),
            nn.Conv2d(coarse, fine, 1),
        )
        self.head = nn.Sequential(_block(fine, fine), nn.Conv2d(fine, 4 * outputs, 1), nn.PixelShuffle(2))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        if height % 2 or width % 2:
            images = functional.pad(images, (0, width % 2, 0, height % 2), mode="replicate")
        fine = self.stem(2 * images - 1)
        context = functional.interpolate(self.context(fine), scale_factor=2)[..., : fine.shape[2], : fine.shape[3]]
        return self.head(fine + context)[..., :height, :width]
