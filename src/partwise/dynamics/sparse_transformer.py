"""NCS's dynamics: a transformer changes the states of the few entities that an action moves, and never a type."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.objects import Objects
from partwise.core.protocols import DynamicsSpec, Motion, Outcome
from partwise.core.transformer import SpatialTransformer

FREQUENCIES = (1.0, 2.0, 3.0, 4.0)
"""Radians for each object width. With these it learns quickly what depends on the place, such as snapping to a grid."""


class SparseTransformer(nn.Module):
    """An action [B,2S] is a pick point and a drop point in the space of states. Each is a token among the entities."""

    def __init__(self, spec: DynamicsSpec) -> None:
        super().__init__()
        axes = spec.state_size
        self.transformer = SpatialTransformer(3 + axes * (1 + 2 * len(FREQUENCIES)), axes, 1 + axes)

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Objects:
        return context[:, -1]

    def step(self, objects: Objects, action: Tensor, rng: torch.Generator | None = None) -> tuple[Objects, Outcome]:
        places = torch.cat([objects.state, action.unflatten(-1, (2, -1))], dim=1)  # [B,K+2,S]
        kinds = functional.one_hot((torch.arange(places.shape[1]) - objects.slots + 1).clamp(min=0), 3).to(places)
        phases = (places[..., None] * places.new_tensor(FREQUENCIES)).flatten(2)
        tokens = torch.cat([3 * kinds.expand(len(places), -1, -1), places / 3, phases.sin() / 2, phases.cos() / 2], -1)
        answers = self.transformer(tokens, places, functional.pad(objects.present, (0, 2), value=True))
        entities, drop = answers[:, :-2], answers[:, -1:]
        # A move needs both an entity that the pick takes and a drop that succeeds.
        moves = -torch.logaddexp(-3 * entities[..., 0], -3 * drop[..., 0])
        shift = places[:, -1:] + drop[..., 1:] + 0.1 * entities[..., 1:] - objects.state
        gate = moves.sigmoid() if self.training else (moves > 0).float()
        objects = replace(objects, state=objects.state + (gate * objects.present)[..., None] * shift)
        return objects, Outcome(objects, motion=Motion(moves, shift))
