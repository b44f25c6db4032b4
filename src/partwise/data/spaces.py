"""Action spaces as JSON."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces


def space_to_json(space: Space | None) -> dict[str, Any] | None:
    """None for a kind of space that episodes do not describe."""
    if isinstance(space, spaces.Discrete):
        return {"kind": "discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "multi-discrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.Box):
        return {"kind": "box", "low": space.low.tolist(), "high": space.high.tolist(), "dtype": str(space.dtype)}
    return None


def space_from_json(described: dict[str, Any] | None) -> Space | None:
    match described:
        case {"kind": "discrete", "n": n, "start": start}:
            return spaces.Discrete(n, start=start)
        case {"kind": "multi-discrete", "nvec": nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, start=start)
        case {"kind": "box", "low": low, "high": high, "dtype": dtype}:
            return spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype)
    return None
