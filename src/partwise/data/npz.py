"""NumPy archives with `frames`, `actions` and, for scoring, `true_*`."""

from pathlib import Path
from typing import Any

import numpy as np

from partwise.core.errors import DataError
from partwise.core.progress import say
from partwise.data.episodes import SERIES, TRUTH_PREFIX, Episodes

FIELDS = ("frames", *SERIES, "terminated", "truncated", "lengths")


def read_npz(path: Path) -> Episodes:
    with np.load(path, allow_pickle=False) as archive:
        if "frames" not in archive:
            raise DataError(f"it has no 'frames' key, only {list(archive)}; save the pictures under that name")
        arrays = {key: _read(archive, key) for key in archive if key in FIELDS or key.startswith(TRUTH_PREFIX)}
    for key in [key for key in arrays if key.startswith(TRUTH_PREFIX)]:
        if arrays[key].shape[:1] != arrays["frames"].shape[:1]:
            say(f"{key} is left out, as its shape {list(arrays.pop(key).shape)} does not start like that of the frames")
    columns: dict[str, Any] = _unpad(arrays) if "lengths" in arrays else arrays
    truth = {key.removeprefix(TRUTH_PREFIX): columns.pop(key) for key in list(columns) if key.startswith(TRUTH_PREFIX)}
    return Episodes.from_arrays(**columns, truth=truth)


def _read(archive: Any, key: str) -> np.ndarray:
    try:
        return archive[key]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise DataError(
            f"{key!r} is a pickled object array, which is unsafe to open; pad ragged episodes to one length and add "
            "'lengths' (the steps in each), or pass the lists to Episodes.from_arrays"
        ) from error


def _unpad(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Cut padded episodes down to `lengths` [E], the steps in each."""
    lengths, (count, longest) = arrays.pop("lengths"), arrays["frames"].shape[:2]
    if lengths.shape != (count,) or lengths.dtype.kind not in "iu" or lengths.min() < 0 or lengths.max() >= longest:
        raise DataError(f"'lengths' must give the steps, 0 to {longest - 1}, in each of the {count} episodes")

    def cut(key: str, values: np.ndarray) -> Any:
        per_frame = values.ndim > 2 and values.shape[1] == longest
        if values.ndim < 2 or len(values) != count or (key.startswith(TRUTH_PREFIX) and not per_frame):
            return values
        return [row[: len(row) - (longest - 1 - int(steps))] for row, steps in zip(values, lengths, strict=True)]

    return {key: cut(key, values) for key, values in arrays.items()}
