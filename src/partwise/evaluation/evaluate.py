"""Every score that a model's abilities and the data allow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from partwise.api import Source
from partwise.core.actions import ActionLayout
from partwise.core.errors import DataError
from partwise.core.progress import say
from partwise.core.settings import require_number
from partwise.data.episodes import Episodes
from partwise.evaluation.discovery import score_discovery
from partwise.evaluation.equivariance import score_equivariance
from partwise.evaluation.figures import Figures, in_order
from partwise.evaluation.games import COSTLY_GAMES, GAMES, score_games
from partwise.evaluation.planning import score_planning
from partwise.evaluation.prediction import POOL, score_prediction
from partwise.evaluation.pushing import score_keypoints
from partwise.evaluation.sources import FRESH_SEEDS, Trial, choose_trial, familiar_episodes
from partwise.evaluation.truth import with_checked_truth
from partwise.methods.model import Model, ObjectModel, WorldModel

EPISODES, GOALS, HORIZONS = 1000, 50, (1, 5, 10)
GAP_EPISODES, GAP_STEPS = 500, 5
RANDOM_GAMES, RANDOM_STEPS, PLAYERS_EPISODES = 10, 100, 200


@torch.no_grad()
def evaluate(
    model: Model,
    data: Source | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    episodes: int = EPISODES,
    goals: int = GOALS,
    games: int | None = None,
    horizons: Sequence[int] = HORIZONS,
    seed: int = 0,
    prediction_only: bool = False,
) -> dict[str, Any]:
    """Score `model` on a recording or a world: by default its own world's test split, or its held-out episodes.

    A world is asked for `episodes` episodes and `goals` goals, or for `games` games where reward is the task.
    The result is plain JSON, with
    `["figures"]["exact@5"]["model"]` and the like, and is kept in the run folder for the report.
    """
    goals, seed = require_number("goals", goals, least=0), require_number("seed", seed, least=0)
    horizons = [require_number("a horizon", steps) for steps in horizons] or [1]
    predicts, plays = isinstance(model, WorldModel), model.plays
    asked, steps = episodes if predicts else 1, max(horizons)
    if plays:
        asked, steps = (
            (min(episodes, PLAYERS_EPISODES), steps) if predicts else (min(episodes, RANDOM_GAMES), RANDOM_STEPS)
        )
    trial = choose_trial(model.run, data, env_kwargs, asked, steps, seed)
    scored = trial.episodes.like(episode for episode in trial.episodes if len(episode))
    if not scored:
        raise DataError(f"{trial.name} has no steps to predict; an episode needs at least two frames")
    model.require_view(scored.frame_size)
    model.signature.actions_of(scored)

    truth = ",".join(sorted(scored[0].truth))
    identity = f"{scored.fingerprint} horizons={horizons} goals={goals} seed={seed} prediction_only={prediction_only}"
    figures, notes, count = Figures(), list(trial.notes), len(scored) if predicts else goals
    verdicts = list[str]()
    if plays:
        games = (COSTLY_GAMES if model.can("cost_limit") else GAMES) if games is None else games
        games = 0 if prediction_only else require_number("games", games, least=0)
        figures, verdicts, count = score_games(model, replace(trial, episodes=scored), games, seed)
        notes, identity = verdicts + notes, f"{identity} games={games}"
    if isinstance(model, WorldModel):
        say(f"scoring on {len(scored)} episodes of {trial.name}")
        scored, truth_notes = with_checked_truth(scored)
        figures |= score_prediction(model, scored, horizons, seed)
        notes += truth_notes + _prediction_notes(model, scored, horizons, figures)
        if not prediction_only:
            figures |= _other_scores(model, trial, scored, seed)
    if trial.world is not None and goals and model.can("agent") and not (prediction_only or plays):
        with trial.open_world() as env:
            if "goal" in env.reset(seed=seed)[1]:
                figures |= score_planning(model, env, goals, seed + FRESH_SEEDS)
                notes.append(f"Planning is scored on {goals} goals.")
    if not figures:
        raise DataError("this model only acts, so it is scored on goals in a world that gives them; name such a world")

    scores = {"source": trial.name, "episodes": count, "seed": seed, "notes": notes, "figures": in_order(figures)}
    scores |= {"verdicts": verdicts} if verdicts else {}
    if model.run.finished:
        model.run.record_scores(f"{identity} truth={truth}", scores)
    return scores


def _prediction_notes(model: WorldModel, episodes: Episodes, horizons: Sequence[int], figures: Figures) -> list[str]:
    notes = [f"Predictions are ranked in pools of up to {min(len(episodes), POOL):,} episodes."]
    if (longest := max(map(len, episodes))) < max(horizons):
        notes.append(f"No episode has more than {longest} steps, so longer horizons are not scored.")
    if model.can("adjacency"):
        if not {"position", "masks"} <= episodes[0].truth.keys():
            notes.append("The error of moved objects needs true positions and masks (true_position, true_masks).")
    elif model.can("perceive") and not (model.plays or any(name.startswith("exact@") for name in figures)):
        notes.append("The exact score needs true cells (true_cells) in at least a few episodes.")
    return notes


def _other_scores(model: WorldModel, trial: Trial, episodes: Episodes, seed: int) -> Figures:
    figures = Figures()
    if isinstance(model, ObjectModel):
        figures = (score_keypoints if model.can("adjacency") else score_discovery)(model, episodes)
    if model.plays:
        return figures
    if familiar := familiar_episodes(model.run, trial, min(len(episodes), GAP_EPISODES), GAP_STEPS, seed):
        figures |= _gap(model, with_checked_truth(familiar)[0], episodes, seed)
    if trial.world is not None:
        with trial.open_world() as env:
            if hasattr(env.unwrapped, "replacement_case"):
                figures |= score_equivariance(model, env, seed + FRESH_SEEDS)
    return figures


def _gap(model: WorldModel, familiar: Episodes, unseen: Episodes, seed: int) -> Figures:
    """Scores on episodes like the training ones minus those on the trial's, in pools of one size."""
    steps = max(min(GAP_STEPS, *(max(map(len, side)) for side in (familiar, unseen))), 1)
    sides = [side.like(episode for episode in side if len(episode) >= steps) for side in (familiar, unseen)]
    if isinstance(layout := model.signature.actions, ActionLayout):
        known = layout.known()
        sides[0] = sides[0][np.flatnonzero([np.isin(actions, known).all() for actions in sides[0].discrete_actions()])]
    if not (size := min(GAP_EPISODES, *map(len, sides))):
        return {}
    train, test = (score_prediction(model, side[:size], [steps], seed) for side in sides)
    return {
        f"{kind}_gap@{steps}": {who: (train[name][who] or 0) - (test[name][who] or 0) for who in test[name]}
        for kind in ("exact", "mrr")
        if (name := f"{kind}@{steps}") in train.keys() & test.keys()
    }
