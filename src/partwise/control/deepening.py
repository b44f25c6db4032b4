"""Search further where the best plan so far would lead, so that its unlikely turns are looked into as well."""

from dataclasses import dataclass

import numpy as np

from partwise.control.expectation import Tastes, Values, action_values, backward_pass
from partwise.control.reachability import (
    ACTION,
    EARLIER,
    FREE,
    LINKS,
    NODES,
    POSE,
    POSE_END,
    POSE_LINKS,
    REST_END,
    REST_LINKS,
    WORK,
    Graph,
    Reach,
    forward_pass,
    go_on,
)
from partwise.core.compiled import tight
from partwise.core.games import Situation, Steering

FAINT = 1e-4
ADAPTING, MOST_HOPE = 0.3, 2.0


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


@dataclass(frozen=True)
class Style:
    tastes: Tastes
    reach: Reach
    rounds: int = 0
    broad: float = 1.0
    """The share of the work that goes to all plans alike; the rounds divide the remainder."""
    fade: float = 0.98
    """What a step leaves of the urgency of a loose end."""
    hope: float = 0.8
    """What lies beyond the graph also gets this share of what the present has lately been worth. Else the lines that
    were followed furthest would stand out for that alone."""


class MostReward:
    """Plans for one episode: in one style where reward is within reach, and in another to survive."""

    def __init__(self, gaining: Style, surviving: Style) -> None:
        self.gaining, self.surviving, self.survives, self.usual = gaining, surviving, False, 0.0

    def plan(self, situation: Situation, rest: np.ndarray, pose: int, work: int) -> Policy:
        game, steering, style = situation.game, situation.steering, self.surviving if self.survives else self.gaining
        graph = forward_pass(game, steering, rest, pose, int(style.broad * work), style.reach, work)
        tastes, values = self._tastes(style), Values.room(graph)
        order, mass = backward_pass(graph, steering, tastes, values), np.zeros(graph.status.shape, np.float32)
        for left in range(style.rounds, 0, -1):
            ends, scratch = np.zeros(graph.used[NODES]), np.empty_like(steering.rewards)
            _follow(graph, steering, tastes, values.of, order, mass, ends, scratch[:, 0].copy(), scratch)
            if not len(loose := np.flatnonzero(ends)):
                break
            ends[loose] *= style.fade ** graph.depth[loose]
            go_on(game, steering, graph, ends, int(work - graph.used[WORK]) // left, style.reach)
            order = backward_pass(graph, steering, tastes, values)
        self.survives = not (graph.reward[: graph.used[LINKS]] > 0).any() and not (steering.rewards > 0).any()
        self.usual += ADAPTING * (float(values.of[0, pose].clip(-MOST_HOPE / 4, MOST_HOPE)) - self.usual)
        return Policy(graph, steering, tastes, values.of)

    def follow(self, graph: Graph, steering: Steering) -> Policy:
        """The best that can be done within a graph as it is."""
        tastes, values = self._tastes(self.gaining), Values.room(graph)
        backward_pass(graph, steering, tastes, values)
        return Policy(graph, steering, tastes, values.of)

    def _tastes(self, style: Style) -> Tastes:
        return style.tastes._replace(beyond=style.tastes.beyond + style.hope * self.usual)


@tight
def _follow(
    graph: Graph,
    steering: Steering,
    tastes: Tastes,
    values: np.ndarray,
    order: np.ndarray,
    mass: np.ndarray,
    ends: np.ndarray,
    ahead: np.ndarray,
    worths: np.ndarray,
) -> None:
    """Set ends [N] to the chance that the best actions lead to a pose of each node that has not been expanded.

    mass [N,P], which is zero before and after, holds the chance of each moment. A path round a cycle is cut short.
    """
    (poses, _, options), mass[0, graph.start], ends[0] = steering.poses.shape, 1, 1
    for node in order[::-1]:
        if ends[node] == 0:  # until a node's turn, it says whether there is any mass
            continue
        action_values(graph, steering, tastes, values, node, ahead, worths)
        here, status, loose, number = mass[node], graph.status[node], 0.0, graph.last_contact[node]
        for pose in range(poses - 1):
            loose += here[pose] * (status[pose] < FREE)
            if here[pose] > FAINT and status[pose] == FREE:
                action = worths[pose].argmax()
                span = graph.free_links[node, 0 if steering.alone else action]
                for link in range(span[0], span[1]):
                    for option in range(options):
                        share = here[pose] * graph.chance[link] * steering.chances[pose, action, option]
                        _pass_on(mass, ends, graph.leads_to[link], steering.poses[pose, action, option], share)
        while number >= 0:
            contact, number = graph.contacts[number], graph.contacts[number, EARLIER]
            if here[contact[POSE]] > FAINT and worths[contact[POSE]].argmax() == contact[ACTION]:
                for link in range(contact[REST_LINKS], contact[REST_END]):
                    for move in range(contact[POSE_LINKS], contact[POSE_END]):
                        share = here[contact[POSE]] * graph.chance[link] * graph.chance[move]
                        _pass_on(mass, ends, graph.leads_to[link], graph.leads_to[move], share)
        ends[node] = -1 - loose
    for node in order:
        if ends[node]:
            ends[node], mass[node] = -1 - ends[node], 0


@tight
def _pass_on(mass: np.ndarray, ends: np.ndarray, node: int, pose: int, share: float) -> None:
    if ends[node] >= 0:
        mass[node, pose], ends[node] = mass[node, pose] + share, 1
