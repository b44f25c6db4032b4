"""Implicit Q-learning (Kostrikov et al., ICLR 2022) from pixels, with later frames as goals and a sparse reward."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from partwise.core.layers import mlp
from partwise.core.settings import setting
from partwise.methods.bc import Bc, BcSettings
from partwise.methods.signature import Signature

TARGET_RATE, MOST_WEIGHT = 0.02, 100.0


@dataclass(frozen=True)
class IqlSettings(BcSettings):
    goal_horizon: int = setting(6, "A goal is at most this many steps ahead.", least=1)
    expectile: float = setting(0.8, "Of the actions' values, that a state's value is fitted to.")
    temperature: float = setting(10.0, "Actions are cloned with the weight exp(this × their advantage).")
    discount: float = setting(0.8, "Of later rewards. Each step costs 1 until the goal frame is reached.")

    def build(self, signature: Signature) -> Iql:
        return Iql(self, signature)


PRESETS = {"default": IqlSettings()}


class Iql(Bc):
    """The value, two critics and the policy share the encoder."""

    settings: IqlSettings

    def __init__(self, settings: IqlSettings, signature: Signature) -> None:
        super().__init__(settings, signature)
        width = settings.width
        self.value = mlp(width, width, 1)
        self.critics = nn.ModuleList(mlp(width + signature.range.size, width, width, 1) for _ in range(2))
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)

    def loss(self, before: Tensor, after: Tensor, goal: Tensor, actions: Tensor) -> dict[str, Tensor]:
        settings, features = self.settings, self.encoder(before, goal)
        acted = torch.cat([features, 3 * actions], dim=-1)
        with torch.no_grad():
            for target, critic in zip(self.targets.parameters(), self.critics.parameters(), strict=True):
                target.lerp_(critic, TARGET_RATE)
            worth = torch.minimum(*(target(acted)[:, 0] for target in self.targets))
            short = (after != goal).flatten(1).any(1)
            backed_up = short * (settings.discount * self.value(self.encoder(after, goal))[:, 0] - 1)
        advantage = worth - self.value(features)[:, 0]
        weights = (settings.temperature * advantage.detach()).exp().clamp(max=MOST_WEIGHT)
        return {
            "value": ((settings.expectile - (advantage < 0).float()).abs() * advantage.square()).mean(),
            "critics": torch.stack(
                [(critic(acted)[:, 0] - backed_up).square().mean() for critic in self.critics]
            ).sum(),
            "cloning": -(weights * self.policy.log_likelihood(features, actions)).sum() / weights.sum(),
        }
