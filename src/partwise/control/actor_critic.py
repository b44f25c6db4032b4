"""An actor and two critics, each a transformer in which an initial token gathers what it needs from the slots."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from partwise.core.layers import choose, masked_mean, mlp, uniform_like

WIDTH, SLOT_WIDTH, DEPTH, HEADS = 64, 32, 2, 4
REWARD, COST = range(2)
TRACE, REAL_TRACE = 0.8, 0.9
"""How far a return trusts imagined steps, and real ones, over the critic."""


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
        for parameter in last.parameters():
            nn.init.zeros_(parameter)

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


class Course(NamedTuple):
    """H steps, imagined or real, from each of B starts."""

    slots: Tensor  # [H+1,B,K,F]
    context: Tensor  # [H+1,B,C]
    signals: Tensor  # [H,B,3]: reward, cost and the chance that the episode ends


class ActorCritic(nn.Module):
    def __init__(self, slot_size: int, context_size: int, axes: int, options: int) -> None:
        super().__init__()
        self.axes, self.actor = axes, SlotReader(slot_size, context_size, axes * options)
        self.critics = nn.ModuleList(SlotReader(slot_size, context_size, 1) for _ in (REWARD, COST))

    def decide(self, slots: Tensor, context: Tensor, rng: torch.Generator | None = None) -> Decision:
        logs = self.actor(slots, context).unflatten(1, (self.axes, -1)).log_softmax(-1)
        choices, most = choose(logs.detach(), rng), logs.new_tensor(max(logs.shape[-1], 2)).log()
        entropy = -(logs.exp() * logs).sum(-1).mean(-1) / most
        return Decision(choices, logs.gather(-1, choices[..., None]).sum((1, 2)), entropy)

    def loss(
        self, dream: Course, decisions: Decision, discount: float, multiplier: float, entropy: float
    ) -> dict[str, Tensor]:
        """decisions [H,B]. The actor follows the reward's advantage less `multiplier` times the cost's."""
        reward, cost = (self._advantages(dream, signal, discount, TRACE) for signal in (REWARD, COST))
        weight = functional.pad((1 - dream.signals[:-1, :, 2]).cumprod(0), (0, 0, 1, 0), value=1)
        gain = (reward - multiplier * cost).detach()
        gain = (gain - gain.mean()) / (gain.std() + 1e-3)
        return {
            "actor": -(weight * (decisions.log_chance * gain + entropy * decisions.entropy)).mean(),
            "reward critic": (weight * reward.square()).mean(),
            "cost critic": (weight * cost.square()).mean(),
        }

    def real_cost_loss(self, real: Course, lived: Tensor, discount: float) -> Tensor:
        """`lived` [H,B] is false for the steps that only fill up a course after its episode."""
        return masked_mean(self._advantages(real, COST, discount, REAL_TRACE * lived.roll(-1, 0)).square(), lived)

    def _advantages(self, course: Course, signal: int, discount: float, trace: Tensor | float) -> Tensor:
        """[H,B]: returns less the critic's values, with the gradients of those."""
        values = self.critics[signal](course.slots.flatten(0, 1), course.context.flatten(0, 1))
        values, discounts = values.view(course.slots.shape[:2]), discount * (1 - course.signals[..., 2])
        return lambda_returns(course.signals[..., signal], discounts, values.detach(), trace) - values[:-1]


def lambda_returns(rewards: Tensor, discounts: Tensor, values: Tensor, trace: Tensor | float) -> Tensor:
    """rewards, discounts and trace [H,...], values [H+1,...] -> [H,...]."""
    returns, traces = [values[-1]], torch.as_tensor(trace).to(rewards).expand_as(rewards)
    for step in reversed(range(len(rewards))):
        returns.append(rewards[step] + discounts[step] * torch.lerp(values[step + 1], returns[-1], traces[step]))
    return torch.stack(returns[:0:-1])


def _normed(layers: nn.Module) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(WIDTH), layers)
