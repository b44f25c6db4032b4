"""The default dynamics: bind the action to a slot, then let a GNN say whether and where each object moves."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from partwise.core.objects import Objects
from partwise.core.protocols import DynamicsSpec, Motion, Outcome
from partwise.dynamics.binding import ActionAttention, Broadcast, Prepared
from partwise.dynamics.transitions import FlatNetwork, RelativeGraph

SPARE_CODE = 2
"""An action reaches the GNN as the shift that it asks for and this many more numbers. So narrow a code keeps the rules
of collision from depending on who collides."""


class ActionGnn(nn.Module):
    def __init__(
        self,
        spec: DynamicsSpec,
        binding: type[ActionAttention | Broadcast] = ActionAttention,
        transition: type[RelativeGraph | FlatNetwork] = RelativeGraph,
    ) -> None:
        super().__init__()
        code_size = spec.state_size + SPARE_CODE
        self.binding = binding(spec, code_size)
        self.transition = transition(spec.state_size, code_size + 1, 1 + spec.state_size)

    def start(self, context: Objects, past_actions: Tensor | None = None) -> tuple[Objects, Prepared]:
        objects = context[:, -1]
        return objects, self.binding.prepare(objects)

    def step(
        self, memory: tuple[Objects, Prepared], action: Tensor, rng: torch.Generator | None = None
    ) -> tuple[tuple[Objects, Prepared], Outcome]:
        objects, prepared = memory
        code, acted = self.binding(prepared, action)
        answer = self.transition(objects.state, code, objects.present)
        moves, shift = answer[..., 0], code[..., : objects.state.shape[-1]] + 0.1 * answer[..., 1:]
        # In use an object moves or it does not, so those at rest never drift, however long the rollout.
        gate = moves.sigmoid() if self.training else (moves > 0).float()
        objects = replace(objects, state=objects.state + (gate * objects.present)[..., None] * shift)
        return (objects, prepared), Outcome(objects, motion=Motion(moves, shift, acted))
