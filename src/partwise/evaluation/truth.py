"""Ground truth, checked before it is trusted with a score."""

import numpy as np

from partwise.core.errors import DataError
from partwise.data.episodes import Episodes


def true_series(episodes: Episodes, name: str, shape: tuple[int, ...]) -> list[np.ndarray] | None:
    """Each episode's truth [T+1,K,*shape] of this name, or None unless all have it."""
    if not all(name in episode.truth for episode in episodes):
        return None
    for episode in episodes:
        series, frames = episode.truth[name], len(episode.frames)
        if series.shape[:1] != (frames,) or series.shape[2:] != shape or series.dtype.kind not in "buif":
            wanted = ",".join(map(str, (frames, "objects", *shape)))
            raise DataError(f"an episode's true_{name} must be numbers [{wanted}], found {list(series.shape)}")
        if series.dtype.kind == "f" and np.isinf(series).any():
            raise DataError(f"true_{name} contain infinite values; mark a missing object with NaN")
    return [episode.truth[name] for episode in episodes]


def scenes_of(episodes: Episodes) -> np.ndarray | None:
    """[E]: the same number for episodes that show the same objects, or None if their ids are not known."""
    if not all("ids" in episode.truth for episode in episodes):
        return None
    numbers: dict[tuple, int] = {}
    casts = (tuple(np.unique(episode.truth["ids"]).tolist()) for episode in episodes)
    return np.array([numbers.setdefault(cast, len(numbers)) for cast in casts])


def at_step(series: list[np.ndarray], step: int) -> np.ndarray:
    """Series [T+1,K,2] -> [E,K,2] at one step, or at the last of a shorter one. NaN fills up smaller scenes."""
    table = np.full((len(series), max(values.shape[1] for values in series), 2), np.nan)
    for row, values in zip(table, series, strict=True):
        row[: values.shape[1]] = values[min(step, len(values) - 1)]
    return table
