"""The rules of Breakout, on a state that is one short vector. Lengths are pixels, and y counts upwards."""

from typing import NamedTuple

import numpy as np

from partwise.core.compiled import tight

WALL, GAP_ABOVE_BRICKS = 2, 10
BRICK_WIDTH, BRICK_HEIGHT, ROWS, MOST_COLUMNS = 7, 3, 6, 11
PADDLE_WIDTH, PADDLE_HEIGHT = 10, 3
MIDDLE_WALL_WIDTH = 41
OBSTACLE_WIDTH, OBSTACLE_HEIGHT, OBSTACLE_YS, OBSTACLE_SPEEDS = 8, 4, (10, 18, 26), (1, -2, 2)
MOST_BALLS, BRICKS_TO_SPEED_UP, ROW_TO_SPEED_UP = 3, 4, 2

SLIP_CHANCE, REDRAW_CHANCE = 0.1, 0.25
PACES = ((2, 1), (2, 2), (1, 2))
"""What a fast, slanted ball's velocity is redrawn from, signs apart."""

PADDLE, SPEED, BROKEN, BRICKS_LEFT_EDGE, BALLS = range(5)
OBSTACLES = BALLS + 4 * MOST_BALLS
BRICKS = OBSTACLES + 2 * len(OBSTACLE_YS)
STATE_SIZE = BRICKS + ROWS * MOST_COLUMNS
"""A ball is x, y, vx, vy, with vy 0 out of play; an obstacle is x, vx; a brick is its reward, or 0 once broken."""


class Layout(NamedTuple):
    width: int = 81
    height: int = 116
    columns: int = MOST_COLUMNS
    paddle_y: int = WALL
    """As in the authors' engine, the paddle stands one wall's thickness above the floor."""
    balls: int = 1
    speed: int = 1
    middle_wall: bool = False
    obstacles: int = 0
    relocates: bool = False


@tight
def bricks_bottom(layout: Layout) -> int:
    return layout.height - WALL - GAP_ABOVE_BRICKS - ROWS * BRICK_HEIGHT


@tight
def brick_at(layout: Layout, state: np.ndarray, x: int, y: int) -> int:
    """The number of the brick that covers a pixel, or -1."""
    column, row = (x - state[BRICKS_LEFT_EDGE]) // BRICK_WIDTH, (y - bricks_bottom(layout)) // BRICK_HEIGHT
    brick = row * layout.columns + column
    return brick if 0 <= column < layout.columns and 0 <= row < ROWS and state[BRICKS + brick] else -1


