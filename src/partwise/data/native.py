"""The native format: a folder with one .npy file for each field, the episodes end to end, and a JSON index."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partwise.core.errors import DataError
from partwise.core.files import is_vacant, read_json, replacing

FORMAT_VERSION = 1
INDEX = "episodes.json"

Row = dict[str, np.ndarray]
"""One episode's arrays by name."""


def require_room_for_data(folder: Path) -> None:
    """Refuse a place that is plainly taken, before the work of making the data."""
    if not is_vacant(folder) and not (folder / INDEX).is_file():
        raise taken(folder)
    if folder.suffix.lower() in (".npz", ".h5", ".hdf5"):
        raise DataError(f"episodes are saved as a folder, not as a {folder.suffix} file; leave the suffix out")


def taken(folder: Path) -> DataError:
    return DataError(f"{folder} already holds something else; choose another place or remove it")


def write(folder: Path, rows: Sequence[Row], details: Mapping[str, Any]) -> None:
    names, fields = list(dict.fromkeys(name for row in rows for name in row)), {}
    with replacing(folder) as draft:
        draft.mkdir()
        for number, name in enumerate(names):
            # Truth keys are the user's text, so they may not be fit for a file name.
            file = f"{name}.npy" if name.isascii() and name.isidentifier() and name.islower() else f"field-{number}.npy"
            _write_joined(draft / file, [row[name] for row in rows if name in row])
            fields[name] = {"file": file, "shapes": [row[name].shape if name in row else None for row in rows]}
        index = {"format_version": FORMAT_VERSION, "episodes": len(rows), "details": details, "fields": fields}
        (draft / INDEX).write_text(json.dumps(index, default=str), encoding="utf-8")


def read(folder: Path) -> tuple[list[Row], dict[str, Any]]:
    index = read_json(folder / INDEX)
    if index["format_version"] > FORMAT_VERSION:
        raise DataError(f"it has data format {index['format_version']}, from a newer partwise; upgrade to read it")
    rows: list[Row] = [{} for _ in range(index["episodes"])]
    for name, field in index["fields"].items():
        values, start = np.asarray(np.load(folder / Path(field["file"]).name, mmap_mode="r")).reshape(-1), 0
        for row, shape in zip(rows, field["shapes"], strict=True):
            if shape is not None:
                row[name] = values[start : (start := start + math.prod(shape))].reshape(shape)
    return rows, index["details"]


def holds(folder: Path, rows: Sequence[Row]) -> bool:
    """Whether `folder` is a data set of exactly these episodes."""
    try:
        stored, _ = read(folder)
    except OSError, ValueError, KeyError:
        return False
    return len(stored) == len(rows) and all(
        old.keys() == new.keys() and all(np.array_equal(old[name], new[name]) for name in new)
        for old, new in zip(stored, rows, strict=True)
    )


def _write_joined(path: Path, arrays: Sequence[np.ndarray]) -> None:
    """Stream the arrays into one, joined along their first axis where their other axes agree, and flat otherwise."""
    dtype = np.result_type(*{array.dtype for array in arrays})
    if len({array.shape[1:] for array in arrays}) == 1 and all(array.ndim for array in arrays):
        shape = (sum(len(array) for array in arrays), *arrays[0].shape[1:])
    else:
        shape = (sum(array.size for array in arrays),)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for array in arrays:
            file.write(array.astype(dtype, copy=False).tobytes())
