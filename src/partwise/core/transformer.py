"""A transformer over things that have places."""

import torch
from torch import Tensor, nn

from partwise.core.layers import mlp

HEADS = 4
FAR = 2.5
"""Places are in object widths. Past this, all distances in one direction look alike."""


class SpatialTransformer(nn.Module):
    """Keys and values also encode where each token lies from the one that attends to it, so that what is learned about
    neighbours holds all over the scene, and among any number of tokens.
    """

    def __init__(self, inputs: int, axes: int, outputs: int, width: int = 48, depth: int = 2) -> None:
        super().__init__()
        self.embed, self.relate = mlp(inputs, width, width), mlp(2 * axes + 2, width, width // 2)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.head = mlp(width, width, outputs)

    def forward(self, tokens: Tensor, places: Tensor, present: Tensor) -> Tensor:
        """tokens [B,N,I], places [B,N,axes], present [B,N] -> [B,N,outputs]."""
        relations = self.relate(encode_offsets(places[:, None] - places[:, :, None]))
        hidden, absent = self.embed(tokens), ~present[:, None, :, None] * -1e4
        for layer in self.layers:
            hidden = layer(hidden, relations, absent)
        return self.head(hidden)


def encode_offsets(offsets: Tensor) -> Tensor:
    """[...,axes] -> [...,2·axes+2], in most detail near zero."""
    distance = offsets.norm(dim=-1, keepdim=True)
    near = (-distance.square()).exp()
    return torch.cat([offsets * FAR / distance.clamp(min=FAR), 4 * offsets * near, 2 * near, (-3 * distance).exp()], -1)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.relation_bias, self.relation_values = nn.Linear(width // 2, HEADS), nn.Linear(HEADS * width // 2, width)
        self.relation_query = nn.Linear(width, HEADS * width // 2)
        self.refine = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def forward(self, hidden: Tensor, relations: Tensor, absent: Tensor) -> Tensor:
        """hidden [B,N,W], relations [B,N,N,W/2], absent [B,1,N,1] as a penalty -> [B,N,W]."""
        projected = self.project(hidden).chunk(3, dim=-1)
        queries, keys, values = (it.unflatten(-1, (HEADS, -1)) for it in projected)
        where = relations @ self.relation_query(projected[0]).unflatten(-1, (-1, HEADS))
        logits = (torch.einsum("bihd,bjhd->bijh", queries, keys) + where) * keys.shape[-1] ** -0.5
        attention = (logits + self.relation_bias(relations) + absent).softmax(dim=2)
        gathered = torch.einsum("bijh,bjhd->bihd", attention, values).flatten(2)
        hidden = hidden + gathered + self.relation_values((attention.mT @ relations).flatten(2))
        return hidden + self.refine(hidden)
