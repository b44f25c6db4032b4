"""The paper's backward pass: clamp a reward on, then its causes, one step back at a time, backtracking on a conflict.

It takes every step to go the likeliest way, and the forward pass to have been optimistic: a reward that it reached may
need poses that no sequence of actions gives.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from partwise.control.reachability import EARLIER, FREE, Graph, Reach, forward_pass
from partwise.core.games import Situation, Steering

HORIZON, MOST_MOMENTS, MOST_CLAMPS = 400, 10_000, 5_000
NOWHERE = -1


class Cause(NamedTuple):
    """One way for the rest to get from a node to another."""

    before: int
    after: int
    reward: float
    poses: np.ndarray
    """[P,A]: the next pose, where this pose and action are among its conditions; else NOWHERE."""


class ClampingPlanner(NamedTuple):
    earliest: bool

    def plan(self, situation: Situation, rest: np.ndarray, pose: int, work: int) -> Clamping:
        graph = forward_pass(situation.game, situation.steering, rest, pose, work, Reach(optimistic=True))
        return self.follow(graph, situation.steering)

    def follow(self, graph: Graph, steering: Steering) -> Clamping:
        return Clamping(graph, steering, self.earliest)


class Clamping:
    """A plan for the most reward within reach, or for the `earliest`; with none in reach, for the longest life."""

    def __init__(self, graph: Graph, steering: Steering, earliest: bool) -> None:
        self.graph, self.steering, self.clamps = graph, steering, 0
        self.usual = np.take_along_axis(steering.poses, steering.chances.argmax(2)[..., None], 2)[..., 0]
        self.usual[(steering.chances.max(2) == 0) | (steering.rewards < 0)] = NOWHERE
        self._effects, self.refuted = cache(self._effects_of), set[tuple[int, int, bytes]]()
        self.causes, gains = self._unroll()
        self.reachable = [np.arange(len(self.usual) + 1) == graph.start]
        for _ in self.causes:
            self.reachable.append(
                np.isin(np.arange(len(self.usual) + 1), self.usual[self.reachable[-1][:-1]]) | self.reachable[-1]
            )
        self.plan = next(filter(None, (self._clamp(*it) for it in self._targets(gains, earliest))), [])

    def actions(self, step: int, node: int, pose: int) -> np.ndarray:
        """Of those that keep to the plan, the ones after which it could wait longest."""
        if step >= len(self.plan) or self.plan[step][0].before != node:
            return np.empty(0, int)
        later = self.plan[step][0].poses[pose]
        slack = np.cumprod([allowed[later] for _, allowed in self.plan[step:]], axis=0).sum(0)
        return np.flatnonzero((slack == slack.max()) & (slack > 0))

    def _effects_of(self, node: int) -> list[Cause]:
        """Negative rewards are clamped off: what would bring one is no way at all."""
        graph, steering = self.graph, self.steering
        tables: dict[tuple[int, float], np.ndarray] = defaultdict(lambda: np.full_like(self.usual, NOWHERE))
        free, is_plain = graph.status[node] == FREE, steering.alone and not steering.rewards.any()
        if is_plain and graph.last_contact[node] < 0 and (way := self._likeliest(*graph.free_links[node, 0])):
            return [Cause(node, *way, self.usual)] * (way[1] >= 0)
        for action in range(self.usual.shape[1]):
            if way := self._likeliest(*graph.free_links[node, 0 if steering.alone else action]):
                for reward in set(steering.rewards[free, action].tolist()):
                    poses = free & (steering.rewards[:, action] == reward)
                    tables[way[0], way[1] + reward][poses, action] = self.usual[poses, action]
        number = graph.last_contact[node]
        while number >= 0:
            pose, action, *links = graph.contacts[number, :EARLIER].tolist()
            if (way := self._likeliest(*links[:2])) and (move := self._likeliest(*links[2:])):
                tables[way[0], way[1] + move[1]][pose, action] = move[0]
            number = graph.contacts[number, EARLIER]
        return [Cause(node, after, reward, poses) for (after, reward), poses in tables.items() if reward >= 0]

    def _likeliest(self, first: int, end: int) -> tuple[int, float] | None:
        if first == end:
            return None
        link = first + self.graph.chance[first:end].argmax()
        return int(self.graph.leads_to[link]), float(self.graph.reward[link])

    def _unroll(self) -> tuple[list[dict[int, list[Cause]]], list[dict[int, float]]]:
        """For each step the causes of each node that does not lead only to a loss, and the most reward on the way."""
        causes, gains = list[dict[int, list[Cause]]](), [{0: 0.0}]
        while gains[-1] and len(causes) < HORIZON and sum(map(len, gains)) < MOST_MOMENTS:
            causes.append(defaultdict(list))
            gains.append(defaultdict(float))
            for cause in (cause for node in gains[-2] for cause in self._effects(node)):
                causes[-1][cause.after].append(cause)
                gains[-1][cause.after] = max(gains[-1][cause.after], gains[-2][cause.before] + cause.reward)
        for step in reversed(range(len(causes) - 1)):
            going_on = {cause.before for ways in causes[step + 1].values() for cause in ways}
            causes[step] = {
                it: ways for it, ways in causes[step].items() if it in going_on or self.graph.last_link[it] < 0
            }
        return causes, gains

    def _targets(self, gains: list[dict[int, float]], earliest: bool) -> Iterator[tuple[int, Cause]]:
        every = [(step, cause) for step, layer in enumerate(self.causes) for ways in layer.values() for cause in ways]
        paying = [(step, cause) for step, cause in every if cause.reward > 0]
        yield from paying if earliest else sorted(paying, key=lambda it: -gains[it[0]][it[1].before] - it[1].reward)
        yield from reversed(every)

    def _clamp(self, step: int, target: Cause) -> list[tuple[Cause, np.ndarray]]:
        """Depth first, back to the present. Gives each step's cause and the poses [P+1] allowed after it, or none."""
        anywhere = np.arange(len(self.usual) + 1) < len(self.usual)
        choices, clamped = [(iter([target]), anywhere)], list[tuple[Cause, np.ndarray]]()
        while choices and self.clamps < MOST_CLAMPS:
            ways, after = choices[-1]
            if (cause := next(ways, None)) is None:  # backtrack
                choices.pop()
                del clamped[-1:]
                continue
            now, self.clamps = step - len(clamped), self.clamps + 1
            before = np.append(after[cause.poses].any(1), False)
            if not (before & self.reachable[now]).any() or (now, cause.before, before.tobytes()) in self.refuted:
                continue
            self.refuted.add((now, cause.before, before.tobytes()))  # should it succeed, the search is over
            clamped.append((cause, after))
            if now == 0:
                return clamped[::-1]
            choices.append((iter(self.causes[now - 1].get(cause.before, ())), before))
        return []
