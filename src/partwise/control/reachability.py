"""The forward pass: max-product messages find which moments of a game can be reached, the likeliest first.

A node is one state of the rest of the scene, with the set of poses that can accompany it. Far from the steered thing
the two variables change independently, so a node's successors are found once and not for every pose.
"""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from partwise.core.compiled import compiled, tight
from partwise.core.games import ABSENT, MOST_OUTCOMES, Outcomes, Steering, advance, steer, touching

UNREACHED, DUE, FREE, TOUCHING = range(4)
NODES, LINKS, CONTACTS, WORK = range(4)
POSE, ACTION, REST_LINKS, REST_END, POSE_LINKS, POSE_END, EARLIER = range(7)
LINGERING = 0.997
"""What a step leaves of a message where the rest stays as it is, so that the steered thing looks all round."""

MOST_STATES = 30_000_000
"""Nodes times poses, which bounds the memory."""


class Graph(NamedTuple):
    """N nodes with P poses and A actions, joined by E links. Node 0 is the present."""

    rests: np.ndarray
    """[N,L]."""
    status: np.ndarray
    """[N,P]: UNREACHED, DUE to be expanded, or expanded as FREE or TOUCHING."""
    weight: np.ndarray
    """[N]: the greatest message that has reached the node."""
    depth: np.ndarray
    """[N]: the steps that this message took."""
    free_links: np.ndarray
    """[N,A,2]: the range of links that the rest follows by itself, or -1."""
    last_contact: np.ndarray
    contacts: np.ndarray
    """[C,7]: for a TOUCHING pose and an action, both variables' ranges of links and the node's EARLIER contact."""
    leads_to: np.ndarray
    """[E]: a node or a pose."""
    chance: np.ndarray
    reward: np.ndarray
    last_link: np.ndarray
    earlier_link: np.ndarray
    """[N] and [E]: the links from each node to nodes, as a chain."""
    table: np.ndarray
    """Nodes by the hash of their rest."""
    used: np.ndarray
    """How many NODES, LINKS and CONTACTS there are, and the WORK that they took."""
    start: int
    """The present pose."""


class Reach(NamedTuple):
    """How the forward pass spends its work."""

    fade: float = 0.985
    """What a step leaves of a message."""
    appetite: float = 0.1
    """A reward r multiplies a message by exp(appetite × r), at most e, so that promising lines are followed further."""
    optimistic: bool = False
    """Let every pose accompany every node, as in a factor graph whose variables pass their messages apart."""


