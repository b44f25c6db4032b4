"""Frames as people keep them (float, int64, RGBA, grey, channel-first) to uint8 RGB."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from partwise.core.errors import DataError

MIN_SIDE, MAX_SIDE = 8, 4096
CHANNEL_COUNTS = (1, 3, 4)
ROUNDING = 1e-3
"""How far float frames may overshoot their range."""


def as_array(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except ValueError as error:
        raise DataError(f"{name} differ in shape; give them all the same one") from error
    if array.dtype.kind not in "buif":
        raise DataError(f"{name} must be numbers, found {array.dtype}")
    return array


def has_channels(shape: Sequence[int]) -> bool:
    """Whether the last three axes are one picture with a channel axis, first or last."""
    return len(shape) >= 3 and (shape[-1] in CHANNEL_COUNTS or shape[-3] in CHANNEL_COUNTS)


def as_clips(clips: Sequence[Any]) -> list[np.ndarray]:
    """Clips [T,H,W], [T,H,W,C] or [T,C,H,W] -> [T,H,W,3] uint8. Clean clips are not copied."""
    arrays = [_channels_last(as_array(clip, "frames")) for clip in clips]
    sizes = sorted({clip.shape[1:3] for clip in arrays})
    if len(sizes) > 1:
        raise DataError(f"frames differ in size ({sizes[0]} and {sizes[-1]}); resize them to one")
    # One range for all clips: a dark clip of 0-255 floats must not be taken for 0-1.
    peak = max((_peak(clip) for clip in arrays if clip.dtype != np.uint8), default=0.0)
    return [_as_rgb(_as_bytes(clip, peak)) for clip in arrays]


def as_frame(frame: Any) -> np.ndarray:
    """One picture -> [H,W,3] uint8."""
    array = as_array(frame, "frames")
    if array.ndim != 2 and not (array.ndim == 3 and has_channels(array.shape)):
        raise DataError(f"expected one frame [H,W,3], found shape {list(array.shape)}")
    return as_clips([array[None]])[0][0]


def _channels_last(clip: np.ndarray) -> np.ndarray:
    given = list(clip.shape)
    if clip.ndim == 3:
        clip = clip[..., None]
    elif clip.ndim == 4 and clip.shape[-1] not in CHANNEL_COUNTS:
        clip = np.moveaxis(clip, 1, -1)
    if clip.ndim != 4 or clip.shape[-1] not in CHANNEL_COUNTS or len(clip) == 0 or min(clip.shape[1:3]) < MIN_SIDE:
        raise DataError(f"expected frames [N,H,W,3] of at least {MIN_SIDE} pixels a side, found shape {given}")
    if max(clip.shape[1:3]) > MAX_SIDE:
        raise DataError(f"frames of shape {given} are past the limit of {MAX_SIDE} pixels a side; shrink them")
    return clip[..., :3]


def _peak(clip: np.ndarray) -> float:
    low, high = float(clip.min()), float(clip.max())
    if not np.isfinite([low, high]).all():
        raise DataError("frames contain NaN or infinite values; repair or drop those frames")
    if low < -ROUNDING or high > 255 + ROUNDING:
        raise DataError(f"frame values run from {low:g} to {high:g}; scale them to 0-1 or 0-255")
    return high


def _as_bytes(clip: np.ndarray, peak: float) -> np.ndarray:
    if clip.dtype.kind in "ui":
        return clip.astype(np.uint8, copy=False)
    if 1 + ROUNDING < peak < 2:
        raise DataError(f"frame values reach {peak:g}, which is neither 0-1 nor 0-255; clip or scale them")
    return np.rint(clip.astype(np.float32) * (255 if peak < 2 else 1)).clip(0, 255).astype(np.uint8)


def _as_rgb(clip: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(clip if clip.shape[-1] == 3 else clip.repeat(3, axis=-1))
