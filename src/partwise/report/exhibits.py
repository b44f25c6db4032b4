"""What a report shows of one model. Each exhibit needs one of the model's abilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from partwise.core.objects import Objects
from partwise.data.episodes import Episode, Episodes
from partwise.evaluation.planning import Attempt, agents_of, attempt, attempts
from partwise.evaluation.sources import FRESH_SEEDS, Trial
from partwise.perception.images import shrink
from partwise.report import charts, pictures

EXAMPLES, ROLLOUTS, ROLLOUT_STEPS = 6, 2, 5
SCATTERED, HARDEST_TRIES = 25, 40


@dataclass(frozen=True)
class Exhibit:
    title: str
    caption: str
    images: list[bytes]
    """PNG or GIF."""
    lines: Sequence[str] = ()
    """If there are any, one stands beside each image."""


def objects_sheet(model: Any, episodes: Episodes) -> Image.Image:
    """The first frames of a few episodes, above the objects found in them."""
    frames = np.stack([episode.frames[0] for episode in episodes[:EXAMPLES]])
    scenes = model.perceive(frames, masks=True)
    if model.can("adjacency"):
        found = list(map(pictures.with_keypoints, frames, scenes, model.adjacency(scenes), strict=True))
    else:
        found = list(map(pictures.with_objects, frames, scenes, strict=True))
    return pictures.sheet([list(map(pictures.enlarged, frames)), found])


def imagined_plan(model: Any, start: np.ndarray, goal: np.ndarray) -> tuple[Any, bytes]:
    """The plan from one frame to another, and a GIF of what the model expects of it."""
    found, frames = model.plan(start, goal=goal), np.stack([start, shrink(goal, start.shape[:2])])
    backdrop = pictures.backdrop_of(frames, model.perceive(frames, masks=True))
    expected = _imagined(model, start, found.actions, found.objects, backdrop)
    return found, pictures.plan_animation([start, *expected], goal, "imagined")


def _imagined(
    model: Any, start: np.ndarray, actions: np.ndarray, future: Objects, backdrop: np.ndarray
) -> list[np.ndarray]:
    if model.can("draw"):
        return list(model.draw(start[None], actions[None])[0]) if len(actions) else []
    on_top = model.on_top(future) if model.can("on_top") else None
    return pictures.imagined(start, model.perceive(start[None], masks=True)[0], future, backdrop, on_top)


def objects(model: Any, trial: Trial) -> Exhibit:
    below = "the keypoints and their edges" if model.can("adjacency") else "each slot's mask"
    caption = f"Frames of {trial.name}, and below them {below}."
    return Exhibit("Discovered objects", caption, [pictures.as_png(objects_sheet(model, trial.episodes))])


def rollouts(model: Any, trial: Trial) -> Exhibit:
    frames = np.stack([episode.frames[step] for episode in trial.episodes[:EXAMPLES] for step in (0, -1)])
    backdrop, images = pictures.backdrop_of(frames, model.perceive(frames, masks=True)), []
    for episode in sorted(trial.episodes[:EXAMPLES], key=_liveliness, reverse=True)[:ROLLOUTS]:
        start, actions = episode.frames[:1], episode.actions[:ROLLOUT_STEPS]
        predicted = _imagined(model, start[0], actions, model.predict(start, actions[None])[0], backdrop)
        after = actions if episode.has_discrete_actions else range(1, len(actions) + 1)
        captions = ["true: start", *(f"true: after {'action' if actions.ndim == 1 else 'step'} {it}" for it in after)]
        rows = [
            list(map(pictures.enlarged, episode.frames, captions, strict=False)),
            [pictures.enlarged(start[0], "given"), *(pictures.enlarged(frame, "predicted") for frame in predicted)],
        ]
        images.append(pictures.as_png(pictures.sheet(rows)))
    how = (
        "Its decoder draws the rest"
        if model.can("draw")
        else "Its objects are cut out and drawn where it predicts them"
    )
    caption = f"The model sees the first frame and the actions. {how}."
    return Exhibit("Predicted beside true rollouts", caption, images)


def _liveliness(episode: Episode) -> float:
    """Blocked moves make dull pictures."""
    return float(np.abs(np.diff(episode.frames[: ROLLOUT_STEPS + 1].astype(float), axis=0)).sum())


def binding(model: Any, trial: Trial) -> Exhibit:
    frame = trial.episodes[0].frames[0]
    scene = model.perceive(frame[None], masks=True)
    images = [
        pictures.as_png(pictures.with_objects(frame, scene[0])),
        charts.binding_matrix(model.binding(scene)[0].numpy()),
    ]
    caption = "Which slot of this scene receives the actions of each object. It is learned without labels."
    return Exhibit("Action binding", caption, images)


def plan(model: Any, trial: Trial) -> Exhibit | None:
    if trial.world is not None:
        with trial.open_world() as env:
            tried = attempt(env, model.agent().act, FRESH_SEEDS)
        return Exhibit("A plan", f"Played in the world: {_ending(tried)}.", [_animation(tried)])
    if not model.can("plan"):
        return None
    episode = trial.episodes[0]
    found, animation = imagined_plan(model, episode.frames[0], episode.frames[-1])
    ending = "reaches it" if found.remaining_cost == 0 else "does not reach it"
    caption = f"From an episode's first frame towards its last. The model expects that this plan {ending}."
    return Exhibit("A plan", caption, [animation])


def hardest_episodes(model: Any, trial: Trial) -> Exhibit | None:
    """One solved and one failed, from a world that names its hardest tasks."""
    if trial.world is None:
        return None
    with trial.open_world() as env:
        if not (hardest := getattr(env.unwrapped, "hardest_kwargs", None)):
            return None
    first = dict[bool, Attempt]()
    with replace(trial, env_kwargs={**trial.env_kwargs, **hardest, "truth": False}).open_world() as env:
        for tried in attempts(env, agents_of(model), HARDEST_TRIES, FRESH_SEEDS):
            first.setdefault(tried.reached, tried)
            if len(first) == 2:
                break
    tasks = ", ".join(f"{key}={value}" for key, value in hardest.items())
    endings = [
        f"The first that {kind}: {_ending(first[reached])}." if reached in first else f"None of {HARDEST_TRIES} {kind}."
        for reached, kind in ((True, "was solved"), (False, "failed"))
    ]
    animations = [_animation(first[reached]) for reached in (True, False) if reached in first]
    return Exhibit("Solved and failed episodes", " ".join([f"With {tasks}.", *endings]), animations)


def _ending(tried: Attempt) -> str:
    ending = f"the goal is {'' if tried.reached else 'not '}reached in {len(tried.actions)} steps"
    return ending + (f", and the shortest plan has {tried.shortest}" if tried.shortest else "")


def _animation(tried: Attempt) -> bytes:
    return pictures.plan_animation(tried.frames, tried.goal, "solved" if tried.reached else "failed")
