"""Hold learned rules against Breakout's engine: the chances of a bounce, and collisions with moving obstacles."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from partwise.core.games import Outcomes
from partwise.core.scenes import X, Y
from partwise.dynamics.schemas.grounding import list_fates
from partwise.evaluation.true_breakout import TrueGame, true_advance, true_gamers
from partwise.worlds.breakout import engine
from partwise.worlds.breakout.engine import BALLS, PADDLE, WALL
from partwise.worlds.games import play_game

LIGHT_SEARCH, NO_REDRAWS = 30, (-1, -1, -1)


def _games(env: Any, games: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """Frames, actions and the state before each action. The engine's own planner plays, so all models see the same."""
    for number in range(seed, seed + games):
        gamer, states = true_gamers(env, LIGHT_SEARCH)(number), list[np.ndarray]()

        def watch(frame: np.ndarray, info: Any, gamer: Any = gamer, states: list = states) -> int:
            states.append(env.unwrapped.state.copy())
            return gamer(frame, info)

        game = play_game(env, watch, number)
        yield game.frames, game.arrays()["actions"], states


def bounce_error(model: Any, env: Any, games: int, seed: int) -> dict[str, float]:
    """Over the bounces that chance decides: the total variation between the true and the predicted next velocity."""
    layout, simulator, errors = env.unwrapped.layout, model.simulator(), list[tuple[float, float]]()
    truth, outcomes = TrueGame(layout, np.zeros(0)), Outcomes.room(engine.STATE_SIZE)
    for frames, actions, states in _games(env, games, seed):
        for scene, action, state in zip(map(model.eyes(), frames), actions.tolist(), states, strict=False):
            if (count := true_advance(truth, state, int(state[PADDLE]) - WALL, action, outcomes)) == 1:
                continue
            gaps, game = Counter[tuple[int, ...]](), simulator.game(scene)
            for after, chance in zip(outcomes.rests[:count], outcomes.chances, strict=False):
                gaps[tuple(((after - state)[BALLS : BALLS + 2] * (1, -1)).tolist())] += chance
            ignoring_chance = 1 - max(gaps.values())
            balls = np.flatnonzero((game.board.things[:, [X, Y]] == _ball(layout, state)).all(1))
            for dx, dy, vanishes, chance in game.fates[
                : list_fates(game, balls[0], action) if len(balls) else 0
            ].tolist():
                gaps[() if vanishes else (dx, dy)] -= chance
            errors.append((sum(gap for gap in gaps.values() if gap > 0), ignoring_chance))
    error, without = np.mean(errors, axis=0).tolist()
    return {"bounce_error": error, "bounce_error_ignoring_chance": without, "bounces": len(errors)}


def collisions_foreseen(model: Any, env: Any, games: int, seed: int, steps: int) -> dict[str, float]:
    """Where the engine, with no chance at work, has the ball meet an obstacle so many steps on: how often `predict`
    puts the ball on the very pixel that it bounces to, and how often a straight flight would.
    """
    layout, right = env.unwrapped.layout, list[tuple[bool, bool]]()
    for frames, actions, states in _games(env, games, seed):
        for start in range(1, len(actions) - steps):
            state, ahead = states[start].copy(), actions[start : start + steps]
            for action in ahead.tolist():
                collides = _meets_obstacle(layout, state)
                engine.tick(layout, state, NO_REDRAWS)
                state[PADDLE] = engine.slide(layout, int(state[PADDLE]), action, False)
            if collides:
                future = model.predict(frames[None, start - 1 : start + 1], ahead[None])[0, -1]
                found = (future.position[future.present].numpy() == _ball(layout, state)).all(1).any()
                straight = states[start][BALLS : BALLS + 2] + steps * states[start][BALLS + 2 : BALLS + 4]
                right.append((found, (straight == state[BALLS : BALLS + 2]).all()))
    foreseen, straight_on = np.mean(right, axis=0).tolist()
    return {"foreseen": foreseen, "straight_on": straight_on, "collisions": len(right)}


def _ball(layout: engine.Layout, state: np.ndarray) -> tuple[int, int]:
    """In the frame's coordinates."""
    return state[BALLS], layout.height - 1 - state[BALLS + 1]


def _meets_obstacle(layout: engine.Layout, state: np.ndarray) -> bool:
    x, y, vx, vy = state[BALLS : BALLS + 4].tolist()
    lefts = state[engine.OBSTACLES : engine.BRICKS : 2].tolist()
    return vy != 0 and any(engine.in_obstacle(lefts[it], it, x + vx, y + vy) for it in range(layout.obstacles))
