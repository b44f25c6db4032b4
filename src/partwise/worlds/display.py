"""Rendering on a machine without a screen."""

import os
import sys
from contextlib import suppress
from importlib import import_module

from partwise.core.errors import SettingsError


def prefer_egl() -> None:
    """MuJoCo's default needs a window. It reads this choice once, when it is first imported."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("MUJOCO_GL", "egl")
        os.environ.setdefault("LP_NUM_THREADS", "0")  # Mesa's threads cost more than they save on small frames


def load_compilers_first() -> None:
    """Triton, which a CUDA build of torch imports with its first optimiser, crashes if it comes after Mesa."""
    with suppress(ImportError):
        import_module("triton")


def cannot_render(error: Exception) -> SettingsError:
    return SettingsError(
        f"the world cannot render here ({error}); without a display, MuJoCo needs EGL (apt install libegl1) "
        "and MUJOCO_GL=egl before it is imported"
    )
