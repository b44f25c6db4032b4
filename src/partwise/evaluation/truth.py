"""Ground truth, checked before it is trusted with a score."""

from dataclasses import replace

import numpy as np

from partwise.core.errors import DataError
from partwise.data.episodes import Episodes


def with_checked_truth(episodes: Episodes) -> tuple[Episodes, list[str]]:
    """The episodes with only the truth that can be scored against, and a note on each kind that cannot."""
    truths, notes = [{name: it.truth[name] for name in it.truth.keys() & {"ids"}} for it in episodes], []
    for name, shape in {"cells": (2,), "position": (2,), "masks": episodes.frame_size}.items():
        if (given := true_series(episodes, name)) is None:
            continue
        try:
            checked = [
                _checked(name, series, len(it.frames), shape) for series, it in zip(given, episodes, strict=True)
            ]
        except DataError as error:
            notes.append(f"true_{name} is not used: {error}.")
            continue
        for truth, series in zip(truths, checked, strict=True):
            truth[name] = series
    return episodes.like(replace(it, truth=truth) for it, truth in zip(episodes, truths, strict=True)), notes


def _checked(name: str, series: np.ndarray, frames: int, shape: tuple[int, ...]) -> np.ndarray:
    if series.shape[:1] != (frames,) or series.shape[2:] != shape or series.dtype.kind not in "buif":
        wanted = ",".join(map(str, (frames, "objects", *shape)))
        raise DataError(f"an episode's must be numbers [{wanted}], found {list(series.shape)}")
    if name == "masks":
        return series
    if np.isinf(series).any():
        raise DataError("it has infinite values; mark a missing object with NaN")
    padding = (series == -1).all((0, 2))  # the usual way to fill up a smaller scene in whole numbers
    return np.where(padding[:, None], np.nan, series) if (series[:, ~padding] >= 0).all() else series


def true_series(episodes: Episodes, name: str) -> list[np.ndarray] | None:
    """Each episode's truth [T+1,K,...] of this name, or None unless all have it."""
    return [episode.truth[name] for episode in episodes] if all(name in it.truth for it in episodes) else None


def scenes_of(episodes: Episodes) -> np.ndarray | None:
    """[E]: the same number for episodes that show the same objects, or None if their ids are not known, or
    if ranking within a scene says nothing new: all are the same, or hardly any recurs.
    """
    if (ids := true_series(episodes, "ids")) is None:
        return None
    numbers: dict[tuple, int] = {}
    scenes = np.array([numbers.setdefault(tuple(np.unique(cast).tolist()), len(numbers)) for cast in ids])
    return scenes if 1 < len(numbers) <= len(scenes) / 2 else None


def at_step(series: list[np.ndarray], step: int) -> np.ndarray:
    """Series [T+1,K,2] -> [E,K,2] at one step, or at the last of a shorter one. NaN fills up smaller scenes."""
    table = np.full((len(series), max(values.shape[1] for values in series), 2), np.nan)
    for row, values in zip(table, series, strict=True):
        row[: values.shape[1]] = values[min(step, len(values) - 1)]
    return table