@tight
def is_wall(layout: Layout, x: int, y: int) -> bool:
    if x < WALL or x >= layout.width - WALL or y >= layout.height - WALL:
        return True
    under_bricks = 0 < bricks_bottom(layout) - y <= WALL
    return layout.middle_wall and under_bricks and abs(x - layout.width // 2) <= MIDDLE_WALL_WIDTH // 2


@tight
def _in_paddle(layout: Layout, state: np.ndarray, x: int, y: int) -> bool:
    return 0 <= x - state[PADDLE] < PADDLE_WIDTH and 0 <= y - layout.paddle_y < PADDLE_HEIGHT


@tight
def in_obstacle(left: int, number: int, x: int, y: int) -> bool:
    return 0 <= x - left < OBSTACLE_WIDTH and 0 <= y - OBSTACLE_YS[number] < OBSTACLE_HEIGHT


@tight
def _is_solid(layout: Layout, state: np.ndarray, x: int, y: int, paddle_counts: bool) -> bool:
    for number in range(layout.obstacles):
        if in_obstacle(state[OBSTACLES + 2 * number], number, x, y):
            return True
    in_paddle = paddle_counts and _in_paddle(layout, state, x, y)
    return in_paddle or is_wall(layout, x, y) or brick_at(layout, state, x, y) >= 0


@tight
def _off_paddle(layout: Layout, state: np.ndarray, x: int, y: int, vy: int) -> tuple[int, int]:
    column = min(max(x - state[PADDLE], 0), PADDLE_WIDTH - 1)
    vx = column // 2 - 2 if state[SPEED] == 2 else (-1 if column < PADDLE_WIDTH // 2 else 1)
    vy = -vy if abs(vx) == 2 else -np.sign(vy) * state[SPEED]
    return (-vx if is_wall(layout, x + vx, y + vy) else vx), vy


@tight
def _fly(layout: Layout, state: np.ndarray, at: int, redraw: int) -> tuple[int, bool]:
    """Move the ball at state[at:]. Returns the brick that it hit or -1, and whether `redraw` mattered."""
    x, y, vx, vy = int(state[at]), int(state[at + 1]), int(state[at + 2]), int(state[at + 3])
    outside, brick, by_chance = not _in_paddle(layout, state, x, y), brick_at(layout, state, x + vx, y + vy), False
    new_vx, new_vy = vx, vy
    if outside and _in_paddle(layout, state, x + vx, y + vy):
        new_vx, new_vy = _off_paddle(layout, state, x, y, vy)
    elif _is_solid(layout, state, x + vx, y + vy, outside):
        across = _is_solid(layout, state, x + vx, y, outside)
        upright = not across and _is_solid(layout, state, x, y + vy, outside)
        new_vx, new_vy = (vx if upright else -vx), (vy if across else -vy)
        by_chance = (across or upright) and vx != 0 and max(abs(vx), abs(vy)) == 2
        if by_chance and redraw >= 0:
            new_vx, new_vy = np.sign(new_vx) * PACES[redraw][0], np.sign(new_vy) * PACES[redraw][1]
        if _is_solid(layout, state, x + new_vx, y + new_vy, outside):
            new_vx, new_vy = -vx, -vy
    if not _is_solid(layout, state, x + new_vx, y + new_vy, False):
        state[at], state[at + 1] = x + new_vx, y + new_vy
    state[at + 2], state[at + 3] = new_vx, new_vy
    return brick, by_chance


@tight
def _move_obstacle(layout: Layout, state: np.ndarray, number: int) -> None:
    at = OBSTACLES + 2 * number
    for _ in range(2):
        left = state[at] + state[at + 1]
        free = WALL <= left <= layout.width - WALL - OBSTACLE_WIDTH
        for ball in range(BALLS, BALLS + 4 * layout.balls, 4):
            free &= not (state[ball + 3] and in_obstacle(left, number, state[ball], state[ball + 1]))
        if free:
            state[at] = left
            return
        state[at + 1] = -state[at + 1]


@tight
def slide(layout: Layout, left: int, action: int, slips: bool) -> int:
    """The paddle's left end after an action: 0 stays, 1 goes left and 2 goes right."""
    step = (0, -1, 1)[action] * (1 if slips else 2)
    return min(max(left + step, WALL), layout.width - WALL - PADDLE_WIDTH)


@tight
def tick(layout: Layout, state: np.ndarray, redraws: tuple[int, int, int]) -> tuple[int, bool, int]:
    """Move everything but the paddle, in place. Each ball has one of the PACES to redraw, or -1 for none.

    Returns the reward, whether a brick was hit, and a bit for each ball whose redraw mattered.
    """
    reward, highest_row, by_chance = 0, -1, 0
    for ball in range(layout.balls):
        if state[BALLS + 4 * ball + 3]:
            brick, mattered = _fly(layout, state, BALLS + 4 * ball, redraws[ball])
            by_chance |= mattered << ball
            if brick >= 0:
                reward, highest_row = reward + state[BRICKS + brick], max(highest_row, brick // layout.columns)
                if not layout.relocates:
                    state[BRICKS + brick], state[BROKEN] = 0, state[BROKEN] + 1
    for number in range(layout.obstacles):
        _move_obstacle(layout, state, number)
    speeds_up = state[SPEED] == 1 and (state[BROKEN] >= BRICKS_TO_SPEED_UP or highest_row >= ROW_TO_SPEED_UP)
    state[SPEED] += speeds_up
    for at in range(BALLS, BALLS + 4 * layout.balls, 4):
        if speeds_up:
            state[at + 2], state[at + 3] = 2 * state[at + 2], 2 * state[at + 3]
        if state[at + 3] and state[at + 1] <= 0:
            reward -= 1
            state[at] = state[at + 1] = state[at + 2] = state[at + 3] = 0
    return min(max(reward, -1), 1), highest_row >= 0, by_chance
