"""The backward pass that looks for the most reward: in every moment reached, clamp the action that expects most."""

from typing import NamedTuple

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
    Graph,
)
from partwise.core.compiled import compiled, tight
from partwise.core.games import Steering

SWEEPS, PASSES, SETTLED = 8, 50, 1e-3
"""Over a graph with cycles, and over a node that leads to itself, until the values have settled."""

NEGLIGIBLE = 0.01


class Tastes(NamedTuple):
    discount: float = 0.995
    caution: float = 3.0
    """A negative reward counts this many times."""
    doubt: float = -1.0
    """The worth of a step whose outcome the rules do not know."""
    beyond: float = -0.1
    """The worth of a moment that the forward pass did not get past."""
    bleak: float = -0.1
    """The same where no reward is in reach. If it is low, a plan to survive seeks a cycle that it knows to be safe."""
    tremble: float = 0.01
    """The chance, assumed, that an action is replaced by any other. It makes plans keep a margin."""


class Values(NamedTuple):
    """For the N nodes of a graph."""

    of: np.ndarray
    """[N,P]: the discounted reward that each moment can expect."""
    level: np.ndarray
    """[N]: whether all poses have the same."""
    computed: np.ndarray
    changed: np.ndarray
    """[N]: when they were last worked out, and when that last made a difference, on the `clock`."""
    clock: np.ndarray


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
        if action == 0 or not steering.alone:
            ahead[:] = 0
            for link in range(graph.free_links[node, action, 0], graph.free_links[node, action, 1]):
                later, chance = values[graph.leads_to[link]], graph.chance[link]
                now = np.float32(chance * (_felt(graph.reward[link], tastes) - tastes.doubt))
                share = np.float32(chance * tastes.discount)
                for pose in range(poses):
                    ahead[pose] += now + share * later[pose]
        for pose in range(poses):
            total = tastes.doubt
            if status[pose] == FREE:
                total += _felt(steering.rewards[pose, action], tastes)
                for option in range(options):
                    total += steering.chances[pose, action, option] * ahead[steering.poses[pose, action, option]]
            out[pose, action] = total
    number = graph.last_contact[node]
    while number >= 0:
        contact, total = graph.contacts[number], 0.0
        for link in range(contact[REST_LINKS], contact[REST_END]):
            for move in range(contact[POSE_LINKS], contact[POSE_END]):
                now = _felt(graph.reward[link], tastes) + _felt(graph.reward[move], tastes) - tastes.doubt
                later = tastes.discount * values[graph.leads_to[link], graph.leads_to[move]]
                total += graph.chance[link] * graph.chance[move] * (now + later)
        out[contact[POSE], contact[ACTION]] += total
        number = contact[EARLIER]


@tight
def _clamp_best(status: np.ndarray, tremble: float, worths: np.ndarray, values: np.ndarray) -> float:
    """worths [P,A] -> values [P], in place. Returns the greatest change."""
    change = 0.0
    for pose in range(len(status)):
        if status[pose] >= FREE:
            best, total = worths[pose, 0], worths[pose, 0]
            for action in range(1, worths.shape[1]):
                best, total = max(best, worths[pose, action]), total + worths[pose, action]
            value = best + tremble * (total / worths.shape[1] - best)
            change, values[pose] = max(change, abs(value - values[pose])), value
    return change


@tight
def _level_value(graph: Graph, tastes: Tastes, values: Values, node: int) -> float:
    """Most nodes have no contact ahead, so that one value serves every pose. NaN if this is not one of them."""
    total = tastes.doubt if graph.last_contact[node] < 0 else np.nan
    for link in range(graph.free_links[node, 0, 0], graph.free_links[node, 0, 1]):
        later = values.of[graph.leads_to[link], 0] if values.level[graph.leads_to[link]] else np.nan
        total += graph.chance[link] * (_felt(graph.reward[link], tastes) + tastes.discount * later - tastes.doubt)
    return total


@tight
def _is_stale(graph: Graph, values: Values, node: int) -> bool:
    link, expanded = graph.last_link[node], graph.free_links[node, 0, 0] >= 0 or graph.last_contact[node] >= 0
    stale = expanded and values.computed[node] == 0
    while link >= 0 and not stale:
        stale, link = values.changed[graph.leads_to[link]] > values.computed[node], graph.earlier_link[link]
    return stale


@compiled
def children_first(graph: Graph) -> tuple[np.ndarray, np.ndarray, bool]:
    """The nodes in that order as far as cycles allow, which lead to themselves, and whether there are longer cycles."""
    count, leads_to, earlier = graph.used[NODES], graph.leads_to, graph.earlier_link
    link, order, path = graph.last_link[:count].copy(), np.zeros(count, np.int64), np.zeros(count, np.int64)
    loops, begun, done = np.zeros(count, np.bool_), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    begun[0], finished, length, cyclic = True, 0, 1, False
    while length:
        node = path[length - 1]
        if link[node] < 0:
            order[finished], done[node], finished, length = node, True, finished + 1, length - 1
            continue
        child, link[node] = leads_to[link[node]], earlier[link[node]]
        loops[node] |= child == node
        cyclic |= begun[child] and not done[child] and child != node
        if not begun[child]:
            begun[child], path[length], length = True, child, length + 1
    return order[:finished], loops, cyclic


def backward_pass(graph: Graph, steering: Steering, tastes: Tastes) -> np.ndarray:
    """[N,P]: the discounted reward that each moment can expect."""
    (order, loops, cyclic), (nodes, poses) = children_first(graph), graph.status[: graph.used[NODES]].shape
    times = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64), np.zeros(1, np.int64)
    values = Values(np.full((nodes, poses), tastes.beyond, np.float32), np.ones(nodes, bool), *times)
    values.of[:, -1] = 0
    kept = (steering.chances * (steering.poses < len(steering.poses) - 1))[:-1].sum(2).min()
    plain = bool(steering.alone and kept > 1 - NEGLIGIBLE and not steering.rewards.any())
    scratch = np.empty(len(steering.rewards), np.float32), np.empty_like(steering.rewards)
    for _ in range(SWEEPS if cyclic else 1):
        if _sweep(graph, steering, tastes, values, order, loops, plain, *scratch) < SETTLED:
            break
    return values.of


@tight
def _sweep(
    graph: Graph,
    steering: Steering,
    tastes: Tastes,
    values: Values,
    order: np.ndarray,
    loops: np.ndarray,
    plain: bool,
    ahead: np.ndarray,
    worths: np.ndarray,
) -> float:
    """Returns the greatest change. `plain` says that steering by itself neither gains nor loses anything."""
    greatest = 0.0
    for node in order:
        if not _is_stale(graph, values, node):
            continue
        value, change = _level_value(graph, tastes, values, node) if plain and not loops[node] else np.nan, 0.0
        values.level[node] = not np.isnan(value)
        if values.level[node]:
            change, values.of[node, :-1] = abs(value - values.of[node, 0]), value
        for _ in range(0 if values.level[node] else PASSES if loops[node] else 1):
            action_values(graph, steering, tastes, values.of, node, ahead, worths)
            last = _clamp_best(graph.status[node], tastes.tremble, worths, values.of[node])
            change += last
            if last < SETTLED:
                break
        values.clock[0] += 1
        values.computed[node], greatest = values.clock[0], max(greatest, change)
        values.changed[node] = values.clock[0] if change > SETTLED / 100 else values.changed[node]
    return greatest
