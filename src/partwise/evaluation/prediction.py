"""Score a model's rollouts from the first frame of each episode, beside two baselines.

"Nothing moves" predicts the first frame. "Random play" is the model's rollout under other, random actions.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from partwise.core.actions import ActionLayout, ActionRange
from partwise.core.matching import align
from partwise.core.objects import Objects
from partwise.data.episodes import Episodes
from partwise.evaluation.exact import FEWEST_FRAMES, GridView, pick, positions_of
from partwise.evaluation.figures import Figures
from partwise.evaluation.ranking import hits_at_one, mean_reciprocal_rank, ranks
from partwise.evaluation.truth import at_step, scenes_of, true_series
from partwise.methods.model import WorldModel

POOL = 2000
"""The most episodes that are ranked against each other. More are split into equal pools."""

Guesses = dict[str, Objects]
"""The model's and each baseline's prediction [E,K] for one step."""


def score_prediction(model: WorldModel, episodes: Episodes, horizons: Sequence[int], seed: int = 0) -> Figures:
    """At each horizon, the episodes that are long enough are scored. None may be empty, and their truth is checked."""
    lengths = np.array([len(episode) for episode in episodes])
    horizons = [steps for steps in sorted(set(horizons)) if steps <= lengths.max()] or [int(lengths.max())]
    seen = {
        step: model.encode(np.stack([episode.frames[min(step, len(episode))] for episode in episodes]))
        for step in (0, *horizons)
    }
    recorded = np.stack([it[np.arange(horizons[-1]) % len(it)] for it in model.signature.actions_of(episodes)])
    random = _random_actions(recorded, model.signature.actions, np.random.default_rng(seed))
    future, random_future = (
        model.roll_out(seen[0][:, None], it, None, episodes.frame_size) for it in (recorded, random)
    )

    cells, scenes = true_series(episodes, "cells"), scenes_of(episodes)
    view = _grid_view(episodes, cells, seen) if cells and model.can("perceive") else None
    figures: Figures = {}
    for steps in horizons:
        rows = np.flatnonzero(lengths >= steps)
        start, actual = seen[0][rows], seen[steps][rows]
        guesses = {
            "model": future[rows, steps - 1],
            "nothing_moves": start,
            "random_play": random_future[rows, steps - 1],
        }
        found = _ranking(model, guesses, actual, None if scenes is None else scenes[rows])
        if model.can("perceive"):
            found["position_error"] = {who: _position_error(guess, actual) for who, guess in guesses.items()}
        if cells and view:
            first, last = at_step(cells, 0)[rows], at_step(cells, steps)[rows]
            slots = view.slots(first, positions_of(start))
            # "Nothing moves" is given the true cells, so that it does not suffer from the model's eyes.
            placed = {who: pick(positions_of(guess), slots) for who, guess in guesses.items()}
            placed["nothing_moves"] = view(first)
            if (told := np.isfinite(last).any((1, 2))).any():
                found["exact"] = {who: float(view.holds(last, at)[told].mean()) for who, at in placed.items()}
        figures |= {f"{kind}@{steps}": figure for kind, figure in found.items()}
    return figures


def _random_actions(recorded: np.ndarray, layout: ActionLayout | ActionRange, rng: np.random.Generator) -> np.ndarray:
    """[E,T,...]: any verb on any object that the episode addresses, or any action where they do not split."""
    if isinstance(layout, ActionRange):
        return layout.sample(rng, *recorded.shape[:2])
    random = rng.choice(layout.seen, recorded.shape)
    if layout.split is None:
        return random
    addressed = np.take_along_axis(recorded, rng.integers(recorded.shape[1], size=recorded.shape), axis=1)
    return addressed - layout.verb_of(addressed) + layout.verb_of(random)


def _grid_view(episodes: Episodes, cells: list[np.ndarray], seen: dict[int, Objects]) -> GridView | None:
    true_cells = np.concatenate([at_step(cells, step) for step in seen])
    sightings, enough = positions_of(Objects.cat(list(seen.values()))), np.isfinite(true_cells).any((1, 2)).sum()
    found = GridView.find(true_cells, sightings) if enough >= FEWEST_FRAMES else None
    if not (enough and (positions := true_series(episodes, "position"))):
        return found
    told = GridView.fit(true_cells, np.concatenate([at_step(positions, step) for step in seen]))
    # True positions in other units, or as y and x, miss objects that plainly stand on a grid.
    misses = found and told.explains(true_cells, sightings) < 0.5 and found.explains(true_cells, sightings) > 0.8
    return found if misses else told


def _ranking(model: WorldModel, guesses: Guesses, actual: Objects, scenes: np.ndarray | None) -> Figures:
    figures: Figures = defaultdict(dict)
    for who, guess in guesses.items():
        places = defaultdict(list)
        for pool in np.array_split(np.arange(len(actual)), math.ceil(len(actual) / POOL)):
            energy = model.energy(guess[pool].to(model.device), actual[pool].to(model.device)).cpu().numpy()
            places[""].append(ranks(energy))
            if scenes is not None:
                places["scene_"].append(ranks(energy, scenes[pool]))
        for prefix, pools in places.items():
            figures[f"{prefix}hits"][who] = hits_at_one(np.concatenate(pools))
            figures[f"{prefix}mrr"][who] = mean_reciprocal_rank(np.concatenate(pools))
    return dict(figures)


def _position_error(guess: Objects, actual: Objects) -> float | None:
    """The mean distance from where an object is predicted to where the model then sees it. It needs no truth."""
    distances = np.linalg.norm(positions_of(guess) - positions_of(align(actual, guess)[:, : guess.slots]), axis=-1)
    return float(np.nanmean(distances)) if np.isfinite(distances).any() else None
