"""A small convolutional encoder and its mirror image, for the methods that learn by redrawing frames."""

import torch
from torch import nn

SIZE, MAP_SIDE = (64, 64), 16


def _block(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2, inplace=True)]


def _quick(layers: list[nn.Module]) -> nn.Module:
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def encoder(outputs: int, width: int = 16) -> nn.Module:
    """[B,3,*SIZE] -> [B,outputs,MAP_SIDE,MAP_SIDE]."""
    layers = _block(3, width, 4, 2) + _block(width, 2 * width, 4, 2) + _block(2 * width, 2 * width, 3)
    return _quick([*layers, nn.Conv2d(2 * width, outputs, 1)])


def decoder(inputs: int, width: int = 16) -> nn.Module:
    """[B,inputs,MAP_SIDE,MAP_SIDE] -> [B,3,*SIZE]."""
    layers = _block(inputs, 2 * width, 3) + _block(2 * width, 2 * width, 3)
    return _quick([*layers, nn.Conv2d(2 * width, 3 * 16, 3, padding=1), nn.PixelShuffle(4)])
