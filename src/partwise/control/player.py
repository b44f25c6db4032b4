"""Play a game: follow a plan while events agree with it, and search again when they do not or it grows old."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from partwise.control.reachability import FREE, NODES, Graph, Reach, forward_pass, slot_of
from partwise.core.games import Situation, Steering

SCOUTING_WORK = 600
MOST_SAVED = 120
"""Steps whose share of the work one search may spend."""

MARGIN = 8
"""Steps by which a search comes before it is needed, and a plan outlasts its first contact."""

UNLIKELY = 0.03
"""The forward pass has spent little on a line of events that was this improbable."""


class Choices(Protocol):
    def actions(self, step: int, node: int, pose: int) -> np.ndarray:
        """The actions that the plan allows so many steps after the search; none if it has failed."""


@dataclass(frozen=True)
class Planner:
    backward: Callable[[Graph, Steering, Any], Choices]
    """Also given what it returned for the last search, or None."""
    reach: Reach
    work: int
    """Steps of the game to imagine for each real one, on average."""


@dataclass
class _Plan:
    situation: Situation
    graph: Graph
    choices: Choices
    lasts: int
    age: int = 0


class GamePlayer:
    """Saves its work for when a choice is near. `situate` makes the game to search from an observation."""

    def __init__(self, situate: Callable[[Any], Situation], planner: Planner, rng: np.random.Generator) -> None:
        self.situate, self.planner, self.rng = situate, planner, rng
        self.plan: _Plan | None = None
        self.searched: Choices | None = None
        self.saved = MOST_SAVED // 4

    def act(self, observation: Any) -> int:
        if self.plan is None or not len(allowed := self._allowed(self.plan, observation)):
            self.plan = self._search(observation)
            allowed = self._allowed(self.plan, observation)
        self.plan.age, self.saved = self.plan.age + 1, min(self.saved + 1, MOST_SAVED)
        return int(self.rng.choice(allowed if len(allowed) else self.plan.situation.steering.rewards.shape[1]))

    def _allowed(self, plan: _Plan, observation: Any) -> Any:
        if plan.age >= plan.lasts or (found := plan.situation.locate(observation)) is None:
            return ()
        node, pose = plan.graph.table[slot_of(plan.graph, found[0])], found[1]
        if node < 0 or plan.graph.status[node, pose] < FREE:
            return ()
        likely = plan.graph.weight[node] >= UNLIKELY * self.planner.reach.fade**plan.age
        return plan.choices.actions(plan.age, int(node), pose) if likely else ()

    def _search(self, observation: Any) -> _Plan:
        situation, planner = self.situate(observation), self.planner
        game, steering, found = situation.game, situation.steering, situation.locate(observation)
        assert found is not None
        graph = forward_pass(game, steering, *found, SCOUTING_WORK, planner.reach._replace(optimistic=True))
        calm = _steps_to_contact(graph)
        if calm > steering.crossing + MARGIN:
            choices = planner.backward(graph, steering, self.searched)
            return _Plan(situation, graph, choices, calm - steering.crossing - MARGIN // 2)
        work, self.saved = max(planner.work * self.saved, SCOUTING_WORK), 0
        graph = forward_pass(game, steering, *found, work, planner.reach)
        self.searched = planner.backward(graph, steering, self.searched)
        return _Plan(situation, graph, self.searched, calm + MARGIN)


def _steps_to_contact(graph: Graph) -> int:
    """Until the steered thing can first touch anything, or as far as the graph shows that it cannot."""
    depth, touched = graph.depth[: graph.used[NODES]], graph.last_contact[: graph.used[NODES]] >= 0
    return int(depth[touched].min() if touched.any() else depth.max())
