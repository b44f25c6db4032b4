"""Play a game from its frames."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partwise.control.player import GamePlayer
from partwise.core.errors import SettingsError
from partwise.core.scenes import Scene


class SchemaAgent:
    """For one episode: it follows things from frame to frame, so it must be shown every one."""

    def __init__(self, see: Callable[[Any, Any], Scene], player: GamePlayer) -> None:
        self.see, self.player = see, player

    def act(self, frame: np.ndarray, goal: Any = None, truth: Any = None) -> int:
        """`truth` is the world's, and only the oracle preset reads it."""
        if goal is not None:
            raise SettingsError("schemas play for reward and take no goal picture; leave `goal` out")
        return self.player.act(self.see(frame, truth))
