"""The published dynamics of C-SWM and HOWM: a GNN over latents, with a fixed matrix from library objects to slots."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.actions import ActionLayout
from partwise.core.objects import Objects
from partwise.core.protocols import Outcome
from partwise.dynamics.transitions import SummingGraph


class LatentGnn(nn.Module):
    """A slot's `appearance` [N] is its column of the binding matrix: how far it is each object of the library.

    C-SWM gives a slot its verb as it is. HOWM, with `project_actions`, first normalises and projects it.
    """

    def __init__(self, actions: ActionLayout, latent_size: int, width: int, project_actions: bool) -> None:
        super().__init__()
        self.actions, verbs = actions, actions.verbs
        projection = nn.Sequential(nn.LayerNorm(verbs), nn.Linear(verbs, verbs, bias=False))
        self.values = projection if project_actions else nn.Identity()
        self.graph = SummingGraph(latent_size, verbs, width)

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Objects:
        return context[:, -1]

    def step(self, memory: Objects, action: Tensor, rng: torch.Generator | None = None) -> tuple[Objects, Outcome]:
        layout = self.actions
        named = functional.one_hot(layout.object_of(action), layout.objects)
        table = named[:, :, None] * functional.one_hot(layout.verb_of(action), layout.verbs)[:, None]  # [B,N,V]
        code = memory.appearance @ self.values(table.float())
        objects = replace(memory, state=memory.state + self.graph(memory.state, code))
        return objects, Outcome(objects)
