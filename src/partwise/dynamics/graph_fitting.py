"""NCS's second level: cluster the states of entities that moved into nodes, and tag the edges with actions."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from partwise.core.fitting import by_group, k_means, robust_fit
from partwise.core.graph import SAME_PLACE, TransitionGraph, nearest_by_cosine

CLUSTERED_MASKS = 4000
FEW = 5
"""A node's own correction to an action counts for half when it rests on this many moves."""


def nodes_by_state(states: np.ndarray, count: int, merge: bool) -> np.ndarray:
    """states [N,S] -> each one's node [N]. With `merge`, clusters at the same place become one."""
    nodes = k_means(states, count, np.random.default_rng(0))
    if not merge:
        return nodes
    centres = by_group(np.median, states, nodes, nodes.max() + 1)
    return connected_components(cdist(centres, centres) < SAME_PLACE / 3)[1][nodes]


def nodes_by_mask(masks: np.ndarray, count: int) -> np.ndarray:
    """masks [N,h,w] -> each one's node [N]: clusters by intersection over union, which masks join by cosine."""
    rng, flat = np.random.default_rng(0), masks.reshape(len(masks), -1)
    sample = flat[rng.permutation(len(flat))[:CLUSTERED_MASKS]]
    clusters = k_means(sample, count, rng, _one_minus_iou)
    centres = by_group(np.mean, sample, clusters, clusters.max() + 1)
    return np.unique(nearest_by_cosine(flat, centres), return_inverse=True)[1]


def _one_minus_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = first @ second.T
    union = np.square(first).sum(1)[:, None] + np.square(second).sum(1) - shared
    return (1 - shared / union.clip(1e-6)).clip(0)


def fit_graph(
    nodes: np.ndarray, states: np.ndarray, masks: np.ndarray, standing: np.ndarray, actions: np.ndarray, median: bool
) -> TransitionGraph:
    """From N moves: at both ends, the mover's node [N,2], state [N,2,S], mask [N,2,h,w] and whether it stood on its
    own [N,2]; and the actions [N,A]. An edge keeps the `median` of its actions, or else the latest.
    """
    count, (sources, targets), members = int(nodes.max()) + 1, nodes.T, nodes.ravel()
    places = by_group(np.median if median else np.mean, np.concatenate(states), members, count)
    spread = np.linalg.norm(np.concatenate(states) - places[members], axis=1)
    edges, between = sources * count + targets, sources != targets
    tags = by_group(np.median if median else _latest, actions[between], edges[between], count**2)

    inputs = states.reshape(len(states), -1)
    weights = robust_fit(inputs, actions)
    left = actions - inputs @ weights[:-1] - weights[-1]
    picks = _correction(left, sources, count)
    return TransitionGraph(
        states=places,
        radius=by_group(lambda values, axis: np.quantile(values, 0.98), spread, members, count),
        masks=by_group(np.mean, np.concatenate(masks), members, count),
        standing=by_group(np.mean, standing.ravel(), members, count),
        counts=np.bincount(edges[between], minlength=count**2).reshape(count, count),
        actions=tags.reshape(count, count, -1),
        slope=weights[:-1],
        picks=picks + weights[-1],
        drops=_correction(left - picks[sources], targets, count),
    )


def _latest(actions: np.ndarray, axis: int) -> np.ndarray:
    return actions[-1]


def _correction(residuals: np.ndarray, nodes: np.ndarray, count: int) -> np.ndarray:
    seen = np.bincount(nodes, minlength=count)[:, None]
    return by_group(np.median, residuals, nodes, count) * seen / (seen + FEW)
