"""Play a game: follow a plan while events agree with it, and search again when they do not or it grows old."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from partwise.control.reachability import FREE, Graph, Reach, forward_pass, slot_of
from partwise.core.games import Situation, Steering

LEAST_STEPS_OF_WORK = 3
UNLIKELY = 0.03
"""The forward pass has spent little on a line of events that was this improbable."""


class Choices(Protocol):
    def actions(self, node: int, pose: int) -> np.ndarray:
        """The actions that the plan allows now; none if it has failed."""


@dataclass(frozen=True)
class Planner:
    backward: Callable[[Graph, Steering], Choices]
    reach: Reach
    work: int
    """Steps of the game to imagine for each real one, on average."""
    patience: int
    """Steps for which a plan is followed."""


class GamePlayer:
    """`situate` makes the game to search from an observation."""

    def __init__(self, situate: Callable[[Any], Situation], planner: Planner, rng: np.random.Generator) -> None:
        self.situate, self.planner, self.rng = situate, planner, rng
        self.plan: tuple[Situation, Graph, Choices] | None = None
        self.age = planner.patience

    def act(self, observation: Any) -> int:
        allowed = self._allowed(observation) if self.age < self.planner.patience else ()
        if not len(allowed):
            allowed = self._plan(observation)
        self.age += 1
        return int(allowed[self.rng.integers(len(allowed))])

    def _allowed(self, observation: Any) -> Any:
        assert self.plan is not None
        situation, graph, choices = self.plan
        if (found := situation.locate(observation)) is None:
            return ()
        node, pose = graph.table[slot_of(graph, found[0])], found[1]
        if node < 0 or graph.status[node, pose] < FREE:
            return ()
        likely = graph.weight[node] >= UNLIKELY * self.planner.reach.fade**self.age
        return choices.actions(int(node), pose) if likely else ()

    def _plan(self, observation: Any) -> Any:
        """The work is in proportion to the steps since the last search, so surprises cannot make play much slower."""
        situation, work = self.situate(observation), self.planner.work * max(self.age, LEAST_STEPS_OF_WORK)
        found = situation.locate(observation)
        assert found is not None
        graph = forward_pass(situation.game, situation.steering, *found, work, self.planner.reach)
        self.plan, self.age = (situation, graph, self.planner.backward(graph, situation.steering)), 0
        allowed = self._allowed(observation)
        return allowed if len(allowed) else range(situation.steering.rewards.shape[1])
