"""Networks from a scene's states [B,K,S], action codes [B,K,C] and presence [B,K] to an answer for each slot."""

import torch
from torch import Tensor, nn

from partwise.core.errors import DataError
from partwise.core.layers import mlp, normed_mlp

CPU_BLOCK = 4_000_000
"""Edge activations at a time. Larger blocks are mapped afresh on every step, which costs more than the arithmetic."""


class RelativeGraph(nn.Module):
    """A permutation-equivariant GNN whose edges see relative states and both ends' actions.

    A code starts with the shift that it asks for, so an edge also sees how its ends would then stand: one rule of
    contact serves all directions. A node takes the maximum over its messages, so more objects far away change nothing.
    """

    def __init__(self, state_size: int, code_size: int, outputs: int, width: int = 64, message_size: int = 16) -> None:
        super().__init__()
        self.edge = nn.Sequential(mlp(2 * (state_size + code_size) + 1, width, width // 2, message_size), nn.Softplus())
        self.node = mlp(2 * state_size + code_size + message_size, width, width, outputs)

    def forward(self, state: Tensor, code: Tensor, present: Tensor) -> Tensor:
        slots, intended = state.shape[1], state + code[..., : state.shape[2]].detach()
        now, then = (it[:, None] - it[:, :, None] for it in (state, intended))  # [B,receiver,sender,S]
        nearness = 2 * (-2 * then.square().sum(-1, keepdim=True)).exp()
        ends = code[:, :, None].expand(-1, -1, slots, -1), code[:, None].expand(-1, slots, -1, -1)
        linked = present[:, None] & ~torch.eye(slots, dtype=torch.bool, device=state.device)
        messages = self.edge(torch.cat([now, then, nearness, *ends], dim=-1)) * linked[..., None]
        # A maximum teaches only its winner. Half of each message fades with distance, so that the nearest can win.
        local, wide = messages.chunk(2, dim=-1)
        return self.node(torch.cat([state, intended, code, (local * nearness).amax(2), wide.amax(2)], dim=-1))


class FlatNetwork(nn.Module):
    """No equivariance, for comparison: one MLP over all slots side by side."""

    CAPACITY = 10

    def __init__(self, state_size: int, code_size: int, outputs: int, width: int = 256) -> None:
        super().__init__()
        self.layers = mlp(self.CAPACITY * (state_size + code_size + 1), width, width, self.CAPACITY * outputs)

    def forward(self, state: Tensor, code: Tensor, present: Tensor) -> Tensor:
        slots = state.shape[1]
        if slots > self.CAPACITY:
            raise DataError(f"the flat transition has room for {self.CAPACITY} objects, found {slots}; use the graph")
        nodes = nn.functional.pad(torch.cat([state, code], dim=-1), (0, 1), value=1.0) * present[..., None]
        nodes = nn.functional.pad(nodes, (0, 0, 0, self.CAPACITY - slots))
        return self.layers(nodes.flatten(1)).unflatten(1, (self.CAPACITY, -1))[:, :slots]


class SummingGraph(nn.Module):
    """C-SWM's GNN, which HOWM shares: edges see two states and no action, and a node sums its messages."""

    def __init__(self, state_size: int, code_size: int, width: int) -> None:
        super().__init__()
        self.edge = normed_mlp(2 * state_size, width, width)
        self.node = normed_mlp(state_size + code_size + width, width, state_size)
        self.width = width

    def forward(self, state: Tensor, code: Tensor) -> Tensor:
        """-> the change of state [B,K,S]."""
        scenes = max(CPU_BLOCK // (state.shape[1] ** 2 * self.width), 1) if state.is_cpu else len(state)
        return torch.cat(list(map(self._change, state.split(scenes), code.split(scenes), strict=True)))

    def _change(self, state: Tensor, code: Tensor) -> Tensor:
        others = state.shape[1] - 1
        senders = [state.roll(shift, dims=1) for shift in range(1, others + 1)]
        pairs = torch.stack([torch.cat([state, sender], dim=-1) for sender in senders or [state]], dim=2)[:, :, :others]
        # The last layer is linear, so it can follow the sum, for a fraction of the work.
        *hidden, last = self.edge
        for layer in hidden:
            pairs = layer(pairs)
        messages = others * last(pairs.sum(2) / max(others, 1))
        return self.node(torch.cat([state, code, messages], dim=-1))
