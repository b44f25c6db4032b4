"""The baseline whose graph is not factorized: a node is a whole scene's set of states."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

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
    """Takes the shortest path to the goal's scene, and acts at random if there is none."""

    def __init__(self, stored: Mapping[str, np.ndarray], graph: TransitionGraph, actions: ActionRange) -> None:
        self.graph, self.actions, (sources, targets) = graph, actions, stored["edges"].T
        self.numbers = {tuple(n for n in row if n >= 0): number for number, row in enumerate(stored["scenes"].tolist())}
        self.tags = dict(zip(map(tuple, stored["edges"].tolist()), stored["actions"], strict=True))
        self.backwards = csr_array((np.ones(len(sources)), (targets, sources)), shape=(len(self.numbers),) * 2)

    def choose(self, scene: Scene, constraints: Constraints, failures: np.ndarray, rng: np.random.Generator) -> Move:
        start, end = (self.numbers.get(tuple(sorted(self.graph.bind(it.states)))) for it in (scene, constraints.goal))
        towards = -1 if start is None or end is None else breadth_first_order(self.backwards, end)[1][start]
        return Move(self.actions.sample(rng) if towards < 0 else self.tags[start, towards])

    def explain(self, scene: Scene, constraints: Constraints, slot: int) -> str:
        return "a graph of whole scenes does not say where single objects go"
