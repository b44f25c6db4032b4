from contextlib import closing

import gymnasium
import numpy as np
import torch

from partwise import Objects
from partwise.evaluation.planning import agents_of, attempts, random_play_in
from partwise.worlds.breakout.engine import BALLS, PADDLE, SPEED
from partwise.worlds.object_library import LibraryState
from partwise.worlds.rearrangement import Layout, RearrangementState, upright

SHAPES, RUSH_HOUR = "partwise/Shapes-v0", "partwise/RushHour-v0"
BLOCKS, TABLE, STACK = (f"partwise/{name}-v0" for name in ("BlockRearrange", "TableRearrange", "BlockStack"))
PUSH, MESHES = "partwise/PushBlocks-v0", "partwise/PushMeshes-v0"
BREAKOUT, WAREHOUSE = "partwise/Breakout-v0", "partwise/Warehouse-v0"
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


FREE = np.nan
PALETTE = [(0.9, 0.1, 0.1), (0.1, 0.8, 0.2), (0.2, 0.3, 0.95), (0.9, 0.9, 0.1), (0.9, 0.2, 0.9), (0.2, 0.9, 0.9)]


def arranged(places, goal=None, world=BLOCKS, colours=PALETTE):
    """A rearrangement world in a chosen state. A goal place of FREE may end anywhere."""
    env, count = gymnasium.make(world, objects=len(places)).unwrapped, len(places)
    layout = Layout(np.arange(count), np.array(colours[:count]), upright(count), np.array(places, float))
    goal = [np.broadcast_to(it, layout.places[0].shape) for it in goal or places]
    env.set_state(RearrangementState(layout, np.array(goal, float)))
    return env


def fractional_success(model, world, episodes, **kwargs):
    with closing(gymnasium.make(world, **kwargs)) as env:
        player = agents_of(model) if model else random_play_in(env)
        return np.mean([it.progress for it in attempts(env, player, episodes, seed=10_000)])


def breakout_with(ball, paddle, variant="standard"):
    """ball is x, y, vx, vy, with y upwards."""
    env = gymnasium.make(BREAKOUT, variant=variant).unwrapped
    env.reset(seed=0)
    env.state[BALLS : BALLS + 4], env.state[PADDLE], env.state[SPEED] = ball, paddle, max(map(abs, ball[2:]))
    return env


def warehouse_with(*rows):
    """A square of floor, # walls, Pits, Coins, Boxes and a Worker."""
    env = gymnasium.make(WAREHOUSE, size=len(rows) + 2).unwrapped
    env.lay_out(np.pad([[".#PCBW".index(cell) for cell in row] for row in rows], 1, constant_values=1))
    env.best_score = 5
    return env
