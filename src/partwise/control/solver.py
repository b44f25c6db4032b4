"""NCS's controller: select a constraint, bind its two states to nodes, and execute the edge between them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from partwise.control.constraints import Constraints, Move, Scene
from partwise.core.actions import ActionRange
from partwise.core.graph import TransitionGraph, first_hops
from partwise.core.settings import setting

STANDS_ALONE = 0.8
"""A node is a place to put things aside if this share of its members were on top of nothing."""

ROOMY = 2.0
"""Object widths of room in the picture, past which one parking place is as good as another."""

RETRY_SPREAD = 0.08
"""Object widths by which the second attempt at a move differs from the first."""


@dataclass(frozen=True)
class Remedies:
    """Each goes past the published controller, which has none of them."""

    infer_edges: bool = setting(True, "Combine the pick of one edge with the drop of another, for moves never seen.")
    multi_hop: bool = setting(True, "Where there is no edge, go through free nodes, or on to another constraint.")
    park: bool = setting(True, "Serve free goal places first, and put aside what stands in one.")
    order: bool = setting(True, "Clear towers from the top and build them from the bottom.")
    refine: bool = setting(True, "Regress each action from the two states, in place of using their nodes' edge.")
    look_alikes: bool = setting(True, "Let entities go unmatched, and tell equal types apart by distance.")
    avoid_repeats: bool = setting(True, "After a move fails, try others first, and never the very same action.")
    remember: bool = setting(True, "Remember entities that others hide, wholly or in part.")


def one_way(obstructs: Callable[[np.ndarray], np.ndarray], offsets: np.ndarray) -> np.ndarray:
    """offsets [...,S] -> [...]: whether one is on top of the other. Two side by side are each in the other's way."""
    forth, back = obstructs(np.stack([offsets, -offsets]))
    return forth & ~back


@dataclass(frozen=True)
class _Dependencies:
    """[a,b] says that a ..."""

    covers: np.ndarray
    """keeps b from being lifted;"""
    blocks: np.ndarray
    """stands in b's goal place;"""
    above: np.ndarray
    """has a goal place that can be filled only after b's."""


