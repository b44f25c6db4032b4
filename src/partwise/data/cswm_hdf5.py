"""The HDF5 layout of the C-SWM and HOWM reference code: one numbered group of transitions for each episode."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from partwise.core.errors import DataError
from partwise.data.episodes import Episodes

TRUTH = {"cells": "pos", "ids": "ids"}
"""Our name for each of their ground-truth series."""


def read_cswm_hdf5(path: Path) -> Episodes:
    with h5py.File(path, "r") as file:
        groups = [file[name] for name in sorted(filter(str.isdigit, file), key=int)]
        if not groups or not all({"obs", "action", "next_obs"} <= set(group) for group in groups):
            raise DataError(f"expected groups '0', '1', ... with obs, action and next_obs, found {list(file)[:5]}")
        truth = {
            ours: [_chain(group, theirs) for group in groups]
            for ours, theirs in TRUTH.items()
            if all(theirs in group and f"next_{theirs}" in group for group in groups)
        }
        frames = [_chain(group, "obs") for group in groups]
        return Episodes.from_arrays(frames, [group["action"][()] for group in groups], truth=truth)


def _chain(group: Any, key: str) -> np.ndarray:
    """`key` [T,...] and next_`key` [T,...] -> [T+1,...]."""
    before, after = group[key][()], group[f"next_{key}"][()]
    if not np.array_equal(before[1:], after[:-1], equal_nan=True):
        raise DataError(f"episode {group.name[1:]}: next_{key} is not the following {key}, so its steps do not line up")
    return np.concatenate([before, after[-1:]])
