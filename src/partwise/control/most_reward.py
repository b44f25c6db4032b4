"""Plan for the most expected reward: a forward pass, then a backward pass that gives every moment an action."""

from dataclasses import dataclass

import numpy as np

from partwise.control.expectation import Tastes, action_values, backward_pass
from partwise.control.reachability import LINKS, Graph, Reach, forward_pass
from partwise.core.games import Situation, Steering

HOPE, ADAPTING, USUAL_LIMITS = 0.8, 0.3, (-0.5, 2.0)
"""What lies beyond the graph or the rules gets this share of what the present has lately been worth. Else the lines
that were followed furthest would stand out for that alone."""

DANGER = -0.5


@dataclass(frozen=True)
class Policy:
    """An action for every moment of a graph."""

    graph: Graph
    steering: Steering
    tastes: Tastes
    values: np.ndarray

    def actions(self, step: int, node: int, pose: int) -> np.ndarray:
        """Those that are as good as the best."""
        ahead, worths = np.empty(len(self.steering.rewards), np.float32), np.empty_like(self.steering.rewards)
        action_values(self.graph, self.steering, self.tastes, self.values, node, ahead, worths)
        return np.flatnonzero(worths[pose] == worths[pose].max())


class MostReward:
    """Plans for one episode. In danger, and with no reward in reach, it searches again with `alarm` times the work."""

    def __init__(self, tastes: Tastes, reach: Reach, alarm: int = 1) -> None:
        self.tastes, self.reach, self.alarm, self.usual = tastes, reach, alarm, 0.0

    def plan(self, situation: Situation, rest: np.ndarray, pose: int, work: int) -> Policy:
        graph = forward_pass(situation.game, situation.steering, rest, pose, work, self.reach)
        policy = self.follow(graph, steering := situation.steering)
        if self.alarm > 1 and policy.values[0, pose] < DANGER and not _holds_reward(graph, steering):
            policy = self.follow(
                forward_pass(situation.game, steering, rest, pose, self.alarm * work, self.reach), steering
            )
        self.usual += ADAPTING * (float(policy.values[0, pose].clip(*USUAL_LIMITS)) - self.usual)
        return policy

    def follow(self, graph: Graph, steering: Steering) -> Policy:
        """The best that can be done within a graph as it is."""
        hope, beyond = HOPE * self.usual, self.tastes.beyond if _holds_reward(graph, steering) else self.tastes.bleak
        tastes = self.tastes._replace(beyond=beyond + hope, doubt=self.tastes.doubt + hope)
        return Policy(graph, steering, tastes, backward_pass(graph, steering, tastes))


def _holds_reward(graph: Graph, steering: Steering) -> bool:
    return bool(graph.reward[: graph.used[LINKS]].max(initial=0) > 0 or steering.rewards.max() > 0)
