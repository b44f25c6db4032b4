"""A user's world may fail in any way, and what it gave until then is worth keeping."""

from typing import Any

import numpy as np

from partwise.core.errors import DataError
from partwise.core.progress import say

TRIES = 3
"""Failures in a row, with no step between them, after which a world is given up."""


def require_finite(*values: Any) -> None:
    if not all(np.isfinite(it).all() for it in map(np.asarray, values) if it.dtype.kind == "f"):
        raise ValueError("its frame, reward or cost is not finite")


def say_failure(steps: int, error: Exception) -> None:
    say(f"the world failed after {steps} steps of an episode, which are kept ({type(error).__name__}: {error})")


def failed(when: str, error: Exception) -> DataError:
    return DataError(f"the world failed {when} ({type(error).__name__}: {error}); mend it and repeat the command")
