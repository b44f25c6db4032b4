"""An actor and two critics, each a transformer in which an initial token gathers what it needs from the slots."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import choose, mlp, uniform_like

WIDTH, SLOT_WIDTH, DEPTH, HEADS = 64, 32, 2, 4
TRACE = 0.9
"""How far a return trusts imagined steps over the critic."""


class SlotReader(nn.Module):
    """Only the initial token asks questions, so the cost hardly grows with the number of slots."""

    def __init__(self, slot_size: int, context_size: int, outputs: int) -> None:
        super().__init__()
        width = max(SLOT_WIDTH, slot_size)
        self.embed, self.context = mlp(slot_size, WIDTH, width), nn.Linear(context_size, WIDTH)
        self.mean, self.log_spread = nn.Parameter(torch.zeros(WIDTH)), nn.Parameter(torch.full((WIDTH,), -3.0))
        self.ask = nn.ModuleList(_normed(nn.Linear(WIDTH, HEADS * width)) for _ in range(DEPTH))
        self.hear = nn.ModuleList(nn.Linear(HEADS * width, WIDTH) for _ in range(DEPTH))
        self.refine = nn.ModuleList(_normed(mlp(WIDTH, 2 * WIDTH, WIDTH)) for _ in range(DEPTH))
        self.head = _normed(last := nn.Linear(WIDTH, outputs))
        nn.init.zeros_(last.weight), nn.init.zeros_(last.bias)

    def forward(self, slots: Tensor, context: Tensor) -> Tensor:
        """slots [B,K,F], context [B,C] -> [B,outputs]. In training the initial token is drawn from its normal."""
        tokens = self.embed(slots.flatten(0, 1)).unflatten(0, slots.shape[:2])
        hidden = self.mean + self.context(context)
        if self.training:
            hidden = hidden + self.log_spread.exp() * torch.special.ndtri(uniform_like(hidden))
        for ask, hear, refine in zip(self.ask, self.hear, self.refine, strict=True):
            attention = (tokens @ ask(hidden).unflatten(1, (-1, HEADS)) * tokens.shape[-1] ** -0.5).softmax(1)
            hidden = hidden + hear((attention.mT @ tokens).flatten(1))
            hidden = hidden + refine(hidden)
        return self.head(hidden)


class Decision(NamedTuple):
    choices: Tensor
    """[B,axes]."""
    log_chance: Tensor
    entropy: Tensor
    """[B], as a share of the greatest."""


class Dream(NamedTuple):
    """H imagined steps from each of B starts."""

    slots: Tensor  # [H+1,B,K,F]
    context: Tensor  # [H+1,B,C]
    signals: Tensor  # [H,B,3]: reward, cost and the chance that the episode ends
    log_chance: Tensor  # [H,B], with the actor's gradients
    entropy: Tensor


class ActorCritic(nn.Module):
    def __init__(self, slot_size: int, context_size: int, axes: int, options: int) -> None:
        super().__init__()
        self.axes, self.actor = axes, SlotReader(slot_size, context_size, axes * options)
        self.critics = nn.ModuleList(SlotReader(slot_size, context_size, 1) for _ in ("reward", "cost"))

    def decide(self, slots: Tensor, context: Tensor, rng: torch.Generator | None = None) -> Decision:
        logs = self.actor(slots, context).unflatten(1, (self.axes, -1)).log_softmax(-1)
        choices, most = choose(logs.detach(), rng), logs.new_tensor(max(logs.shape[-1], 2)).log()
        entropy = -(logs.exp() * logs).sum(-1).mean(-1) / most
        return Decision(choices, logs.gather(-1, choices[..., None]).sum((1, 2)), entropy)

    def loss(self, dream: Dream, discount: float, multiplier: float, entropy: float) -> dict[str, Tensor]:
        """The multiplier weighs the two advantages, each in units of its own spread."""
        inputs = dream.slots.flatten(0, 1), dream.context.flatten(0, 1)
        values = torch.cat([critic(*inputs) for critic in self.critics], -1).unflatten(0, dream.slots.shape[:2])
        goes_on = 1 - dream.signals[..., 2]
        weight = functional.pad(goes_on[:-1].cumprod(0), (0, 0, 1, 0), value=1)
        returns = lambda_returns(dream.signals[..., :2], discount * goes_on[..., None], values.detach())
        advantages = returns - values[:-1].detach()
        reward, cost = ((advantages - advantages.mean((0, 1))) / (advantages.std((0, 1)) + 1e-3)).unbind(-1)
        gain = (reward - multiplier * cost) / (1 + multiplier)
        errors = (weight[..., None] * (values[:-1] - returns).square()).mean((0, 1))
        return {
            "actor": -(weight * (dream.log_chance * gain + entropy * dream.entropy)).mean(),
            "reward critic": errors[0],
            "cost critic": errors[1],
        }


def lambda_returns(rewards: Tensor, discounts: Tensor, values: Tensor) -> Tensor:
    """rewards and discounts [H,...], values [H+1,...] -> [H,...]."""
    returns = [values[-1]]
    for step in reversed(range(len(rewards))):
        returns.append(rewards[step] + discounts[step] * torch.lerp(values[step + 1], returns[-1], TRACE))
    return torch.stack(returns[:0:-1])


def _normed(layers: nn.Module) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(WIDTH), layers)
