"""Judge a schema by the nats that it saves in describing the evidence, and improve it a condition at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from partwise.dynamics.schemas.literals import Literals

SURPRISE = 7.0
"""Nats that a change costs when no schema foresees it."""

SCHEMA_NATS, MOST_STEPS = 3.0, 20


class Labels(NamedTuple):
    """Rows, as bits, on which an effect is exactly right and not yet explained; right in direction only; and wrong."""

    hits: np.ndarray
    near: np.ndarray
    wrong: np.ndarray


def refine(literals: Literals, chosen: Sequence[int], labels: Labels) -> tuple[list[int], float]:
    """Add, drop and swap conditions while that saves more. Returns them and the saving."""
    chosen, saving = list(dict.fromkeys(chosen)), -np.inf
    for _ in range(MOST_STEPS):
        bases = [chosen, *([it for it in chosen if it != dropped] for dropped in chosen)]
        savings = np.array([_savings(literals, base, labels) for base in bases])
        base, added = np.unravel_index(savings.argmax(), savings.shape)
        if savings[base, added] <= (saving := savings[0, -1]) + 1e-6:
            break
        chosen, saving = bases[base] + [int(added)] * int(added < len(literals.costs)), savings[base, added]
    return chosen, float(saving)


def _savings(literals: Literals, chosen: Sequence[int], labels: Labels) -> np.ndarray:
    """[L+1]: with each condition added, and with none."""
    firing = literals.where(chosen)
    hits, near, wrong = (literals.count(firing & rows) for rows in labels)
    total = hits + near + wrong
    likelihood = xlogy(hits, hits) + xlogy(near, near) + xlogy(wrong, wrong) - xlogy(total, total)
    return SURPRISE * hits + likelihood - np.r_[literals.costs, 0] - literals.costs[list(chosen)].sum() - SCHEMA_NATS
