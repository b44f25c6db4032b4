"""Hits@1 and MRR. Ties count against the model, so that an encoder which sees nothing scores nothing."""

import numpy as np


def ranks(energy: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """energy [P,P] of prediction p against target q -> [P]: for each target, the rank of its own prediction.

    With groups [P], only predictions from the target's group compete.
    """
    rivals = ~(energy > energy.diagonal())  # written so that NaN loses too
    return (rivals if groups is None else rivals & (groups[:, None] == groups)).sum(0)


def hits_at_one(ranks: np.ndarray) -> float:
    return float(np.mean(ranks == 1))


def mean_reciprocal_rank(ranks: np.ndarray) -> float:
    return float(np.mean(1 / ranks))
