"""Breakout's own engine as a game to search: the ceiling for a planner, and the true chances of a bounce."""

from typing import Any, NamedTuple

import numpy as np

from partwise.control.player import GamePlayer
from partwise.core.compiled import implements, tight
from partwise.core.games import ABSENT, Outcomes, Steering, advance, steer, touching
from partwise.core.openings import opening_worths
from partwise.evaluation.games import Gamers
from partwise.methods.schema.settings import SchemaSettings
from partwise.worlds.boxes import LEFT, PRESENT, TOP, VX
from partwise.worlds.breakout.drawing import boxes
from partwise.worlds.breakout.engine import (
    BALLS,
    BRICK_WIDTH,
    BRICKS,
    BRICKS_LEFT_EDGE,
    PACES,
    PADDLE,
    PADDLE_HEIGHT,
    PADDLE_WIDTH,
    REDRAW_CHANCE,
    ROWS,
    SLIP_CHANCE,
    WALL,
    Layout,
    brick_at,
    slide,
    tick,
)
from partwise.worlds.games import Gamer

NOWHERE, FASTEST = -100, 2
TARGET_PLACES = 3
"""Evenly spread, they stand for all those to which a random target may move."""


class TrueGame(NamedTuple):
    layout: Layout
    bonuses: np.ndarray
    """What the planner adds to each brick's reward."""


@tight
def _add(outcomes: Outcomes, count: int, chance: float, reward: float) -> int:
    """Keep the rest at `count`, or add its chance to an earlier one that is the same."""
    for earlier in range(count):
        same = True
        for place in range(outcomes.rests.shape[1]):
            same &= outcomes.rests[earlier, place] == outcomes.rests[count, place]
        if same:
            outcomes.chances[earlier] += chance
            return count
    outcomes.chances[count], outcomes.rewards[count] = chance, reward
    return count + 1


@implements(advance, TrueGame)
@tight
def true_advance(game: TrueGame, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    count, by_chance, hit = 0, 0, False
    for draws in range(4**game.layout.balls):
        redraws = (draws % 4 - 1, draws // 4 % 4 - 1, draws // 16 - 1)
        drawn = (redraws[0] >= 0) | (redraws[1] >= 0) << 1 | (redraws[2] >= 0) << 2
        place = 0
        while not drawn & ~by_chance and (place == 0 or (hit and game.layout.relocates and place < TARGET_PLACES)):
            state, chance = outcomes.rests[count], 1.0
            for index in range(len(rest)):
                state[index] = rest[index]
            state[PADDLE] = NOWHERE if pose == ABSENT else WALL + pose
            reward, hit, by_chance = tick(game.layout, state, redraws)
            state[PADDLE], place = NOWHERE, place + 1
            for ball in range(game.layout.balls):
                if by_chance >> ball & 1:
                    chance *= REDRAW_CHANCE / len(PACES) if redraws[ball] >= 0 else 1 - REDRAW_CHANCE
            if hit and game.layout.relocates:
                room, chance = game.layout.width - 2 * WALL - game.layout.columns * BRICK_WIDTH, chance / TARGET_PLACES
                state[BRICKS_LEFT_EDGE] = WALL + room * (2 * place - 1) // (2 * TARGET_PLACES)
                if brick_at(game.layout, state, state[BALLS], state[BALLS + 1]) >= 0:
                    state[BRICKS_LEFT_EDGE] = rest[BRICKS_LEFT_EDGE]
            bonus = 0.0
            for brick in range(len(game.bonuses) * hit):
                bonus += game.bonuses[brick] * (state[BRICKS + brick] != rest[BRICKS + brick])
            count = _add(outcomes, count, chance, reward + bonus)
        if not by_chance:
            break
    return count


@implements(steer, TrueGame)
@tight
def _steer(game: TrueGame, rest: np.ndarray, pose: int, action: int, outcomes: Outcomes) -> int:
    for slips in range(2):
        outcomes.poses[slips] = slide(game.layout, WALL + pose, action, slips == 1) - WALL
        outcomes.chances[slips], outcomes.rewards[slips] = SLIP_CHANCE if slips else 1 - SLIP_CHANCE, 0
    return 2


@implements(touching, TrueGame)
@tight
def _touching(game: TrueGame, rest: np.ndarray, near: np.ndarray) -> None:
    for at in range(BALLS, BALLS + 4 * game.layout.balls, 4):
        if rest[at + 3] and -FASTEST <= rest[at + 1] - game.layout.paddle_y < PADDLE_HEIGHT + FASTEST:
            near[max(rest[at] - WALL - PADDLE_WIDTH - FASTEST + 1, 0) : rest[at] - WALL + FASTEST + 1] = True


class TrueSituation(NamedTuple):
    game: TrueGame
    steering: Steering

    def locate(self, state: np.ndarray) -> tuple[np.ndarray, int]:
        rest = state.copy()
        rest[PADDLE] = NOWHERE
        return rest, int(state[PADDLE]) - WALL


def true_gamers(env: Any, search: int) -> Gamers:
    """The schemas' planner with its settings, reading the engine's state."""
    world, settings = env.unwrapped, SchemaSettings()
    steering = _steering(world.layout)

    def situate(state: np.ndarray) -> TrueSituation:
        return TrueSituation(TrueGame(world.layout, settings.opening * _openings(world, state)), steering)

    def gamer(seed: int) -> Gamer:
        player = GamePlayer(situate, settings.make_planner(), search, np.random.default_rng(seed))
        return lambda frame, info: player.act(world.state)

    return gamer


def _steering(layout: Layout) -> Steering:
    count, outcomes = layout.width - 2 * WALL - PADDLE_WIDTH + 1, Outcomes.room(1)
    poses, chances = np.zeros((count + 1, 3, 2), np.int32), np.zeros((count + 1, 3, 2), np.float32)
    for pose, action in np.ndindex(count, 3):
        _steer(TrueGame(layout, np.zeros(0)), outcomes.rests[0], pose, action, outcomes)
        poses[pose, action], chances[pose, action] = outcomes.poses[:2], outcomes.chances[:2]
    return Steering(poses, chances, np.zeros((count + 1, 3), np.float32), True, (count - 1) // FASTEST)


def _openings(world: Any, state: np.ndarray) -> np.ndarray:
    objects, grid = boxes(world.layout, state), np.where(world.backdrop.any(-1), -2, -1)
    movers, bricks = np.split(objects, [len(objects) - ROWS * world.layout.columns])
    for number, (present, left, top, width, height) in enumerate(bricks[:, :VX].tolist()):
        grid[top : top + height * present, left : left + width] = number
    return opening_worths(grid, len(bricks), movers[movers[:, PRESENT] > 0][:, [LEFT, TOP]])
