"""Play a game: follow a plan while events agree with it, and search again when they do not or it grows old."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from partwise.control.reachability import FREE, NODES, Graph, Reach, forward_pass, slot_of
from partwise.core.games import Situation, Steering

SCOUT, SCOUTING_WORK, LEAST_LIFE = Reach(optimistic=True), 600, 20
MOST_SAVED = 240
"""Steps whose share of the work one search may spend."""

MARGIN = 8
"""Steps by which a search comes before it is needed, and a plan outlasts its first contact."""

UNLIKELY = 0.12
"""The forward pass has spent little on a line of events that was this improbable."""


class Choices(Protocol):
    @property
    def graph(self) -> Graph: ...

    def actions(self, step: int, node: int, pose: int) -> np.ndarray:
        """The actions that the plan allows so many steps after the search; none if it has failed."""


class Planner(Protocol):
    def plan(self, situation: Situation, rest: np.ndarray, pose: int, work: int) -> Choices: ...

    def follow(self, graph: Graph, steering: Steering) -> Choices:
        """The best that can be done within a graph as it is."""


@dataclass
class _Plan:
    situation: Situation
    choices: Choices
    lasts: int
    age: int = 0


class GamePlayer:
    """`situate` makes the game to search from an observation.

    It imagines `work` steps of the game for each real one on average, and saves them for when a choice is near.
    """

    def __init__(self, situate: Callable[[Any], Situation], planner: Planner, work: int, rng: np.random.Generator):
        self.situate, self.planner, self.work, self.rng = situate, planner, work, rng
        self.plan: _Plan | None = None
        self.saved = MOST_SAVED

    def act(self, observation: Any) -> int:
        if self.plan is None or not len(allowed := self._allowed(self.plan, observation)):
            self.plan = self._search(observation)
            allowed = self._allowed(self.plan, observation)
        self.plan.age, self.saved = self.plan.age + 1, min(self.saved + 1, MOST_SAVED)
        return int(self.rng.choice(allowed if len(allowed) else self.plan.situation.steering.rewards.shape[1]))

    def _allowed(self, plan: _Plan, observation: Any) -> Any:
        if plan.age >= plan.lasts or (found := plan.situation.locate(observation)) is None:
            return ()
        graph, (rest, pose) = plan.choices.graph, found
        if (node := int(graph.table[slot_of(graph, rest)])) < 0 or graph.status[node, pose] < FREE:
            return ()
        likely = graph.weight[node] >= UNLIKELY * SCOUT.fade**plan.age
        return plan.choices.actions(plan.age, node, pose) if likely else ()

    def _search(self, observation: Any) -> _Plan:
        situation = self.situate(observation)
        steering, found = situation.steering, situation.locate(observation)
        assert found is not None
        scouted = forward_pass(situation.game, steering, *found, SCOUTING_WORK, SCOUT)
        if (calm := _steps_to_contact(scouted)) > steering.crossing + MARGIN:
            return _Plan(situation, self.planner.follow(scouted, steering), calm - steering.crossing - MARGIN // 2)
        self.saved //= 2  # the other half is for surprises
        choices = self.planner.plan(situation, *found, max(self.work * self.saved, SCOUTING_WORK))
        return _Plan(situation, choices, max(calm + MARGIN, LEAST_LIFE))


def _steps_to_contact(graph: Graph) -> int:
    """Until the steered thing can first touch anything, or as far as the graph shows that it cannot."""
    depth, touched = graph.depth[: graph.used[NODES]], graph.last_contact[: graph.used[NODES]] >= 0
    return int(depth[touched].min() if touched.any() else depth.max())
