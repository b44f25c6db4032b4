"""Choose what a run is judged on, keeping its training data out of it."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partwise.api import Source, as_episodes
from partwise.core.errors import DataError
from partwise.data.episodes import Episodes
from partwise.training.runs import Run
from partwise.worlds.collect import collect
from partwise.worlds.make import World, make_visual_world, names_a_world

FRESH_SEEDS = 1_000_000_000
"""Added to a seed, so that a world does not replay the episodes that it gave for training."""


@dataclass(frozen=True)
class Trial:
    name: str
    episodes: Episodes
    notes: list[str]
    """What a reader of the scores must know about the episodes."""
    world: World | None = None
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)

    def open_world(self) -> closing[Any]:
        assert self.world is not None
        return closing(make_visual_world(self.world, self.env_kwargs))


def choose_trial(
    run: Run, data: Source | None, env_kwargs: Mapping[str, Any] | None, episodes: int, steps: int, seed: int
) -> Trial:
    """`data`, or by default the run's world, or its held-out episodes. A world is asked for `episodes` new ones."""
    trained = run.config()["data"]
    world: Any = reopenable_world(run) if data is None else data
    if names_a_world(world):
        kwargs = scoring_kwargs(run, world, env_kwargs)
        fresh = collect(world, episodes, steps, seed + FRESH_SEEDS, kwargs)
        details = [f"{key}={value}" for key, value in kwargs.items() if key != "truth"]
        name = " ".join([world if isinstance(world, str) else "a world", *details])
        return Trial(name, fresh, _distribution_notes(world, kwargs, trained), world, kwargs)
    if data is None:
        if (held_out := run.held_out()) is None:
            raise DataError(f"{run.folder} had too few episodes to hold any out; name a recording to score it on")
        return _without_training("the held-out part of its recording", as_episodes(held_out, env_kwargs), trained)
    given = as_episodes(data, env_kwargs)
    name = f"episodes {given.fingerprint[:8]}" if isinstance(data, Episodes) else Path(str(data)).resolve().name
    return _without_training(name, given, trained)


def _without_training(name: str, given: Episodes, trained: Mapping[str, Any]) -> Trial:
    trained_on = set(trained["trained_on"].split())
    new = given.like(episode for episode in given if episode.digest not in trained_on)
    if not new:
        return Trial(name, given, [f"All {len(given)} episodes were trained on, so these scores flatter the model."])
    left_out = f"{len(given) - len(new)} of the {len(given)} episodes were trained on, and are left out."
    return Trial(name, new, [left_out] if len(new) < len(given) else [])


def reopenable_world(run: Run) -> str | None:
    """The run's world, if it is one of ours: opening another may run code that the caller has not named."""
    world = run.config()["data"]["env_id"]
    return world if world and world.startswith("partwise/") and ":" not in world else None


def scoring_kwargs(run: Run, world: World, asked: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those that the run was trained with, then the world's own `scoring_kwargs` (its test split), then `asked`."""
    trained = run.config()["data"]
    inherited = dict(trained["env_kwargs"]) if world == trained["env_id"] else {}
    inherited.pop("scene", None)  # a scene's number holds within one split
    with closing(make_visual_world(world, inherited | dict(asked or {}))) as env:
        return inherited | dict(getattr(env.unwrapped, "scoring_kwargs", {})) | dict(asked or {})


def familiar_episodes(run: Run, trial: Trial, episodes: int, steps: int, seed: int) -> Episodes | None:
    """New episodes like those of training, for the train/test gap; None if the trial is itself like them."""
    trained = run.config()["data"]
    if trial.world is not None and trial.world == trained["env_id"]:
        truth = {"truth": True} if trial.env_kwargs.get("truth") else {}
        if (kwargs := trained["env_kwargs"] | truth) == trial.env_kwargs:
            return None
        return collect(trial.world, episodes, steps, seed + 2 * FRESH_SEEDS, kwargs)
    held_out = run.held_out()
    if held_out is None or {episode.digest for episode in held_out} & {episode.digest for episode in trial.episodes}:
        return None
    return held_out


def _distribution_notes(world: World, kwargs: Mapping[str, Any], trained: Mapping[str, Any]) -> list[str]:
    if world != trained["env_id"]:
        return ["The run was not trained in this world."] if trained["env_id"] and isinstance(world, str) else []
    casts, actions = [], []
    for arguments in (kwargs, trained["env_kwargs"]):
        with closing(make_visual_world(world, arguments)) as env:
            casts.append(set(getattr(env.unwrapped, "scenes", ())))
            actions.append(env.action_space)
    if actions[0] != actions[1]:
        return ["These arguments give the world other actions than in training, so its objects may be others too."]
    if casts[0] & casts[1]:
        return ["In-distribution: these combinations of objects also occur in training."]
    return ["None of these combinations of objects occurs in training."] if casts[0] else []