@dataclass(frozen=True)
class ConstraintSolver:
    graph: TransitionGraph
    obstructs: Callable[[np.ndarray], np.ndarray]
    """An entity's state minus a place [...,S] -> [...] bool."""
    locate: Callable[[np.ndarray], np.ndarray]
    """States [...,S] -> spots in the picture [...,2]."""
    actions: ActionRange
    remedies: Remedies

    def choose(
        self, scene: Scene, constraints: Constraints, failures: np.ndarray, rng: np.random.Generator
    ) -> Move | None:
        tried = failures * self.remedies.avoid_repeats
        for slot, target in sorted(self._options(scene.states, constraints), key=lambda option: tried[option[0]]):
            target = self._parking(scene.states, slot, constraints) if target is None else target
            if target is not None and (move := self._towards(scene.states, slot, target, tried[slot], rng)):
                return move
            if not self.remedies.multi_hop:
                return Move(self.actions.sample(rng))
        return None

    def explain(self, scene: Scene, constraints: Constraints, slot: int) -> str:
        states, wanted = scene.states, constraints.wanted
        if not self._reachable(states, wanted)[slot]:
            return "no known move reaches its place"
        if not self._attainable(states, constraints)[slot]:
            return "its place is on top of one that cannot be filled"
        if self.obstructs(np.delete(states, slot, 0) - np.stack([states[slot], wanted[slot]])[:, None]).any():
            return "another object is in the way, and was not moved aside"
        return "no known move leads there from where it stands"

    def idle(self, scene: Scene) -> np.ndarray:
        """An action that changes nothing: it picks and drops at the emptiest known place."""
        emptiest = self.graph.states[cdist(self.graph.states, scene.states).min(1, initial=np.inf).argmax()]
        return self.actions.clip(self.graph.action(emptiest, emptiest))

    @cached_property
    def _edges(self) -> np.ndarray:
        edges = self.graph.inferred_edges() if self.remedies.infer_edges else self.graph.counts > 0
        return edges | (np.eye(len(edges), dtype=bool) & self.remedies.refine)

    @cached_property
    def _connected(self) -> np.ndarray:
        return np.isfinite(shortest_path(self._edges, unweighted=True)) if self.remedies.multi_hop else self._edges

    def _options(self, states: np.ndarray, constraints: Constraints) -> Iterator[tuple[int, np.ndarray | None]]:
        """Entities that can go to their goal states, farthest first; then, with None, those to put aside."""
        gaps, wanted = constraints.gaps(states), constraints.wanted
        if self.remedies.multi_hop:
            hopeless = (gaps > 0) & ~self._attainable(states, constraints)
            gaps[hopeless], wanted[hopeless] = 0, np.nan
        constrained = np.isfinite(wanted[:, 0])
        # Met constraints are taken as exact, so that how things stand agrees with how they are to stand.
        depends = self._dependencies(np.where((constrained & (gaps == 0))[:, None], wanted, states), wanted)
        hinders, moving = depends.covers | depends.blocks, gaps > 0
        for _ in states:
            moving = moving | ((hinders | depends.above) & moving).any(1)
        liftable = moving & ~depends.covers.any(0)
        ready = liftable & (gaps > 0) & ~depends.blocks.any(0) & ~(depends.above & moving).any(1)
        yield from ((slot, wanted[slot]) for slot in np.argsort(-gaps, kind="stable") if ready[slot])
        if self.remedies.park:
            hindered = (hinders & moving).sum(1)
            # An entity without a goal place has to move only once, so putting it aside wastes nothing.
            order = np.lexsort((-hindered, constrained))
            yield from ((slot, None) for slot in order if liftable[slot] and hindered[slot] and not ready[slot])

    def _dependencies(self, states: np.ndarray, wanted: np.ndarray) -> _Dependencies:
        offsets = np.stack([states[:, None] - states, states[:, None] - wanted, wanted[:, None] - wanted])
        covers, blocks, above = self.obstructs(offsets) & ~np.eye(len(states), dtype=bool)
        covers, above = (relation & ~relation.T & self.remedies.order for relation in (covers, above))
        settled = (states == wanted).all(1)[:, None]
        return _Dependencies(covers, np.where(settled, above, blocks) & self.remedies.park, above)

    def _reachable(self, states: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """[K]: whether known moves lead to each entity's wanted state, were nothing in the way."""
        return self.graph.covers(wanted) & self._connected[self.graph.bind(states), self.graph.bind(wanted)]

    def _attainable(self, states: np.ndarray, constraints: Constraints) -> np.ndarray:
        """[K]: whether it is reachable, and is not on top of a goal place that will stay empty."""
        wanted = constraints.wanted
        reachable = self._reachable(states, wanted)
        empty = np.r_[constraints.goal.states[constraints.absent], wanted[~reachable & (constraints.gaps(states) > 0)]]
        if not (len(empty) and self.remedies.order):
            return reachable
        offsets = wanted[:, None] - empty
        return reachable & ~one_way(self.obstructs, offsets).any(1)

    def _free_nodes(self, states: np.ndarray) -> np.ndarray:
        """The nodes at which something could be put down now."""
        nodes = np.flatnonzero(self.graph.standing > STANDS_ALONE)
        return nodes[~self.obstructs(states[:, None] - self.graph.states[nodes]).any(0)]

    def _parking(self, states: np.ndarray, slot: int, constraints: Constraints) -> np.ndarray | None:
        """The free node that nobody wants and that has most room in the picture, where it hides nothing."""
        nodes = self._free_nodes(np.r_[states, constraints.goal.states])
        nodes = nodes[self._connected[self.graph.bind(states[slot]), nodes]]
        if not len(nodes):
            return None
        places, others = self.graph.states[nodes], np.r_[np.delete(states, slot, 0), constraints.goal.states]
        room = cdist(self.locate(places), self.locate(others)).min(1).clip(max=ROOMY)
        return places[np.argmax(room - 0.01 * np.linalg.norm(places - states[slot], axis=1))]

    def _towards(
        self, states: np.ndarray, slot: int, target: np.ndarray, failures: int, rng: np.random.Generator
    ) -> Move | None:
        """The move to `target`, or to the first stop on the way there."""
        graph, source = self.graph, states[slot]
        start, end = graph.bind(np.stack([source, target]))
        if not self._edges[start, end]:
            stops = self._free_nodes(np.delete(states, slot, 0)) if self.remedies.multi_hop else ()
            if (end := first_hops(self._edges, start, stops)[end]) < 0:
                return None
            target = graph.states[end]
        if not self.remedies.refine:
            source, target = graph.states[start], graph.states[end]
        regressed = self.remedies.refine or not graph.counts[start, end]
        action = graph.action(source, target) if regressed else graph.actions[start, end]
        slip = RETRY_SPREAD * failures**0.5 * rng.standard_normal(2 * len(source)) * np.repeat([1, 0.5], len(source))
        expected = states.copy()
        expected[slot] = target
        return Move(self.actions.clip(action + slip @ graph.slope), expected)
