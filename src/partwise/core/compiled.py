"""Loops that arrays do not fit, compiled by numba and kept on disk."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.extending import is_jitted, overload
from platformdirs import user_cache_path


def compiled(function: Callable[..., Any]) -> Any:
    return _cached(function)


def tight(function: Callable[..., Any]) -> Any:
    """For inner loops. They may not make arrays, and in return numba counts no references to those they are given."""
    return _cached(function, _nrt=False, forceinline=True)


def implements(call: Callable[..., Any], kind: type) -> Callable[[Any], Any]:
    """Let compiled code reach the decorated function through `call`, when its first argument is of this `kind`."""

    def register(function: Any) -> Any:
        @overload(call, jit_options={"_nrt": False, "error_model": "numpy"})
        @wraps(function.py_func)
        def choose(*arguments: Any) -> Any:
            return function.py_func if getattr(arguments[0], "instance_class", None) is kind else None

        return function

    return register


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    """numba notices a change to a function's own file alone, so the folder is named after what that imports too."""
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(usual or user_cache_path("partwise")) / _digest(inspect.getmodule(function)))
    try:
        return numba.njit(cache=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _digest(module: ModuleType) -> str:
    homes = {inspect.getmodule(it.py_func if is_jitted(it) else it) for it in vars(module).values()} - {module}
    ours = [_digest(home) for home in homes if home and home.__name__.startswith("partwise.")]
    return hashlib.sha256("".join([inspect.getsource(module), *sorted(ours)]).encode()).hexdigest()[:16]
