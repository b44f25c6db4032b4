"""Score keypoints against true masks, and one-step predictions against how the objects truly moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partwise.core.objects import Objects
from partwise.data.episodes import Episodes
from partwise.evaluation.figures import Figures
from partwise.evaluation.truth import true_series

MOVED = 0.1
"""Pixels: an object whose centre went further has moved."""

MOST_STEPS, MOST_FRAMES = 10_000, 500


@dataclass(frozen=True)
class Steps:
    """N recorded steps with their truth."""

    frames: np.ndarray
    """[N,H,W,3]: before."""
    actions: np.ndarray
    masks: np.ndarray
    """[N,J,H,W] bool: before."""
    positions: np.ndarray
    """[N,J,2]: before."""
    moves: np.ndarray
    """[N,J,2]; NaN for objects that the scene lacks."""

    @staticmethod
    def that_move(episodes: Episodes) -> Steps | None:
        """Those in which some object moved; None without any, or without true positions and masks."""
        positions, masks = true_series(episodes, "position"), true_series(episodes, "masks")
        if positions is None or masks is None:
            return None
        slots, rows = max(it.shape[1] for it in positions), []
        for episode, actions, position, mask in zip(episodes, episodes.vector_actions(), positions, masks, strict=True):
            spare, moves = slots - position.shape[1], np.diff(position, axis=0)
            for step in np.flatnonzero((np.linalg.norm(moves, axis=-1) > MOVED).any(1)):
                padded = (np.r_[it[step], np.full((spare, 2), np.nan)] for it in (position, moves))
                shown = np.pad(mask[step] > 0.5, ((0, spare), (0, 0), (0, 0)))
                rows.append((episode.frames[step], actions[step], shown, *padded))
        return Steps(*map(np.stack, zip(*rows[:MOST_STEPS], strict=True))) if rows else None

    def errors(self, predicted: np.ndarray) -> np.ndarray:
        """Predicted moves [N,J,2] -> [N,J] in pixels; NaN for the objects that did not move."""
        moved = np.linalg.norm(self.moves, axis=-1) > MOVED
        return np.where(moved, np.linalg.norm(predicted - self.moves, axis=-1), np.nan)

    def figures(self, predicted: np.ndarray) -> Figures:
        error, still = (float(np.nanmean(self.errors(it))) for it in (predicted, np.zeros_like(predicted)))
        return {
            "moved_error": {"model": error, "nothing_moves": still},
            "moved_error_share": {"model": error / still, "nothing_moves": 1.0},
        }


def predicted_moves(model: Any, steps: Steps) -> np.ndarray:
    """[N,J,2]: the mean move of the keypoints on each object. One without keypoints is predicted to stay."""
    seen = model.perceive(steps.frames)
    future = model.roll_out(seen[:, None], steps.actions[:, None], None, steps.frames.shape[1:3])[:, 0]
    tied = _keypoints_on(steps.masks, seen)
    return tied @ (future.position - seen.position).numpy() / tied.sum(-1, keepdims=True).clip(1)


def score_keypoints(model: Any, episodes: Episodes) -> Figures:
    """Empty without true masks."""
    if (masks := true_series(episodes[:MOST_FRAMES], "masks")) is None:
        return {}
    # Last frames, because pushing brings objects together and to the frame's edge.
    seen, counts = model.perceive(np.stack([it.frames[-1] for it in episodes[:MOST_FRAMES]])), np.zeros(4)
    for number, shown in enumerate(it[-1] > 0.5 for it in masks):
        on = _keypoints_on(shown[None], seen[number][None])[0]
        counts += on.any(0).sum(), seen.present[number].sum(), on.any(1).sum(), shown.any((1, 2)).sum()
    on_objects, keypoints, covered, objects = counts.tolist()
    figures: Figures = {
        "keypoints_on_objects": {"model": on_objects / keypoints if keypoints else None},
        "objects_with_a_keypoint": {"model": covered / objects if objects else None},
    }
    steps = Steps.that_move(episodes)
    return figures | (steps.figures(predicted_moves(model, steps)) if steps else {})


def _keypoints_on(masks: np.ndarray, keypoints: Objects) -> np.ndarray:
    """masks [N,J,H,W], keypoints [N,K] -> [N,J,K] bool: whether the pixel under a keypoint shows the object."""
    across, down = np.moveaxis(keypoints.position.numpy().round().astype(int), -1, 0)
    inside = (
        keypoints.present.numpy() & (across >= 0) & (down >= 0) & (across < masks.shape[3]) & (down < masks.shape[2])
    )
    return (masks[np.arange(len(masks))[:, None], :, down * inside, across * inside] & inside[..., None]).swapaxes(1, 2)
