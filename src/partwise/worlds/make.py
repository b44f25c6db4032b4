"""Open a world from its id or from a function that makes it, so that its observations are frames."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import gymnasium
from gymnasium.envs.registration import parse_env_id

from partwise.core.errors import PartwiseError, SettingsError, unknown
from partwise.worlds import WORLDS
from partwise.worlds.display import cannot_render, prefer_egl

World = str | Callable[..., Any]


def names_a_world(source: object) -> TypeGuard[World]:
    """Whether `source` is meant as a world and not as a recording."""
    if not isinstance(source, str):
        return callable(source)
    if Path(source).exists():
        return False
    try:
        namespace, name, version = parse_env_id(source.rpartition(":")[2])
    except gymnasium.error.Error:
        return False
    ours = {parse_env_id(world)[1].lower() for world in WORLDS}
    return version is not None or namespace == "partwise" or (namespace is None and name.lower() in ours)


def make_world(world: World, env_kwargs: Mapping[str, Any] | None = None) -> Any:
    """A Gymnasium environment, or a vector of them if the function makes one."""
    prefer_egl()
    if callable(world):
        return CostInInfo(env) if isinstance(env := world(**env_kwargs or {}), gymnasium.Env) else env
    try:
        env = gymnasium.make(world, **env_kwargs or {})
    except (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv) as error:
        raise unknown("world", world, gymnasium.registry) from error
    except TypeError as error:
        raise SettingsError(f"{world} does not take these arguments: {str(error).split(' was raised')[0]}") from error
    except PartwiseError:
        raise
    except (gymnasium.error.Error, ImportError, ValueError, AssertionError) as error:
        raise SettingsError(f"cannot open the world {world!r}: {error}") from error
    return env if world in WORLDS else _adapted_within(env)


class CostInInfo(gymnasium.Wrapper):
    """Safety-Gymnasium's `step` has a sixth value, the cost, after the reward. This moves it into `info`."""

    def step(self, action: Any) -> Any:
        result: Any = self.env.step(action)
        if len(result) != 6:
            return result
        observation, reward, cost, terminated, truncated, info = result
        return observation, reward, terminated, truncated, {**info, "cost": cost}


def _adapted_within(env: Any) -> Any:
    """Beneath the wrappers that `gymnasium.make` adds, as they take five values."""
    if not type(env).__module__.startswith("gymnasium.wrappers"):
        return CostInInfo(env)
    env.env = _adapted_within(env.env)
    return env


def shows_frames(space: gymnasium.Space) -> bool:
    return isinstance(space, gymnasium.spaces.Box) and len(space.shape) >= 2


def make_visual_world(world: World, env_kwargs: Mapping[str, Any] | None = None) -> Any:
    """As `make_world`; a world that observes its state is rendered instead."""
    env = make_world(world, env_kwargs)
    if shows_frames(getattr(env, "single_observation_space", env.observation_space)):
        return env
    if isinstance(world, str) and env.render_mode is None and "rgb_array" in env.metadata.get("render_modes", ()):
        env.close()
        env = make_world(world, {**(env_kwargs or {}), "render_mode": "rgb_array"})
    if env.render_mode != "rgb_array" or not isinstance(env, gymnasium.Env):
        raise SettingsError("the world's observations are not frames; make it with render_mode='rgb_array'")
    try:
        return gymnasium.wrappers.AddRenderObservation(env)
    except gymnasium.error.DependencyNotInstalled as error:
        raise SettingsError(f"the world cannot render here: {error}") from error
    except Exception as error:  # graphics libraries each fail in a way of their own
        raise cannot_render(error) from error
