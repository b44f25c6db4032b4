"""Model-free baselines for Breakout: stable-baselines3's advantage actor-critic, the synchronous form of A3C."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import safetensors.torch

from partwise.core.errors import SettingsError
from partwise.core.files import write_bytes
from partwise.core.progress import progress
from partwise.evaluation.games import Gamers
from partwise.worlds.boxes import COLOUR, WIDTH, paint
from partwise.worlds.breakout.drawing import boxes
from partwise.worlds.breakout.engine import BRICK_WIDTH, PADDLE_WIDTH
from partwise.worlds.make import make_world

WORLDS, CHUNK = 16, 2000
ENTITY_WIDTHS = (1, PADDLE_WIDTH, BRICK_WIDTH)
"""The ball, the paddle and the bricks each get a channel."""


class View:
    """The last two frames of one game, each with its entities if they are given, on a canvas of a fixed size."""

    def __init__(self, canvas: tuple[int, int], entities: bool) -> None:
        self.shape, self.entities = (2 * (6 if entities else 3), *canvas), entities
        self.last: np.ndarray | None = None

    def of(self, frame: np.ndarray, world: Any) -> np.ndarray:
        if self.entities:
            objects = boxes(world.layout, world.state)
            objects[:, COLOUR:] = 255 * (objects[:, WIDTH, None] == ENTITY_WIDTHS)
            frame = np.concatenate([frame, paint(np.zeros_like(frame), objects)], -1)
        now = np.zeros((frame.shape[2], *self.shape[1:]), np.uint8)
        now[:, -frame.shape[0] :, : frame.shape[1]] = frame.transpose(2, 0, 1)
        seen, self.last = np.concatenate([now if self.last is None else self.last, now]), now
        return seen


class _Viewed(gymnasium.ObservationWrapper):
    def __init__(self, env: gymnasium.Env, entities: bool) -> None:
        super().__init__(env)
        self.view = View(env.unwrapped.backdrop.shape[:2], entities)  # type: ignore[attr-defined]
        self.observation_space = gymnasium.spaces.Box(0, 255, self.view.shape, np.uint8)

    def reset(self, **options: Any) -> Any:
        self.view.last = None
        return super().reset(**options)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return self.view.of(observation, self.unwrapped)


class ActorCritic:
    """With the settings that stable-baselines3 publishes for Atari."""

    def __init__(self, world: str, variant: str, entities: bool, seed: int, device: str) -> None:
        try:
            from stable_baselines3 import A2C
            from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
            from stable_baselines3.common.vec_env import DummyVecEnv
        except ImportError as error:
            raise SettingsError("the a2c rows need stable-baselines3: pip install 'partwise[baselines]'") from error
        envs = DummyVecEnv([lambda: _Viewed(make_world(world, {"variant": variant}), entities)] * WORLDS)
        optimiser = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        self.learner = A2C(
            "CnnPolicy", envs, ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimiser, seed=seed, device=device
        )
        self.entities = entities

    def learn_until(self, steps: int) -> None:
        with progress("actor-critic", steps, self.learner.num_timesteps) as update:
            while (left := steps - self.learner.num_timesteps) > 0:
                self.learner.learn(min(left, CHUNK), reset_num_timesteps=False)
                update(self.learner.num_timesteps)

    def learn_once(self, steps: int, kept: Path) -> None:
        """The weights are kept in a file, and taken from there the next time."""
        if kept.exists():
            self.learner.policy.load_state_dict(safetensors.torch.load(kept.read_bytes()))
        else:
            self.learn_until(steps)
            weights = {name: it.cpu().clone() for name, it in self.learner.policy.state_dict().items()}
            write_bytes(kept, safetensors.torch.save(weights))

    def gamers(self, env: Any) -> Gamers:
        def gamer(seed: int) -> Any:
            view = View(self.learner.observation_space.shape[1:], self.entities)  # type: ignore[index,arg-type]
            self.learner.set_random_seed(seed)
            return lambda frame, info: int(self.learner.predict(view.of(frame, env.unwrapped))[0])

        return gamer
