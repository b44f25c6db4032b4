"""What a report shows of a model with keypoints and a graph on them."""

from functools import partial
from typing import Any

import numpy as np
import torch

from partwise.evaluation.sources import Trial
from partwise.report import charts, pictures
from partwise.report.exhibits import ROLLOUT_STEPS, Exhibit

EXAMPLES, SIDE = 4, 228
EMBEDDED_EPISODES, MOST_STEPS = 12, 200


def pushes(model: Any, trial: Trial) -> Exhibit:
    before, actions, after = _steps(trial)
    caption = (
        "The pushes that changed most. Keypoints, the edges whose probability is at least 0.5, and the push as an "
        "arrow, of about its length. By default only the keypoints near it pass messages. "
        "Below, what the decoder draws from the predicted keypoints, and the true frame."
    )
    shown = np.argsort(-_difference(before, after))[:EXAMPLES]
    return Exhibit("Pushes", caption, [_sheet(model, before[shown], actions[shown], after[shown])])


def worst_pushes(model: Any, trial: Trial) -> Exhibit:
    before, actions, after = _steps(trial)
    shown = np.argsort(-_difference(model.draw(before, actions[:, None])[:, 0], after))[:EXAMPLES]
    caption = f"Of {len(before)} pushes, those whose predicted frame is least like the true one."
    return Exhibit("The worst predictions", caption, [_sheet(model, before[shown], actions[shown], after[shown])])


def features(model: Any, trial: Trial) -> Exhibit | None:
    frames = np.concatenate([it.frames[: ROLLOUT_STEPS + 1] for it in trial.episodes[:EMBEDDED_EPISODES]])
    found = model.perceive(frames := np.unique(frames, axis=0), masks=True)
    if found.present.sum() < 4:
        return None
    caption = (
        f"t-SNE of the keypoints' features in {len(frames)} frames, each dot in the colour under its keypoint. "
        "The same spot of an object should gather, however it stands."
    )
    chart = charts.embedding(found.appearance[found.present].numpy(), pictures.colours_of(frames, found))
    return Exhibit("Node features", caption, [chart])


def _steps(trial: Trial) -> tuple[np.ndarray, ...]:
    """Frames before, actions, and frames after."""
    episodes = zip(trial.episodes, trial.episodes.vector_actions(), strict=True)
    steps = [step for it, actions in episodes for step in zip(it.frames, actions, it.frames[1:], strict=False)]
    return tuple(map(np.stack, zip(*steps[:MOST_STEPS], strict=True)))


def _difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.square(first.astype(np.float32) - second).mean((1, 2, 3))


def _sheet(model: Any, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> bytes:
    scenes, predicted = model.perceive(before), model.draw(before, actions[:, None])[:, 0]
    start, travel = model.frame.points(torch.from_numpy(actions)).chunk(2, dim=-1)
    arrows = model.frame.locate(torch.stack([start, start + 0.8 * travel], dim=1)) * max(before.shape[1:3]) - 0.5
    graphs = map(
        partial(pictures.with_keypoints, side=SIDE), before, scenes, model.adjacency(scenes), arrows, strict=True
    )
    rows = [
        [pictures.enlarged(it, name, SIDE) for it in row] for name, row in (("predicted", predicted), ("true", after))
    ]
    return pictures.as_png(pictures.sheet([list(graphs), *rows]))
