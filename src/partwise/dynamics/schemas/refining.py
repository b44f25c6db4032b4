"""Judge a schema by the nats that it saves in describing the evidence, and improve it a condition at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from partwise.dynamics.schemas.literals import Literals

SURPRISE, NEAR_MISS = 6.0, 2.0
"""Nats that a change costs when no schema foresees it, and when one foresees only its direction."""

SCHEMA_NATS, MOST_STEPS, MOST_ROWS = 5.0, 20, 30_000
N_LOG_N = xlogy(*[np.arange(MOST_ROWS + 1)] * 2)


class Labels(NamedTuple):
    """Rows, as bits, on which an effect is exactly right; right in direction only; and wrong."""

    hits: np.ndarray
    near: np.ndarray
    wrong: np.ndarray
    fine: float = 0.0
    """Nats that a schema pays for each row on which it is wrong, beyond what it takes to describe it."""


class Coverage(NamedTuple):
    """Rows, as bits, that other schemas get exactly right; and those, or others, whose direction they get right."""

    exact: np.ndarray
    rough: np.ndarray


def refine(literals: Literals, chosen: Sequence[int], labels: Labels, covered: Coverage) -> tuple[list[int], float]:
    """Add, drop and swap conditions while that saves more. Returns them and the saving."""
    chosen, saving = list(dict.fromkeys(chosen)), -np.inf
    for _ in range(MOST_STEPS):
        bases = [chosen, *([it for it in chosen if it != dropped] for dropped in chosen)]
        savings = np.array([savings_of(literals, base, labels, covered) for base in bases])
        base, added = np.unravel_index(savings.argmax(), savings.shape)
        if savings[base, added] <= (saving := savings[0, -1]) + 1e-6:
            break
        chosen, saving = bases[base] + [int(added)] * int(added < len(literals.costs)), savings[base, added]
    return chosen, float(saving)


def savings_of(literals: Literals, chosen: Sequence[int], labels: Labels, covered: Coverage) -> np.ndarray:
    """[L+1]: with each condition added, and with none."""
    firing = literals.where(chosen)
    unforeseen = literals.count(firing & labels.hits & ~covered.rough)
    missed = literals.count(firing & labels.hits & covered.rough & ~covered.exact)
    hits, near, wrong = unforeseen + missed, *(literals.count(firing & rows) for rows in (labels.near, labels.wrong))
    total, cost = hits + near + wrong, np.append(literals.costs, 0) + literals.costs[list(chosen)].sum() + SCHEMA_NATS
    likelihood = N_LOG_N[hits] + N_LOG_N[near] + N_LOG_N[wrong] - N_LOG_N[total]
    return SURPRISE * unforeseen + NEAR_MISS * missed + likelihood - cost - labels.fine * wrong
