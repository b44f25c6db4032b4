"""The baseline whose graph is not factorized: a node is a whole scene's set of states."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from partwise.control.constraints import Constraints, Move, Scene
from partwise.core.actions import ActionRange
from partwise.core.graph import TransitionGraph


def scene_graph(
    nodes: np.ndarray, present: np.ndarray, frames: np.ndarray, actions: np.ndarray
) -> dict[str, np.ndarray]:
    """From each entity's node in frames [F,K], and transitions between frames [N,2] with their actions [N,A]."""
    scenes, numbers = np.unique(np.sort(np.where(present, nodes, -1)), axis=0, return_inverse=True)
    return {"scenes": scenes, "edges": numbers.ravel()[frames], "actions": actions}


class MonolithicSearch:
    """Takes the shortest path to a scene that holds all of the goal's states, and acts at random if there is none."""

    def __init__(self, stored: Mapping[str, np.ndarray], graph: TransitionGraph, actions: ActionRange) -> None:
        self.stored, self.graph, self.actions, (sources, targets) = stored, graph, actions, stored["edges"].T
        self.backwards = csr_array((np.ones(len(sources), bool), (targets, sources)), (len(stored["scenes"]),) * 2)

    def choose(
        self, scene: Scene, constraints: Constraints, failures: np.ndarray, rng: np.random.Generator
    ) -> Move | None:
        if not constraints.gaps(scene.states).any():
            return None
        scenes, nodes = self.stored["scenes"], np.sort(self.graph.bind(scene.states))
        padded = np.r_[np.full(max(scenes.shape[1] - len(nodes), 0), -1), nodes]
        starts = np.flatnonzero((scenes == padded).all(1)) if len(padded) == scenes.shape[1] else nodes[:0]
        if len(starts):
            ends = np.flatnonzero((scenes[..., None] == self.graph.bind(constraints.goal.states)).any(1).all(1))
            towards = dijkstra(self.backwards, indices=ends, min_only=True, return_predecessors=True)[1][starts[0]]
            for edge in np.flatnonzero((self.stored["edges"] == (starts[0], towards)).all(1))[-1:]:
                return Move(self.stored["actions"][edge])
        return Move(self.actions.sample(rng))

    def explain(self, scene: Scene, constraints: Constraints, slot: int) -> str:
        return "a graph of whole scenes does not say where single objects go"
