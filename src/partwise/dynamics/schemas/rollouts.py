"""Follow the likeliest course of events."""

import numpy as np

from partwise.core.boards import PRESENT
from partwise.core.compiled import compiled
from partwise.core.games import ABSENT, Outcomes
from partwise.core.scenes import IDENTITY
from partwise.dynamics.schemas.grounding import SchemaGame, next_rests, place
from partwise.dynamics.schemas.situations import locate


def roll_out(game: SchemaGame, shown: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
    """The things [K,7] that are `shown`, after each action. One that has vanished gets a negative identity.

    No thing of the game may be set apart as steered. Where no schema says what a moving thing does, all stand still.
    """
    things = game.board.things
    rest, _ = locate(things, game.board.movers, 0, game.pose_at, things)
    order = np.argsort(things[:, IDENTITY])
    slots = order[np.searchsorted(things[order, IDENTITY], shown[:, IDENTITY])]
    return list(_follow(game, rest, np.ascontiguousarray(actions), Outcomes.room(len(rest)))[:, slots])


@compiled
def _follow(game: SchemaGame, rest: np.ndarray, actions: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    things = game.board.things
    future = np.empty((len(actions), len(things), IDENTITY + 1), np.int32)
    for step, action in enumerate(actions):
        if next_rests(game, rest, ABSENT, action, outcomes):
            rest = outcomes.rests[0].copy()
        place(game, rest, ABSENT)
        for index, column in np.ndindex(future.shape[1:]):
            gone = -1 if column == IDENTITY else 0
            future[step, index, column] = things[index, column] if things[index, PRESENT] else gone
    return future
