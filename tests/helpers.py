import gymnasium
import numpy as np
import torch

from partwise import Objects
from partwise.worlds.object_library import LibraryState

SHAPES, RUSH_HOUR = "partwise/Shapes-v0", "partwise/RushHour-v0"
SMALL_WORLD = {"library_size": 9, "objects": 4}
TINY = {"slot_steps": 60, "dynamics_steps": 20}
"""Enough to find some objects; for tests of the machinery."""


def arrays(episodes):
    return np.stack([it.frames for it in episodes]), np.stack([it.actions for it in episodes])


def same_weights(first, second):
    first, second = first.state_dict(), second.state_dict()
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def random_objects(*shape, appearance=7):
    state = torch.randn(*shape, 2)
    return Objects(10 * state, torch.ones(shape, dtype=torch.bool), torch.randn(*shape, appearance), state)


def staged(ids, cells, goal=None, world=SHAPES, library_size=9):
    """A world in a chosen state."""
    env = gymnasium.make(world, library_size=library_size, objects=len(ids), truth=True).unwrapped
    env.reset(seed=0)
    env.set_state(LibraryState(tuple(ids), tuple(cells), tuple(goal or [(9, 9)] * len(ids))))
    return env
