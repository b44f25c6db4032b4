"""Equivariance error: how much a model's belief in a transition changes when other objects make the same move."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from partwise.evaluation.figures import Figures
from partwise.evaluation.ranking import mean_reciprocal_rank
from partwise.methods.model import WorldModel

CASES = 100


def equivariance_error[Transition](
    probability: Callable[[Transition], float], pairs: Iterable[Sequence[Transition]]
) -> float:
    """The mean of |T(s'|s,a) - T(σs'|σs,σa)| over pairs of a transition and its replacement."""
    return float(np.mean([abs(probability(original) - probability(replaced)) for original, replaced in pairs]))


def score_equivariance(model: WorldModel, env: Any, seed: int) -> Figures:
    """For a world that offers `replacement_case`. A constant model has no error either, so MRR stands beside it."""
    rng, cases = np.random.default_rng(seed), []
    for number in range(CASES):
        env.reset(seed=seed + number)
        pair = env.unwrapped.replacement_case(rng)
        if np.isin([action for _, action, _ in pair], model.signature.layout.known()).all():
            cases += [(*case, env.unwrapped.random_play(rng)) for case in pair]
    if not cases:
        return {}
    frames, actions, outcomes, random = zip(*cases, strict=True)
    start, known = model.encode(np.stack(frames)), model.signature.layout.known()
    future, random_future = (
        model.roll_out(start[:, None], np.array(moves)[:, None], None, frames[0].shape[:2])[:, 0]
        for moves in (actions, np.where(np.isin(random, known), random, rng.choice(known, len(random))))
    )
    candidates = [model.encode(pictures).to(model.device) for pictures in outcomes]
    figures: Figures = {"equivariance_error": {}, "outcome_mrr": {}}
    for who, guess in {"model": future, "nothing_moves": start, "random_play": random_future}.items():
        guess = guess.to(model.device)
        energies = [model.energy(guess[[index]], choice)[0] for index, choice in enumerate(candidates)]  # truth first
        pairs = zip(energies[::2], energies[1::2], strict=True)
        figures["equivariance_error"][who] = equivariance_error(lambda energy: float((-energy).softmax(0)[0]), pairs)
        figures["outcome_mrr"][who] = mean_reciprocal_rank(np.array([int((~(it > it[0])).sum()) for it in energies]))
    return figures
