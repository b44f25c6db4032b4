"""Rendering on a machine without a screen."""

import os
import sys

from partwise.core.errors import SettingsError


def prefer_egl() -> None:
    """MuJoCo's default needs a window. It reads this choice once, when it is first imported."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("MUJOCO_GL", "egl")


def cannot_render(error: Exception) -> SettingsError:
    return SettingsError(
        f"the world cannot render here ({error}); without a display, MuJoCo needs EGL (apt install libegl1) "
        "and MUJOCO_GL=egl before it is imported"
    )
