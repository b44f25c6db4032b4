"""NCS's factorized transition graph: nodes are states of a single entity, and edges carry the actions between them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

SAME_PLACE = 0.3
"""States that are closer than this, in object widths, count as one."""

MASK_SIDE = 32


@dataclass(frozen=True)
class TransitionGraph:
    """M nodes, with states of S numbers and actions of A."""

    states: np.ndarray
    """[M,S]."""
    radius: np.ndarray
    """[M]: how far from it a node's members lie."""
    masks: np.ndarray
    """[M,MASK_SIDE,MASK_SIDE]: the average mask of its members."""
    standing: np.ndarray
    """[M]: the share of its members that were on top of no other entity."""
    counts: np.ndarray
    """[M,M]: how often an entity was seen to move from node i to node j."""
    actions: np.ndarray
    """[M,M,A]: the action on each such edge."""
    slope: np.ndarray
    """[2S,A]. With the next two: the action for any move, as a pick for its source plus a drop for its target."""
    picks: np.ndarray
    """[M,A]."""
    drops: np.ndarray
    """[M,A]."""

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def bind(self, states: np.ndarray) -> np.ndarray:
        """[...,S] -> [...]: the nearest node."""
        return cdist(states.reshape(-1, states.shape[-1]), self.states).argmin(1).reshape(states.shape[:-1])

    def bind_masks(self, masks: np.ndarray) -> np.ndarray:
        """[K,MASK_SIDE,MASK_SIDE] -> [K]: the node whose mask is nearest by cosine."""
        return nearest_by_cosine(masks.reshape(-1, self.masks[0].size), self.masks.reshape(len(self.masks), -1))

    def covers(self, states: np.ndarray) -> np.ndarray:
        """[K,S] -> [K]: whether an entity was ever moved to or from about there."""
        return (cdist(states, self.states) <= self.radius + SAME_PLACE).any(1)

    def action(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """States [...,S] -> the action [...,A] that is regressed for the move between them."""
        pick, drop = self.picks[self.bind(source)], self.drops[self.bind(target)]
        return np.concatenate([source, target], axis=-1) @ self.slope + pick + drop

    def inferred_edges(self) -> np.ndarray:
        """[M,M]: the edges seen, and all as short as those from a node once left to a node once entered."""
        seen, lengths = self.counts > 0, cdist(self.states, self.states)
        longest = np.quantile(lengths[seen], 0.999, method="lower") if seen.any() else 0
        return seen | (np.outer(seen.any(1), seen.any(0)) & (lengths <= longest + SAME_PLACE / 2))


def nearest_by_cosine(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """points [N,F], centres [M,F] -> [N]."""
    return (points @ centres.T / np.linalg.norm(centres, axis=1).clip(1e-6)).argmax(1)


def first_hops(edges: np.ndarray, start: int, stops: Iterable[int]) -> np.ndarray:
    """edges [M,M] -> [M]: for each node, the first on a shortest path to it that halts only at `stops`; -1 for none."""
    leaves = np.isin(np.arange(len(edges)), [start, *stops])
    before = shortest_path(edges & leaves[:, None], indices=start, unweighted=True, return_predecessors=True)[1]
    hops = np.where(before < 0, -1, np.arange(len(edges)))
    while (farther := (hops >= 0) & (before[hops] != start)).any():
        hops[farther] = before[hops[farther]]
    return hops
