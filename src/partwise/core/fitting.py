"""Regression and clustering that a few wrong examples do not spoil."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

REFITS, ROUNDS = 10, 20
BINS, RAREST = 4, 10


def robust_fit(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """inputs [N,I], targets [N,O] -> weights [I+1,O], the constant last. Rows that fit badly count for little."""
    terms, trust = np.c_[inputs, np.ones(len(inputs))], np.ones((len(inputs), 1))
    for _ in range(REFITS):
        weights = np.linalg.lstsq(terms * trust, targets * trust, rcond=1e-5)[0]
        misses = np.linalg.norm((terms @ weights - targets) / (targets.std(0) + 1e-9), axis=1, keepdims=True)
        trust = (1 + (misses / (2 * np.median(misses) + 1e-9)) ** 2) ** -0.5
    return weights


def k_means(
    points: np.ndarray,
    count: int,
    rng: np.random.Generator,
    distance: Callable[[np.ndarray, np.ndarray], np.ndarray] = cdist,
) -> np.ndarray:
    """points [N,F] -> each one's cluster [N], numbered from 0 without gaps. `distance` maps [N,F], [M,F] to [N,M].

    The centres start spread out, as in k-means++.
    """
    chosen = [int(rng.integers(len(points)))]
    nearest = distance(points, points[chosen])[:, 0]
    while len(chosen) < count and (weights := nearest.astype(float) ** 2).any():
        chosen.append(rng.choice(len(points), p=weights / weights.sum()))
        nearest = np.minimum(nearest, distance(points, points[chosen[-1:]])[:, 0])
    centres = points[chosen]
    for _ in range(ROUNDS):
        clusters = np.unique(distance(points, centres).argmin(1), return_inverse=True)[1]
        centres = by_group(np.mean, points, clusters, int(clusters.max()) + 1)
    return clusters


def rarity(points: np.ndarray) -> np.ndarray:
    """points [N,F] -> [N], from 1 to RAREST: how few others have about the same value, on the axis where fewest do."""
    weights = np.ones(len(points))
    for values in points.T:
        least, greatest = np.quantile(values, [0.005, 0.995])
        bins = np.digitize(values, np.linspace(least, greatest, BINS + 1)[1:-1])
        weights = np.maximum(weights, np.bincount(bins).max() / np.bincount(bins)[bins])
    return weights.clip(max=RAREST)


def by_group(summary: Callable[..., np.ndarray], values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """values [N,...] in groups [N] -> [count,...]: `summary(members, axis=0)` of each group, and 0 for an empty one."""
    order, summaries = groups.argsort(kind="stable"), np.zeros((count, *values.shape[1:]), np.float32)
    present, starts = np.unique(groups[order], return_index=True)
    for group, members in zip(present, np.split(values[order], starts[1:]), strict=False):
        summaries[group] = summary(members, axis=0)
    return summaries
