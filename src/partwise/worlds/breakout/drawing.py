"""What a state of Breakout looks like."""

import numpy as np

from partwise.core.compiled import compiled
from partwise.worlds.boxes import COLOUR, PRESENT, ROW_SIZE
from partwise.worlds.breakout.engine import (
    BALLS,
    BRICK_HEIGHT,
    BRICK_WIDTH,
    BRICKS,
    BRICKS_LEFT_EDGE,
    OBSTACLE_HEIGHT,
    OBSTACLE_WIDTH,
    OBSTACLE_YS,
    OBSTACLES,
    PADDLE,
    PADDLE_HEIGHT,
    PADDLE_WIDTH,
    ROWS,
    Layout,
    bricks_bottom,
    is_wall,
)

GREY, RED, PURPLE, WHITE = (142, 142, 142), (200, 72, 72), (150, 60, 190), (225, 225, 225)
ROW_COLOURS = ((66, 72, 200), (60, 170, 190), (72, 160, 72), (170, 170, 42), (205, 125, 45), (225, 120, 160))


@compiled
def walls(layout: Layout) -> np.ndarray:
    """[H,W,3]: the empty field."""
    frame = np.zeros((layout.height, layout.width, 3), np.uint8)
    for y, x in np.ndindex(layout.height, layout.width):
        if is_wall(layout, x, y):
            frame[layout.height - 1 - y, x] = GREY
    return frame


@compiled
def boxes(layout: Layout, state: np.ndarray) -> np.ndarray:
    """[K,ROW_SIZE]: the balls, the paddle, the obstacles and the bricks."""
    found = np.zeros((layout.balls + 1 + layout.obstacles + ROWS * layout.columns, ROW_SIZE), np.int64)

    def put(index, present, x, y, width, height, vx, vy, colour):  # type: ignore[no-untyped-def]
        found[index, PRESENT:COLOUR] = present, x, layout.height - y - height, width, height, vx, -vy
        found[index, COLOUR:] = colour

    for ball in range(layout.balls):
        x, y, vx, vy = state[BALLS + 4 * ball : BALLS + 4 * ball + 4].astype(np.int64)
        put(ball, int(vy != 0), x, y, 1, 1, vx, vy, RED)
    put(layout.balls, 1, np.int64(state[PADDLE]), layout.paddle_y, PADDLE_WIDTH, PADDLE_HEIGHT, 0, 0, RED)
    for number in range(layout.obstacles):
        x, vx = state[OBSTACLES + 2 * number : OBSTACLES + 2 * number + 2].astype(np.int64)
        put(layout.balls + 1 + number, 1, x, OBSTACLE_YS[number], OBSTACLE_WIDTH, OBSTACLE_HEIGHT, vx, 0, WHITE)
    for brick in range(ROWS * layout.columns):
        (row, column), worth = divmod(brick, layout.columns), state[BRICKS + brick]
        x, y = state[BRICKS_LEFT_EDGE] + column * BRICK_WIDTH, bricks_bottom(layout) + row * BRICK_HEIGHT
        index, colour = layout.balls + 1 + layout.obstacles + brick, PURPLE if worth < 0 else ROW_COLOURS[row]
        put(index, int(worth != 0), x, y, BRICK_WIDTH, BRICK_HEIGHT, 0, 0, colour)
    return found
