"""The flat baselines' settings, networks and losses."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from partwise.control.graph_goals import Aim
from partwise.control.graph_mpc import Eyes, GraphMpc, PushAgent
from partwise.control.sampling import SearchSpace
from partwise.core.errors import unknown
from partwise.core.layers import mlp
from partwise.core.objects import Objects
from partwise.core.protocols import Outcome
from partwise.core.settings import setting
from partwise.data.episodes import Episodes
from partwise.dynamics.located import Located
from partwise.dynamics.losses import info_nce, pixel_loss
from partwise.methods.flat.proposals import ForegroundPushes
from partwise.methods.model import WorldModel
from partwise.methods.pushes import PushRecording, PushSettings, as_actions
from partwise.methods.signature import Signature
from partwise.perception import convnets
from partwise.perception.images import as_images
from partwise.training.stages import FitStage, GradientStage, Stage

OBJECTIVES = ("pixels", "pixels-and-push", "contrast")
TEMPERATURE, FORWARD_WEIGHT, INVERSE_WEIGHT = 1.0, 10, 0.03
MAP = (8, convnets.MAP_SIDE, convnets.MAP_SIDE)


@dataclass(frozen=True)
class FlatSettings(PushSettings):
    objective: str = setting("pixels", f"One of {', '.join(OBJECTIVES)}.")
    latent_size: int = setting(128, "Numbers for each frame.", least=1)
    width: int = setting(256, "Hidden units of the MLPs.", least=1)
    steps: int = setting(3000, "Gradient steps.")
    batch_size: int = setting(32, "Pushes in each step.", least=2)
    learning_rate: float = setting(2e-3, "Adam's peak learning rate.")

    def build(self, signature: Signature) -> Flat:
        if self.objective not in OBJECTIVES:
            raise unknown("objective", self.objective, OBJECTIVES)
        return Flat(self, signature)


class LatentMlp(nn.Module):
    def __init__(self, settings: FlatSettings, signature: Signature) -> None:
        super().__init__()
        self.low, self.high = signature.range.low, signature.range.high
        self.layers = mlp(settings.latent_size + 4, settings.width, settings.width, settings.latent_size)

    def scaled(self, actions: Tensor) -> Tensor:
        low, high = actions.new_tensor([self.low, self.high])
        return 4 * (actions - (low + high) / 2) / (high - low).clamp(min=1e-9)

    def start(self, context: Objects, past_actions: Tensor | None = None) -> Objects:
        return context[:, -1]

    def step(self, memory: Objects, action: Tensor, rng: torch.Generator | None = None) -> tuple[Objects, Outcome]:
        change = self.layers(torch.cat([memory.state[:, 0], self.scaled(action)], dim=-1))
        after = replace(memory, state=memory.state + change[:, None])
        return after, Outcome(after)


class Flat(WorldModel):
    def __init__(self, settings: FlatSettings, signature: Signature) -> None:
        super().__init__(signature)
        self.settings, self.optimiser, size = settings, settings.optimiser(), settings.latent_size
        to_vector = nn.Flatten(), nn.Linear(int(np.prod(MAP)), size), nn.LayerNorm(size, elementwise_affine=False)
        self.encoder = nn.Sequential(convnets.encoder(MAP[0]), *to_vector)
        self.dynamics, self.proposals = LatentMlp(settings, signature), ForegroundPushes()
        if settings.objective != "contrast":
            to_map = nn.Linear(size, int(np.prod(MAP))), nn.Unflatten(1, MAP)
            self.decoder = nn.Sequential(*to_map, convnets.decoder(MAP[0]))
        if settings.objective == "pixels-and-push":
            self.inverse = mlp(2 * size, settings.width, 4)

    def see(self, frames: Tensor, masks: bool = False) -> Objects:
        state = self.encoder(2 * as_images(frames, convnets.SIZE) - 1)[:, None]
        return Objects(state[..., :0], torch.ones_like(state[..., 0], dtype=torch.bool), state[..., :0], state)

    def energy(self, predicted: Objects, actual: Objects) -> Tensor:
        return torch.cdist(predicted.state[:, 0], actual.state[:, 0])

    def agent(self, seed: int = 0) -> PushAgent:
        """Something to `act` for one episode. It brings the vector nearer to the goal's."""
        spaces = list[SearchSpace]()

        def watch(frame: Any, goal: Any) -> Eyes:
            wanted = self.glance(goal).state

            def eyes(frame: Any, expected: Objects | None) -> tuple[Objects, Aim]:
                spaces[:] = [self.proposals.space(self.as_batch(frame)[0])]
                return self.glance(frame), Aim(lambda futures: (futures.state - wanted).square().mean(-1))

            return eyes

        dynamics = Located(self.dynamics, lambda state: state[..., :0], 1, self.proposals.frame.actions)
        for_world = partial(as_actions, self.proposals.frame, self.signature)
        return PushAgent(GraphMpc(self.glance, watch, lambda *_: spaces[0], dynamics, self.optimiser, for_world), seed)

    def stages(self, episodes: Episodes) -> list[Stage]:
        settings, recording = self.settings, PushRecording(episodes, self.settings.hits)
        loss, rate = partial(self._loss, recording), settings.learning_rate
        return [
            FitStage("pushes", partial(self.proposals.fit, recording)),
            GradientStage("model", self, lambda _: loss, settings.steps, rate, max_gradient_norm=1),
        ]

    def _loss(self, recording: PushRecording, rng: np.random.Generator) -> dict[str, Tensor]:
        steps = recording.steps[recording.draw(self.settings.batch_size, rng)]
        frames, actions = (
            torch.from_numpy(it).to(self.device) for it in (recording.windows.frames(steps), recording.actions[steps])
        )
        seen = self.see(frames.flatten(0, 1))
        before, after = seen[::2].state[:, 0], seen[1::2].state[:, 0]
        predicted = self.dynamics.step(seen[::2], actions)[0].state[:, 0]
        if self.settings.objective == "contrast":
            # The frames before the pushes are among the wrong answers, or standing still would do.
            return {"contrastive": info_nce(predicted, torch.cat([after, before]), TEMPERATURE)}
        images = as_images(frames[:, 1], convnets.SIZE)
        # The forward loss is for the transition alone: an encoder that had a say would ignore whatever moves.
        unhooked = self.dynamics.step(seen[::2].map(Tensor.detach), actions)[0].state[:, 0]
        losses = {
            "reconstruction": pixel_loss(self.decoder(predicted), images, images.roll(1, 0)),
            "forward": FORWARD_WEIGHT * (unhooked - after.detach()).square().mean(),
        }
        if self.settings.objective == "pixels-and-push":
            told = self.inverse(torch.cat([before, after - before], dim=-1))
            losses["inverse"] = INVERSE_WEIGHT * (told - self.dynamics.scaled(actions)).square().mean()
        return losses
