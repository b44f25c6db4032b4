"""Behaviour cloning from pixels: a CNN gives the recorded action from the frame and a later one as its goal."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partwise.control.goals import NEEDS_A_GOAL
from partwise.control.policy import MixturePolicy
from partwise.core.errors import SettingsError
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.data.hindsight import Hindsight
from partwise.methods.model import Model
from partwise.methods.signature import ContinuousActionSettings, Signature
from partwise.perception.goal_encoder import GoalEncoder
from partwise.training.stages import GradientStage, Stage


@dataclass(frozen=True)
class BcSettings(ContinuousActionSettings):
    steps: int = setting(4000, "Gradient steps.")
    batch_size: int = setting(64, "Transitions in each step.", least=2)
    learning_rate: float = setting(5e-3, "Adam's peak learning rate.")
    goal_horizon: int = setting(2, "A goal is at most this many steps ahead.", least=1)
    modes: int = setting(16, "Gaussians in the policy; 1 is plain regression.", least=1)
    width: int = setting(192, "Hidden units.", least=1)

    def build(self, signature: Signature) -> Bc:
        return Bc(self, signature)


PRESETS = {"default": BcSettings()}


class Bc(Model):
    """It only acts. Inside, actions are scaled to lie between -1 and 1."""

    def __init__(self, settings: BcSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings, (low, high) = settings, np.array([signature.range.low, signature.range.high], np.float32)
        self.middle, self.reach = (low + high) / 2, ((high - low) / 2).clip(1e-9)
        self.encoder = GoalEncoder(settings.width)
        self.policy = MixturePolicy(settings.width, signature.range.size, settings.modes)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, hindsight = self.settings, Hindsight(episodes, self.settings.goal_horizon)

        def loss(rng: np.random.Generator) -> dict[str, Tensor]:
            frames, actions = hindsight.draw(settings.batch_size, rng)
            batch = (*frames, (actions - self.middle) / self.reach)
            return self.loss(*(torch.from_numpy(it).to(self.device) for it in batch))

        steps, rate = settings.steps, settings.learning_rate
        return [GradientStage("policy", self, lambda _: loss, steps, rate, weight_decay=0.05, max_gradient_norm=5.0)]

    def loss(self, before: Tensor, after: Tensor, goal: Tensor, actions: Tensor) -> dict[str, Tensor]:
        """Frames [B,H,W,3] and actions [B,A]."""
        return {"cloning": -self.policy.log_likelihood(self.encoder(before, goal), actions).mean()}

    def agent(self, seed: int = 0) -> PolicyAgent:
        """Something to `act` for one episode."""
        return PolicyAgent(self, np.random.default_rng(seed))

    @torch.no_grad()
    def choose(self, frame: Any, goal: Any, rng: np.random.Generator) -> np.ndarray:
        pair = (torch.tensor(self.as_batch(it), device=self.device) for it in (frame, goal))
        return self.signature.range.clip(self.middle + self.reach * self.policy.draw(self.encoder(*pair)[0], rng))


@dataclass(frozen=True)
class PolicyAgent:
    model: Bc
    rng: np.random.Generator

    def act(self, frame: Any, goal: Any = None, *, last_action: Any = None) -> np.ndarray:
        """The next action [A] from `frame` towards the picture `goal`. It remembers nothing."""
        if goal is None:
            raise SettingsError(NEEDS_A_GOAL)
        return self.model.choose(frame, goal, self.rng)
