"""Search in a learned model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from partwise.control.goals import Cost, costs_of, same_place
from partwise.control.plans import Plan
from partwise.core.objects import Objects
from partwise.core.protocols import Dynamics, select

Mistake = tuple[Tensor, int]
"""A state [K,S] and an action for which the model turned out to be wrong."""


@dataclass(frozen=True)
class BeamSearch:
    """Extend the `width` cheapest scenes by every action, never returning to a scene.

    As it cannot stay where it is, it climbs out of dead ends: round a blocker, or aside for a swap. A search that
    stalls is tried again, wider.
    """

    width: int = 16
    horizon: int = 100
    patience: int = 8
    """Steps without a cheaper scene, after which it has stalled."""

    @torch.no_grad()
    def __call__(
        self, dynamics: Dynamics, scene: Objects, actions: Tensor, cost: Cost, mistakes: Sequence[Mistake] = ()
    ) -> Plan:
        """From scene [K], choosing among actions [A], avoiding `mistakes`."""
        plan = self._search(dynamics, scene, actions, cost, mistakes, self.width)
        if plan.remaining_cost != 0:
            wider = self._search(dynamics, scene, actions, cost, mistakes, 4 * self.width)
            return wider if wider.remaining_cost < plan.remaining_cost else plan
        return plan

    def _search(
        self, dynamics: Dynamics, scene: Objects, actions: Tensor, cost: Cost, mistakes: Sequence[Mistake], width: int
    ) -> Plan:
        beam, memory = scene[None], dynamics.start(scene[None, None], None)
        visited, layers = set(_keys(beam, scene)), list[tuple[Tensor, Tensor, Objects]]()
        least, depth = float(costs_of(cost, beam)[0]), 0
        while least != 0 and len(actions) and len(layers) < min(self.horizon, depth + self.patience):
            parents = torch.arange(len(beam), device=actions.device).repeat_interleave(len(actions))
            tried = actions.repeat(len(beam))
            memory, outcome = dynamics.step(select(memory, parents), tried, None)
            costs = costs_of(cost, outcome.objects)
            if not layers:  # a gain far below what one action can change is noise, and not worth a longer plan
                noise = 0.1 * float((costs - least).nan_to_num(0, 0, 0).abs().max())
            for state, action in mistakes:
                costs[same_place(beam.state, state, scene.present)[parents] & (tried == action)] = torch.inf
            if not (kept := _cheapest_unvisited(costs, _keys(outcome.objects, scene), visited, width)):
                break
            index = torch.tensor(kept, device=actions.device)
            beam, memory = outcome.objects[index], select(memory, index)
            layers.append((parents[index], tried[index], beam))
            if (cheapest := float(costs[kept[0]])) < least - noise or cheapest == 0:
                least, depth = cheapest, len(layers)
        return _trace(layers[:depth], scene, least)


def _keys(objects: Objects, origin: Objects) -> list[bytes]:
    """Equal for scenes that are the same, to half a typical move."""
    steps = (2 * (objects.state - origin.state) * origin.present[:, None]).round().short().cpu().numpy()
    return [scene.tobytes() for scene in steps]


def _cheapest_unvisited(costs: Tensor, keys: list[bytes], visited: set[bytes], count: int) -> list[int]:
    kept: list[int] = []
    for index in costs.argsort(stable=True)[: int((costs < torch.inf).sum())].tolist():
        if keys[index] not in visited:
            visited.add(keys[index])
            kept.append(index)
            if len(kept) == count:
                break
    return kept


def _trace(layers: Sequence[tuple[Tensor, Tensor, Objects]], scene: Objects, remaining: float) -> Plan:
    """Follow the cheapest scene of the last layer back to the start."""
    actions, scenes, index = list[int](), list[Objects](), 0
    for parents, tried, beam in reversed(layers):
        actions.insert(0, int(tried[index]))
        scenes.insert(0, beam[index])
        index = int(parents[index])
    return Plan(np.array(actions, np.int64), Objects.stack([scene, *scenes])[1:], remaining)
