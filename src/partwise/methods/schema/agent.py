"""Play a game from its frames."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partwise.control.player import GamePlayer
from partwise.core.errors import SettingsError
from partwise.core.scenes import Scene


class SchemaAgent:
    """For one episode: it follows things from frame to frame, so it must be shown every one."""

    def __init__(self, see: Callable[[Any, Any], Scene], player: GamePlayer, actions: list[int]) -> None:
        self.see, self.player, self.actions = see, player, actions

    def act(self, frame: np.ndarray, goal: Any = None, *, last_action: Any = None, truth: Any = None) -> int:
        """It needs no `last_action`, as it goes by what it sees. Only the oracle preset reads the world's `truth`."""
        if goal is not None:
            raise SettingsError("schemas play for reward and take no goal picture; leave `goal` out")
        return self.actions[self.player.act(self.see(frame, truth))]
