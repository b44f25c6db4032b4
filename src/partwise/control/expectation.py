"""The backward pass that looks for the most reward: in every moment reached, clamp the action that expects most."""

from typing import Any, NamedTuple

import numpy as np

from partwise.control.reachability import (
    ACTION,
    EARLIER,
    FREE,
    NODES,
    POSE,
    POSE_END,
    POSE_LINKS,
    REST_END,
    REST_LINKS,
    TOUCHING,
    Graph,
)
from partwise.core.compiled import compiled, tight
from partwise.core.games import Steering

NEGLIGIBLE, ADAPTING, MOST_HOPE = 0.01, 0.3, 2.0
SWEEPS, PASSES, SETTLED = 2, 50, 1e-3
"""Over a graph with cycles, and over a node that leads to itself until its values have settled."""


class Tastes(NamedTuple):
    discount: float = 0.995
    caution: float = 3.0
    """A negative reward counts this many times."""
    doubt: float = -1.0
    """The worth of a step whose outcome the rules do not know."""
    beyond: float = -0.1
    """The worth of a moment that the forward pass did not get past."""
    hope: float = 0.8
    """It also gets this share of what the present has lately been worth, or lines followed further would seem better."""
    tremble: float = 0.01
    """The chance, assumed, that an action is replaced by any other. It makes plans keep a margin."""


@tight
def _felt(reward: float, tastes: Tastes) -> float:
    return reward * tastes.caution if reward < 0 else reward


@tight
def action_values(
    graph: Graph, steering: Steering, tastes: Tastes, values: np.ndarray, node: int, ahead: np.ndarray, out: np.ndarray
) -> None:
    """Fill out [P,A] for the node's expanded poses, from values [N,P]. ahead [P] is scratch.

    Sums are taken over what exceeds the worth of doubt, so the chance that no link accounts for gets that worth.
    """
    status, (poses, actions, options) = graph.status[node], steering.poses.shape
    for action in range(actions):
        first, end = graph.free_links[node, 0 if steering.alone else action]
        if action == 0 or not steering.alone:
            ahead[:] = 0
            for link in range(first, end):
                later, chance = values[graph.leads_to[link]], graph.chance[link]
                now = np.float32(chance * (_felt(graph.reward[link], tastes) - tastes.doubt))
                share = np.float32(chance * tastes.discount)
                for pose in range(poses):
                    ahead[pose] += now + share * later[pose]
        for pose in range(poses):
            if status[pose] == FREE:
                total = tastes.doubt + _felt(steering.rewards[pose, action], tastes)
                for option in range(options):
                    total += steering.chances[pose, action, option] * ahead[steering.poses[pose, action, option]]
                out[pose, action] = total
    number = graph.last_contact[node]
    while number >= 0:
        contact, total = graph.contacts[number], tastes.doubt
        for link in range(contact[REST_LINKS], contact[REST_END]):
            for move in range(contact[POSE_LINKS], contact[POSE_END]):
                now = _felt(graph.reward[link], tastes) + _felt(graph.reward[move], tastes) - tastes.doubt
                later = tastes.discount * values[graph.leads_to[link], graph.leads_to[move]]
                total += graph.chance[link] * graph.chance[move] * (now + later)
        out[contact[POSE], contact[ACTION]], number = total, contact[EARLIER]


@tight
def _clamp_best(status: np.ndarray, tremble: float, worths: np.ndarray, values: np.ndarray) -> float:
    """worths [P,A] -> values [P], in place. Returns the greatest change."""
    change = 0.0
    for pose in range(len(status)):
        if status[pose] == FREE or status[pose] == TOUCHING:
            best, total = worths[pose, 0], worths[pose, 0]
            for action in range(1, worths.shape[1]):
                best, total = max(best, worths[pose, action]), total + worths[pose, action]
            value = best + tremble * (total / worths.shape[1] - best)
            change, values[pose] = max(change, abs(value - values[pose])), value
    return change


