"""Breakout as a Gymnasium environment: serves, lives, and where the bricks stand."""

from typing import Any, ClassVar

import gymnasium
import numpy as np

from partwise.core.errors import SettingsError, unknown
from partwise.worlds.boxes import paint, truth_of
from partwise.worlds.breakout import engine
from partwise.worlds.breakout.drawing import boxes, walls
from partwise.worlds.breakout.engine import BALLS, BRICKS, BRICKS_LEFT_EDGE, PADDLE, ROWS, SPEED, WALL, Layout

MINI = Layout(width=39, height=57, columns=5)
VARIANTS = {
    "mini": MINI,
    "standard": Layout(),
    "offset-paddle": Layout(paddle_y=WALL + 11),
    "middle-wall": Layout(middle_wall=True),
    "random-target": Layout(columns=3, speed=2, relocates=True),
    "juggling": MINI._replace(columns=0, balls=3, speed=2),
    "half-negative": Layout(),
    "mini-mixed": MINI,
    "moving-obstacles": Layout(obstacles=3),
}
STEP_LIMIT, LIVES = 2500, 3
SERVE_HEIGHT = 43 / 116
SERVES = {1: [(-1, -1), (0, -1), (1, -1)], 2: [(-2, -1), (-2, -2), (-1, -2), (0, -2), (1, -2), (2, -2), (2, -1)]}

SERVE_INTERVAL, FALL_STEPS = 16, 22
"""Juggling serves its balls this many steps apart, each from the height that it takes this long to fall."""

NEGATIVE_SHARE = 1 / 3
"""Of the bricks of mini-mixed."""


class Breakout(gymnasium.Env):
    """Actions: 0 stays, 1 moves the paddle left and 2 right. A brick pays 1, and a lost ball -1."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 30}  # type: ignore[misc]
    transfer_kwargs = tuple({"variant": it} for it in ("standard", "middle-wall", "random-target", "juggling"))
    """The games that a report shows beside the one that was scored."""

    def __init__(self, variant: str = "mini", truth: bool = False, render_mode: str | None = "rgb_array") -> None:
        if variant not in VARIANTS:
            raise unknown("variant", str(variant), VARIANTS)
        self.variant, self.layout, self.truth, self.render_mode = variant, VARIANTS[variant], truth, render_mode
        self.backdrop = walls(self.layout)
        self.observation_space = gymnasium.spaces.Box(0, 255, self.backdrop.shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        layout, state = self.layout, np.zeros(engine.STATE_SIZE, np.int16)
        self.state, self.steps, self.served_at = state, 0, np.zeros(layout.balls, int)
        self.serves, self.next_serve = 0, 0
        state[PADDLE] = self.np_random.integers(WALL, layout.width - WALL - engine.PADDLE_WIDTH + 1)
        state[SPEED], state[BRICKS_LEFT_EDGE] = layout.speed, WALL
        state[BRICKS : BRICKS + ROWS * layout.columns] = self._worths().ravel()
        for number, speed in enumerate(engine.OBSTACLE_SPEEDS[: layout.obstacles]):
            state[engine.OBSTACLES + 2 * number :][:2] = (layout.width - engine.OBSTACLE_WIDTH) // 2, speed
        self._serve()
        if layout.relocates:
            self._relocate()
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if action not in (0, 1, 2):
            raise SettingsError(f"Breakout's actions are 0, 1 and 2, not {action!r}")
        layout, state = self.layout, self.state
        slip, *draws = self.np_random.random(1 + engine.MOST_BALLS).tolist()
        paces, chance = len(engine.PACES), engine.REDRAW_CHANCE
        redraws = tuple(int(draw / chance * paces) if draw < chance else -1 for draw in draws)
        reward, hit, _ = engine.tick(layout, state, redraws)
        state[PADDLE] = engine.slide(layout, int(state[PADDLE]), int(action), slip < engine.SLIP_CHANCE)
        self.steps += 1
        if hit and layout.relocates:
            self._relocate()
        over = bool(hit and state[BRICKS:].max() <= 0) or not self._serve()
        frame, info = self._observe()
        return frame, float(reward), over, self.steps >= STEP_LIMIT and not over, info

    def render(self) -> Any:
        return self._observe()[0]

    def get_state(self) -> dict[str, Any]:
        counts = {"steps": self.steps, "serves": self.serves, "next_serve": self.next_serve}
        return {"state": self.state.copy(), "served_at": self.served_at.copy(), **counts}

    def set_state(self, state: dict[str, Any]) -> None:
        self.state, self.served_at = state["state"].copy(), state["served_at"].copy()
        self.steps, self.serves, self.next_serve = state["steps"], state["serves"], state["next_serve"]

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        objects, info = boxes(self.layout, self.state), {}
        if self.truth:
            ids = np.arange(len(objects))
            ids[: self.layout.balls] += len(objects) * self.served_at  # each serve is a new ball
            info["truth"] = truth_of(objects, ids, self.backdrop.shape[:2])
        return paint(self.backdrop, objects), info

    def _worths(self) -> np.ndarray:
        worths = np.ones((ROWS, self.layout.columns), int)
        if self.variant == "half-negative":
            worths[:, slice(6) if self.np_random.random() < 0.5 else slice(6, None)] = -1
        elif self.variant == "mini-mixed":
            worths[self.np_random.random(worths.shape) < NEGATIVE_SHARE] = -1
        return worths

    def _serve(self) -> bool:
        """Put a missing ball into play when it is due. False if the lives are spent; juggling has no limit."""
        layout, rng, juggles = self.layout, self.np_random, self.layout.balls > 1
        missing = [ball for ball in range(layout.balls) if not self.state[BALLS + 4 * ball + 3]]
        if missing and not juggles and self.serves == LIVES:
            return False
        if missing and self.steps >= self.next_serve:
            vx, vy = rng.choice(np.array(SERVES[int(self.state[SPEED])]))
            y = layout.paddle_y + engine.PADDLE_HEIGHT - vy * FALL_STEPS if juggles else SERVE_HEIGHT * layout.height
            ball = layout.width // 2 + rng.integers(-2, 3), round(y) + rng.integers(2), vx, vy
            self.state[BALLS + 4 * missing[0] :][:4], self.served_at[missing[0]] = ball, self.steps
            self.serves, self.next_serve = self.serves + 1, self.steps + SERVE_INTERVAL * juggles
        return True

    def _relocate(self) -> None:
        """Anywhere along the row, but not onto the ball."""
        layout, state = self.layout, self.state
        while True:
            room = layout.width - WALL - layout.columns * engine.BRICK_WIDTH
            state[BRICKS_LEFT_EDGE] = self.np_random.integers(WALL, room + 1)
            if engine.brick_at(layout, state, int(state[BALLS]), int(state[BALLS + 1])) < 0:
                return