def forward_pass(game: Any, steering: Steering, rest: np.ndarray, pose: int, work: int, reach: Reach) -> Graph:
    """`work` bounds the steps of the game that are imagined."""
    poses, actions = steering.rewards.shape
    spare = 2 * poses * actions * MOST_OUTCOMES  # links, as the last node is always finished
    nodes, links = min(2 * work, MOST_STATES // poses) + spare // 8, 8 * work + spare
    graph = Graph(
        np.empty((nodes, len(rest)), np.int16),
        np.empty((nodes, poses), np.uint8),
        np.empty(nodes, np.float32),
        np.empty(nodes, np.int32),
        np.empty((nodes, actions, 2), np.int32),
        np.empty(nodes, np.int32),
        np.empty((links, 7), np.int32),
        np.empty(links, np.int32),
        np.empty(links, np.float32),
        np.empty(links, np.float32),
        np.empty(nodes, np.int32),
        np.empty(links, np.int32),
        np.full(1 << (2 * nodes).bit_length(), -1, np.int32),
        np.zeros(4, np.int64),
        pose,
    )
    _node_of(graph, rest)
    graph.status[0, pose], graph.weight[0], graph.depth[0] = DUE, 1, 0
    _search(game, steering, graph, Outcomes.room(len(rest)), work, reach, spare)
    return graph


@tight
def slot_of(graph: Graph, rest: np.ndarray) -> int:
    """The place in the table that holds this rest's node, or -1 for one to be put."""
    code = 0
    for number in rest:
        code = (code + number) * 6364136223846793005 + 1
    slot = (code >> 32) & (len(graph.table) - 1)
    while graph.table[slot] >= 0:
        known, place = graph.rests[graph.table[slot]], 0
        while place < len(rest) and known[place] == rest[place]:
            place += 1
        if place == len(rest):
            break
        slot = (slot + 1) & (len(graph.table) - 1)
    return slot


@tight
def _node_of(graph: Graph, rest: np.ndarray) -> int:
    """Made if it is new; -1 if there is no room."""
    slot, node = slot_of(graph, rest), graph.used[NODES]
    if graph.table[slot] < 0 and node < len(graph.rests):
        graph.table[slot], graph.used[NODES] = node, node + 1
        for place in range(len(rest)):
            graph.rests[node, place] = rest[place]
        graph.status[node], graph.free_links[node], graph.weight[node] = UNREACHED, -1, 0
        graph.last_contact[node] = graph.last_link[node] = -1
    return graph.table[slot]


@tight
def _link(graph: Graph, target: int, chance: float, reward: float) -> int:
    link = graph.used[LINKS]
    graph.leads_to[link], graph.chance[link], graph.reward[link], graph.used[LINKS] = target, chance, reward, link + 1
    return link


@tight
def _link_rests(game: Any, graph: Graph, outcomes: Outcomes, node: int, pose: int, action: int) -> tuple[int, int]:
    first = graph.used[LINKS]
    graph.used[WORK] += 1
    for outcome in range(advance(game, graph.rests[node], pose, action, outcomes)):
        child = _node_of(graph, outcomes.rests[outcome])
        if child >= 0:
            link = _link(graph, child, outcomes.chances[outcome], outcomes.rewards[outcome])
            graph.earlier_link[link], graph.last_link[node] = graph.last_link[node], link
    return first, graph.used[LINKS]


@tight
def _add_contacts(game: Any, steering: Steering, graph: Graph, outcomes: Outcomes, node: int, pose: int) -> None:
    rests = (np.int64(0), np.int64(0))
    for action in range(steering.rewards.shape[1]):
        if action == 0 or not steering.alone:
            rests = _link_rests(game, graph, outcomes, node, pose, action)
        contact = graph.contacts[graph.used[CONTACTS]]
        contact[POSE], contact[ACTION], contact[REST_LINKS], contact[REST_END] = pose, action, rests[0], rests[1]
        contact[POSE_LINKS], contact[EARLIER] = graph.used[LINKS], graph.last_contact[node]
        for outcome in range(steer(game, graph.rests[node], pose, action, outcomes)):
            _link(graph, outcomes.poses[outcome], outcomes.chances[outcome], outcomes.rewards[outcome])
        contact[POSE_END], graph.last_contact[node] = graph.used[LINKS], graph.used[CONTACTS]
        graph.used[CONTACTS] += 1


@tight
def _expand(
    game: Any, steering: Steering, graph: Graph, outcomes: Outcomes, node: int, near: np.ndarray, landing: np.ndarray
) -> None:
    """Find what follows the node's DUE poses, and make that DUE in turn. near [P] and landing [A,P] are scratch."""
    status, (poses, actions, options) = graph.status[node], steering.poses.shape
    known_contact, any_free = graph.last_contact[node], False
    near[:] = False
    touching(game, graph.rests[node], near)
    everywhere = steering.alone  # once every pose is due and free, they are all taken to stay within reach
    for pose in range(poses - 1):
        everywhere &= (status[pose] == DUE) & (not near[pose])
    landing[:] = everywhere
    for pose in range(poses - 1):
        if status[pose] == DUE and near[pose]:
            status[pose] = TOUCHING
            _add_contacts(game, steering, graph, outcomes, node, pose)
        elif status[pose] == DUE:
            status[pose], any_free = FREE, True
            for action in range(actions * (not everywhere)):
                for option in range(options):
                    landing[0 if steering.alone else action, steering.poses[pose, action, option]] = True
    for action in range((1 if steering.alone else actions) * any_free):
        span = graph.free_links[node, action]
        if span[0] < 0:
            span[0], span[1] = _link_rests(game, graph, outcomes, node, ABSENT, action)
        for link in range(span[0], span[1]):
            later = graph.status[graph.leads_to[link]]
            for pose in range(poses - 1):
                later[pose] = max(later[pose], landing[action, pose] * DUE)
    number = graph.last_contact[node]
    while number != known_contact:
        contact = graph.contacts[number]
        for link in range(contact[REST_LINKS], contact[REST_END]):
            later = graph.status[graph.leads_to[link]]
            for move in range(contact[POSE_LINKS], contact[POSE_END]):
                if graph.leads_to[move] < poses - 1:
                    later[graph.leads_to[move]] = max(later[graph.leads_to[move]], DUE)
        number = contact[EARLIER]


@tight
def _is_due(status: np.ndarray, optimistic: bool) -> bool:
    due = False
    for pose in range(len(status) - 1):
        status[pose] = max(status[pose], optimistic * DUE)
        due |= status[pose] == DUE
    return due


@compiled
def _search(
    game: Any, steering: Steering, graph: Graph, outcomes: Outcomes, work: int, reach: Reach, spare: int
) -> None:
    poses, actions = steering.rewards.shape
    near, landing = np.zeros(poses, np.bool_), np.zeros((actions, poses), np.bool_)
    queue, waiting = [(-1.0, np.int64(0), np.int64(0))], np.zeros(len(graph.rests))
    waiting[0] = 1
    used, status, weight, depths = graph.used, graph.status, graph.weight, graph.depth
    leads_to, chance, reward, earlier = graph.leads_to, graph.chance, graph.reward, graph.earlier_link
    while queue and used[WORK] < work and max(used[LINKS], used[CONTACTS]) + spare < len(leads_to):
        message, node, depth = heapq.heappop(queue)
        if -message != waiting[node]:  # a greater message has been dealt with
            continue
        waiting[node] = 0
        _expand(game, steering, graph, outcomes, node, near, landing)
        link = graph.last_link[node]
        while link >= 0:
            child, passed = np.int64(leads_to[link]), -message * chance[link] * reach.fade
            passed = -message * chance[link] * LINGERING if child == node else passed
            passed *= math.exp(min(reach.appetite * reward[link], 1)) if reward[link] else 1
            if passed > waiting[child] and _is_due(status[child], reach.optimistic):
                waiting[child] = passed
                heapq.heappush(queue, (-passed, child, depth + 1))
            if passed > weight[child]:
                weight[child], depths[child] = passed, depth + 1
            link = earlier[link]