@compiled
def _children_first(graph: Graph) -> tuple[np.ndarray, np.ndarray, bool]:
    """The nodes in that order as far as cycles allow, which lead to themselves, and whether there are longer cycles."""
    count, leads_to, earlier = graph.used[NODES], graph.leads_to, graph.earlier_link
    link, loops = graph.last_link[:count].copy(), np.zeros(count, np.bool_)
    begun, done, order, path, cyclic = np.zeros(count, np.bool_), np.zeros(count, np.bool_), [0][:0], [0], False
    begun[0] = True
    while path:
        node = path[-1]
        if link[node] < 0:
            order.append(path.pop())
            done[node] = True
            continue
        child, link[node] = leads_to[link[node]], earlier[link[node]]
        loops[node] |= child == node
        cyclic |= begun[child] and not done[child] and child != node
        if not begun[child]:
            begun[child] = True
            path.append(child)
    return np.array(order), loops, cyclic


@compiled
def _loses_nothing(steering: Steering) -> bool:
    kept = steering.chances[:-1] * (steering.poses[:-1] < len(steering.poses) - 1)
    return kept.sum(2).min() > 1 - NEGLIGIBLE


@tight
def _level_value(graph: Graph, tastes: Tastes, values: np.ndarray, level: np.ndarray, node: int) -> bool:
    """Most nodes have no contact ahead, so that one value serves every pose. Set it, if this is one of them."""
    (first, end), total = graph.free_links[node, 0], tastes.doubt
    is_level = graph.last_contact[node] < 0
    for link in range(first, end):
        later = graph.leads_to[link]
        total += graph.chance[link] * (
            _felt(graph.reward[link], tastes) + tastes.discount * values[later, 0] - tastes.doubt
        )
        is_level &= level[later]
    if is_level and first >= 0:
        values[node, :-1] = total
    return is_level


@compiled
def backward_pass(graph: Graph, steering: Steering, tastes: Tastes) -> np.ndarray:
    """[N,P]: the discounted reward that each moment can expect."""
    (poses, actions), status = steering.rewards.shape, graph.status
    values = np.full((graph.used[NODES], poses), tastes.beyond, np.float32)
    values[:, -1] = 0
    ahead, worths = np.empty(poses, np.float32), np.empty((poses, actions), np.float32)
    (order, loops, cyclic), level = _children_first(graph), np.ones(len(values), np.bool_)
    plain = steering.alone and not steering.rewards.any() and _loses_nothing(steering)
    for _ in range(SWEEPS if cyclic else 1):
        for node in order:
            if plain and not loops[node] and _level_value(graph, tastes, values, level, node):
                continue
            level[node] = False
            for _ in range(PASSES if loops[node] else 1):
                action_values(graph, steering, tastes, values, node, ahead, worths)
                if _clamp_best(status[node], tastes.tremble, worths, values[node]) < SETTLED:
                    break
    return values


class ExpectedReward:
    """An action for every moment of a graph. `earlier` is the one made for the last search, or None."""

    def __init__(self, graph: Graph, steering: Steering, earlier: Any, tastes: Tastes) -> None:
        usual = earlier.usual if earlier else 0.0
        self.graph, self.steering = graph, steering
        self.tastes = tastes._replace(beyond=tastes.beyond + tastes.hope * usual)
        self.values = backward_pass(graph, steering, self.tastes)
        self.usual: float = usual + ADAPTING * (float(self.values[0, graph.start].clip(0, MOST_HOPE)) - usual)

    def actions(self, step: int, node: int, pose: int) -> np.ndarray:
        """Those that are as good as the best."""
        worths = np.empty(self.steering.rewards.shape, np.float32)
        ahead = np.empty(len(worths), np.float32)
        action_values(self.graph, self.steering, self.tastes, self.values, node, ahead, worths)
        return np.flatnonzero(worths[pose] == worths[pose].max())
