"""Actions name objects of the library, and slots come in no order: binding gives each slot its part of an action."""

import math

import torch
from torch import Tensor, nn

from partwise.core.layers import mlp
from partwise.core.objects import Objects
from partwise.core.protocols import DynamicsSpec

WIDTH = 96
NOBODY = math.log(0.25)
"""The logit of binding to no slot, against 0 for a slot that surely is the object named."""

SHARPNESS = 4
"""Training binds softly and use binds to one slot; this makes the two agree once the binding is learned."""

Prepared = tuple[Tensor, ...]
"""What a binding works out once for a scene, as appearances do not change."""


class ActionAttention(nn.Module):
    """Attention from library objects to slots, by appearance; the verb then picks the bound slot's effect."""

    def __init__(self, spec: DynamicsSpec, code_size: int) -> None:
        super().__init__()
        self.actions = spec.layout
        self.queries = nn.Sequential(mlp(spec.appearance_size, WIDTH, WIDTH), nn.ReLU())
        self.keys = nn.Linear(WIDTH, spec.layout.objects + 1)  # the last is for objects that no action names
        # Appearance and verb multiply. Were they only joined, relative verbs would average to no effect: a saddle.
        self.effects = mlp(spec.appearance_size, WIDTH, spec.layout.verbs * code_size)

    def prepare(self, objects: Objects) -> Prepared:
        """Objects [B,K] -> the binding [B,N,K], its log-probability [B,N,K], and each verb's effect [B,V,K,C]."""
        naming = self.keys(self.queries(objects.appearance)).log_softmax(-1).mT  # [B,N+1,K]: what each slot is
        fit = (naming - naming.amax(1, keepdim=True))[:, :-1].masked_fill(~objects.present[:, None], -1e4)
        # Unlike the paper's, a row may bind to nobody, as most of the library is absent from any one scene.
        logits = nn.functional.pad(fit, (0, 1), value=NOBODY)
        claim = (SHARPNESS * logits).log_softmax(-1)[..., :-1]
        slots = torch.arange(objects.slots, device=fit.device)
        binding = claim.exp() if self.training else (logits.argmax(-1, keepdim=True) == slots).float()
        effects = self.effects(objects.appearance).unflatten(-1, (self.actions.verbs, -1)).transpose(1, 2)
        return binding, claim + naming[:, :-1], effects

    def forward(self, prepared: Prepared, action: Tensor) -> tuple[Tensor, Tensor | None]:
        """action [B] -> each slot's action code [B,K,C+1], and the log-probability [B,K] that it is addressed."""
        binding, addressed, effects = prepared
        named, verb = self.actions.object_of(action), self.actions.verb_of(action)
        code = nn.functional.pad(_pick(effects, verb), (0, 1), value=1.0)
        return _pick(binding, named)[..., None] * code, _pick(addressed, named)

    def matrix(self, objects: Objects) -> Tensor:
        """[B,N,K]: the attention of each library object to each slot."""
        return self.prepare(objects)[0]


class Broadcast(nn.Module):
    """No binding, for comparison: every slot is given the whole action, beside its own appearance."""

    def __init__(self, spec: DynamicsSpec, code_size: int) -> None:
        super().__init__()
        self.looks = nn.Linear(spec.appearance_size, WIDTH)
        self.action = nn.Embedding(spec.layout.count, WIDTH)
        self.code = nn.Sequential(nn.ReLU(), mlp(WIDTH, WIDTH, code_size + 1))

    def prepare(self, objects: Objects) -> Prepared:
        return (self.looks(objects.appearance),)

    def forward(self, prepared: Prepared, action: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.code(prepared[0] + self.action(action)[:, None]), None


def _pick(table: Tensor, row: Tensor) -> Tensor:
    """table [B,R,...], row [B] -> [B,...]."""
    return table.take_along_dim(row.view(-1, *[1] * (table.ndim - 1)), dim=1)[:, 0]
